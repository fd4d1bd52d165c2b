"""What a node is given besides its state."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, nullcontext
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
from agentgraphs.core.state import Passage, State, Turn, scope_of_turn
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.models.wrapped import Model

_CHECK_FOR_CANCEL_SECONDS = 0.25

_current: ContextVar["Run | None"] = ContextVar("agentgraphs_run", default=None)


@dataclass
class Run:
    """One turn, as a node or a task within it sees it. `ask`, `call_all` and the like take it."""

    setup: Setup
    turn: Turn
    meter: Meter
    driver: Driver
    control: RunControl
    state: State
    """The state as the node began, for tools that ask for it."""
    ledger: Ledger
    history: str = ""
    """The notice of writes that the conversation does not show, ready for a prompt, or ""."""
    place: Place | None = None
    """Inside a step: where its call stands in the turn."""
    while_waiting: Callable[[], Awaitable[None]] | None = None
    """Called several times a second while a tool runs."""
    hides_data: bool = False
    """Whether tools' data must be kept out of messages for the model, as it may be untrusted."""
    in_task: bool = False
    has_asked: bool = False
    retrieved: list[Passage] | None = None
    """What nested graphs found, if this graph or one around it cites."""
    slots: Slots = field(default_factory=lambda: Slots(max_in_flight()))
    custom: CustomState = field(default_factory=CustomState)
    guard_lock: Slots = field(default_factory=lambda: Slots(1))
    """Held while middleware checks a call. A node's tasks and executors share it."""
    wrapped_models: dict[str, Model] = field(default_factory=dict)
    """By role. A configurable model is built afresh whenever it is resolved, so it is kept."""
    answer_stream: AnswerStream | None = None
    """In a chat, and only in its outermost graph."""
    pauses: list[Interrupt] = field(default_factory=list)
    """In a chat, those that this node has come to. The client is shown the first."""
    seen_cut: set[str] = field(default_factory=set)
    """The steps whose results a model has seen cut during this node."""

    @property
    def task(self) -> str:
        return self.turn["task"]

    @property
    def given(self) -> dict[str, Any]:
        """The rest of this turn's input, such as `saved_plan` and `inputs`."""
        return self.turn["given"]

    @property
    def tools(self) -> Toolbox:
        return self.setup.tools

    @property
    def pauses_singly(self) -> bool:
        """Whether a person is asked about one call at a time.

        A chat client or a caller of `create_agent` answers no pause by id, and a hook that judges
        a call must know what came of the one before it.
        """
        hooks = self.setup.hooks
        return bool(self.turn.get("chat") or hooks.decisions or hooks.sees_calls)

    @property
    def is_old_turn(self) -> bool:
        """Whether release 0.2 or earlier began this turn, which must then resume as it started."""
        return "format" not in self.turn

    @property
    def cites(self) -> bool:
        return bool(self.setup.options.get("cite"))

    def plan_place(self, plan: Any) -> Place:
        """The place of the plan that this node runs. The count of steps parts two equal plans."""
        name = f"{scope_of_turn(self.turn)}/{digest(self.state['usage']['steps'], plan)}"
        return Place(name, told=tokens_in(self.state["results"].values()))

    def stop_if_drained(self) -> None:
        """Start nothing new once the run is cancelled or its worker is shutting down."""
        if self.control.drain_requested:
            raise GraphDrained(self.control.drain_reason or "shutdown")
        if self.slots.is_abandoned:
            raise GraphDrained(CANCELLED)

    async def wait_a_while(self, future: Future[Any], seconds: float = math.inf) -> None:
        """Wait briefly for background work, and give it up if the run is cancelled."""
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
        """Wait for one of these slots, if there are any to wait for, and hold it in here."""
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
        """Wait for a turn to make one call. If that is given up, work nested in it stops."""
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
        """Put any graph that is invoked in here, however indirectly, under this run's limits."""
        token = _current.set(self)
        try:
            with self.custom.in_config() if self.custom.channels else nullcontext():
                yield
        finally:
            _current.reset(token)

    @contextmanager
    def apart(self) -> Iterator["Run"]:
        """Like `enclosing`, on a meter that counts only what happens in here."""
        own = replace(self, meter=Meter(parent=self.meter))
        with own.enclosing():
            yield own


def enclosing_run() -> Run | None:
    return _current.get()
