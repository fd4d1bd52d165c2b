"""Running middleware's hooks, sync or async, and counting the model calls that they make."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp
from langgraph.graph.message import add_messages
from langgraph.runtime import get_runtime

from agentgraphs.core.middleware.bridge import with_async_hooks
from agentgraphs.core.middleware.stack import Middleware, defines
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.drivers import Awaiting, Body
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.scoped import scoped
from agentgraphs.core.usage import tally_reply
from agentgraphs.errors import ConfigError, mark_fatal

ROLE = "middleware"


class _Counter(BaseCallbackHandler):
    """Counts a hook's own model calls, such as a summariser's, against the budget."""

    raise_error = True

    def __init__(self, run: Run) -> None:
        self._meter = run.meter
        self._models: dict[UUID, str] = {}

    def on_chat_model_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        metadata = details.get("metadata") or {}
        if "agentgraphs_role" not in metadata:  # A pattern's calls are already counted.
            self._meter.take("model_calls", ROLE)
            self._models[run_id] = metadata.get("ls_model_name") or ""

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if (name := self._models.pop(run_id, None)) is not None:
            reply = cast(AIMessage, getattr(response.generations[0][0], "message", None))
            name = reply.response_metadata.get("model_name") or name
            self._meter.add(tally_reply(ROLE, reply, name, free=False))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if self._models.pop(run_id, None) is not None:
            self._meter.release("model_calls", ROLE)


_counter: ContextVar[_Counter | None] = ContextVar("agentgraphs_counter", default=None)
register_configure_hook(_counter, inheritable=True)


async def run_hooks(
    run: Run,
    middleware: Sequence[Middleware],
    hook: str,
    state: Mapping[str, Any],
    *,
    are_copies: bool = False,
) -> dict[str, Any]:
    """Run one hook, such as `before_model`, of each middleware, and return the new `state`.

    A hook may change a message in place, so it is given copies, unless the messages `are_copies`.
    """
    state = dict(state)
    if not are_copies:
        state["messages"] = _merged([], [m.model_copy() for m in state["messages"]])
    for one in middleware:
        try:
            with scoped(_counter, _Counter(run)):
                update = await _call(run, one, hook, run.custom.values | state)
        except (BudgetExceeded, GraphBubbleUp):
            raise
        except Exception as error:
            mark_fatal(error)
            raise
        if not isinstance(update, dict | None):
            raise ConfigError(f"{one.name}.{hook} must return a dict of updates, or None.")
        update = dict(update or {})
        if messages := update.pop("messages", None):
            state["messages"] = _merged(state["messages"], messages)
        if "structured_response" in update:
            state["structured_response"] = update.pop("structured_response")
        jump = update.pop("jump_to", None)
        run.custom.change(update, one.name)
        if (jump == "end" and hook.endswith("agent")) or (jump and run.setup.hooks.stack.may_jump):
            return state | {"jump_to": jump}
        if jump:
            raise ConfigError(
                f"{one.name}.{hook} cannot jump_to {jump!r}. Jump to 'end' from before_agent, "
                "or use wrap_model_call."
            )
    return state


def _merged(messages: Any, update: Any) -> list[BaseMessage]:
    return cast(list[BaseMessage], add_messages(messages, update))


async def _call(run: Run, one: Middleware, hook: str, state: dict[str, Any]) -> Any:
    if isinstance(run.driver, Awaiting) and defines(one, f"a{hook}"):
        return await getattr(one, f"a{hook}")(state, get_runtime())
    if not defines(one, hook):
        raise ConfigError(f"{one.name} has only an async {hook}. Use ainvoke or astream.")
    return await run.driver.offload(partial(getattr(one, hook), state, get_runtime()))


class _Passing(GraphBubbleUp):
    """Carries an error past retry middleware, which never catches a `GraphBubbleUp`."""


class Chain:
    """Runs the `wrap_` hooks around one call. No hook can catch an error that `must_pass` picks."""

    def __init__(self, run: Run, must_pass: Callable[[Exception], bool] = lambda _: False) -> None:
        self._run, self._must_pass = run, must_pass
        self._passing: Exception | None = None
        self.failures: list[Exception] = []
        """The errors that the call itself raised, as opposed to those of hooks."""
        self.request: Any = None
        """The request that reached the call or, if a hook answered it instead, that hook."""
        self.requests: dict[int, Any] = {}
        """The request that each hook was given, by its position."""

    async def call(
        self,
        middleware: Sequence[Middleware],
        hook: str,
        request: Any,
        make_call: Body[Any],
        read: Callable[[Any, str], Any] = lambda returned, _: returned,
    ) -> Any:
        """Make a call through the hooks, the first outermost.

        `read` converts each hook's result, and is also given the name of its middleware.
        """
        run = self._run

        async def enter(depth: int, request: Any) -> Any:
            self.request = self.requests[depth] = request
            if depth == len(middleware):
                with self._sorting_errors(is_call=True), scoped(_counter, None):
                    return await make_call(request)
            one = with_async_hooks(middleware[depth])
            handler = run.driver.adapt(partial(enter, depth + 1))
            with self._sorting_errors(is_call=False):
                return read(await run.driver.call(one, hook, request, handler), one.name)

        try:
            with scoped(_counter, _Counter(run)):
                returned = await enter(0, request)
        except Exception as error:
            if not self._passing:
                if error not in self.failures:
                    mark_fatal(error)
                raise
        if self._passing:
            raise self._passing
        return returned

    @contextmanager
    def _sorting_errors(self, *, is_call: bool) -> Iterator[None]:
        if self._passing:
            raise _Passing
        try:
            yield
        except Exception as error:
            is_ours = isinstance(error, GraphBubbleUp | BudgetExceeded | ConfigError)
            if is_ours or (is_call and self._must_pass(error)):
                self._passing = self._passing or error
                raise _Passing from None
            if is_call:
                self.failures.append(error)
            raise
