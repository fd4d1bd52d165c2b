"""`Run`, the context that every node gets along with the state."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from langgraph.types import Interrupt

from agentgraphs.core.custom_state import CustomState
from agentgraphs.core.runtime.answer_stream import AnswerStream
from agentgraphs.core.runtime.budget import Meter
from agentgraphs.core.runtime.cancel import CANCELLED
from agentgraphs.core.runtime.drivers import Driver
from agentgraphs.core.runtime.ledger import Ledger
from agentgraphs.core.runtime.options import Setup
from agentgraphs.core.runtime.place import Place, digest, tokens_in
from agentgraphs.core.runtime.slots import Slots, max_in_flight
from agentgraphs.core.scoped import scoped
from agentgraphs.core.state import Passage, State, Turn, scope_of_turn
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.models.wrapped import Model

_CHECK_FOR_CANCEL_SECONDS = 0.25

_current: ContextVar["Run | None"] = ContextVar("agentgraphs_run", default=None)


@dataclass
class Run:
    """What a node or task needs to call models and tools: its turn, setup, meter and ledger."""

    setup: Setup
    turn: Turn
    meter: Meter
    driver: Driver
    control: RunControl
    state: State
    """The state as the node began, for tools that ask for it."""
    ledger: Ledger
    outer: "Run | None" = None
    """In a nested graph: the run that invoked it."""
    history: str = ""
    """A paragraph for prompts on earlier writes that the conversation does not show, or ""."""
    older_history: str = ""
    """The same for the writes that it does show, in case a prompt leaves out their messages."""
    place: Place | None = None
    """Inside a step: the address of its call, for the ledger."""
    while_waiting: Callable[[], Awaitable[None]] | None = None
    """Called several times a second while a tool runs."""
    hides_data: bool = False
    """Whether tools' data must be kept out of messages for the model, as it may be untrusted."""
    in_task: bool = False
    has_asked: bool = False
    """Whether this node or task has called a model, after which `Tasks.finish` refuses to run."""
    retrieved: list[Passage] | None = None
    """The passages that nested graphs retrieved. None unless some graph has `cite=True`."""
    slots: Slots = field(default_factory=lambda: Slots(max_in_flight()))
    custom: CustomState = field(default_factory=CustomState)
    owner: "Run | None" = None
    """In an executor that shares its middleware: the run of the pattern that it works for."""
    guard_lock: Slots = field(default_factory=lambda: Slots(1))
    """Held while middleware checks a call. A node's tasks and executors share it."""
    wrapped_models: dict[str, Model] = field(default_factory=dict)
    """Resolved models by role, cached because resolving a configurable model rebuilds it."""
    answer_stream: AnswerStream | None = None
    """Streams the answer to the client. Set only in the outermost graph of a chat."""
    pauses: list[Interrupt] = field(default_factory=list)
    """With `pauses_singly`, the interrupts that this node has hit. Only the first is raised."""
    shown_calls: dict[str, list[Any]] = field(default_factory=dict)
    """The messages in which `after_model` hooks are shown this turn's earlier calls."""
    seen_cut: set[str] = field(default_factory=set)
    """The ids of steps whose results were truncated in a prompt during this node."""

    @property
    def task(self) -> str:
        """What the user asked for in this turn."""
        return self.turn["task"]

    @property
    def given(self) -> dict[str, Any]:
        """The rest of this turn's input, such as `saved_plan` and `inputs`."""
        return self.turn["given"]

    @property
    def tools(self) -> Toolbox:
        """The graph's tools, by name."""
        return self.setup.tools

    @property
    def hook_state(self) -> dict[str, Any]:
        """The state as `wrap_` hooks see it, whose `messages` are the user's own conversation.

        An executor's task was written by a planner, so a guard must not take it for the user's.
        """
        messages = (self.owner or self).state["messages"]
        return {**self.state, **self.custom.values, "messages": messages}

    @property
    def hidden_tools(self) -> list[str]:
        """The tools that middleware left out of this turn's latest offer to a model."""
        offers = reversed(self.custom.values.get("_offers", ()))
        return next((one["hidden"] for one in offers if one["turn"] == self.turn["id"]), [])

    @property
    def pauses_singly(self) -> bool:
        """Whether a person is asked about one call at a time.

        Chat clients and code written for `create_agent` cannot answer several pauses by id. Also, a
        guard that judges a call needs the outcome of the call before it.
        """
        hooks = self.setup.hooks
        return bool(self.turn.get("chat") or hooks.decisions or hooks.sees_calls)

    @property
    def is_old_turn(self) -> bool:
        """Whether release 0.2 or earlier began this turn, so it resumes by the old rules."""
        return "format" not in self.turn

    @property
    def cites(self) -> bool:
        """Whether the graph was built with `cite=True`."""
        return bool(self.setup.options.get("cite"))

    def plan_place(self, plan: Any) -> Place:
        """The `Place` of this node's plan. The step count tells two identical plans apart."""
        name = f"{scope_of_turn(self.turn)}/{digest(self.state['usage']['steps'], plan)}"
        return Place(name, told=tokens_in(self.state["results"].values()))

    def stop_if_drained(self) -> None:
        """Raise `GraphDrained` if the run is cancelled or its server is shutting down."""
        if self.control.drain_requested:
            raise GraphDrained(self.control.drain_reason or "shutdown")
        if self.slots.is_abandoned:
            raise GraphDrained(CANCELLED)

    async def wait_a_while(self, future: Future[Any], seconds: float = math.inf) -> None:
        """Wait briefly for a future, or raise if the run is cancelled. Call it in a loop."""
        if self.control.drain_reason == CANCELLED:
            raise GraphDrained(CANCELLED)
        if self.while_waiting:
            await self.while_waiting()
        await self.driver.wait(future, min(seconds, _CHECK_FOR_CANCEL_SECONDS))

    async def sleep(self, seconds: float) -> None:
        """Sleep, unless the run is stopped meanwhile."""
        while seconds > 0 and not self.control.drain_requested:
            await self.driver.sleep(min(seconds, _CHECK_FOR_CANCEL_SECONDS))
            seconds -= _CHECK_FOR_CANCEL_SECONDS

    @asynccontextmanager
    async def holding(self, slots: Slots | None) -> AsyncIterator[None]:
        """Hold one of these slots during the block. With None, there is no limit."""
        if not slots:
            yield
            return
        request = slots.request()
        try:
            while not request.done():
                await self.wait_a_while(request)
            yield
        finally:
            slots.release(request)

    @asynccontextmanager
    async def in_flight(self) -> AsyncIterator["Run"]:
        """Hold a concurrency slot for one call.

        If the call raises or times out, the work that is nested in it stops.
        """
        request = self.slots.request()
        own = replace(self, slots=Slots(1, self.slots), place=None)
        try:
            while not request.done():
                await self.wait_a_while(request)
            self.stop_if_drained()
            with own.enclosing():
                yield own
        except BaseException:
            own.slots.abandoned = True
            raise
        finally:
            self.slots.release(request)

    @contextmanager
    def enclosing(self) -> Iterator[None]:
        """Make this the `enclosing_run`, so that graphs invoked in the block obey its limits."""
        custom_keys = self.custom.in_config() if self.custom.channels else nullcontext()
        with scoped(_current, self), custom_keys:
            yield

    def hidden_from_chat(self) -> AbstractContextManager[None]:
        """In a chat, keep what runs in the block from showing up as part of the conversation."""
        return self.answer_stream.alone() if self.answer_stream else nullcontext()

    @contextmanager
    def apart(self) -> Iterator["Run"]:
        """Like `enclosing`, but with a child meter that counts only this block's usage."""
        own = replace(self, meter=Meter(parent=self.meter))
        with own.enclosing():
            yield own


def enclosing_run() -> Run | None:
    """The run of the node or task that the calling code is running inside, if any."""
    return _current.get()
