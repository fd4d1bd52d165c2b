"""The state that one run works on, and the verdict on what the run left there."""

import asyncio
import copy
import inspect
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from agentgraphs.core.runtime.options import at_least
from agentgraphs.core.text import describe
from agentgraphs.core.toolbox import ToolLike
from agentgraphs.errors import ConfigError, ModelError, ReplyError
from agentgraphs.evaluation.cases import Case
from agentgraphs.evaluation.conversation import MAX_TURNS, Conversation


@dataclass(frozen=True)
class Environment:
    """Tools over a fresh state, and how to judge that state after a run.

    Args:
        tools: What the run may call.
        check: Given the run's output, says whether the state is right. It is also called after
            a run that raised or ran out of budget.
        close: Frees the state. It is called last, whatever has happened.
        read_only: Names of the tools that only read. The rest count as writing.
        decide: Given a pause, returns the decision on an approval or a plan, or the reply to a
            question. If it returns None for a question, the next turn is the reply.
        changed: Says whether the state differs from the start. By default, it does if a tool
            that writes was called and did not refuse. A time-out is no refusal.
        needed_writes: How many writes a right run needs. Any more are reported as surplus.
        options: Factory keywords for this row, such as `instructions`, `today` or
            `approve_tools`. Under a pattern's name, keywords for that pattern alone.
        user: A simulated user. Given the agent's latest reply, it returns the next message, or
            None to end the conversation. It speaks after the turns that the row lists.
        max_turns: The simulated user is not asked again once the agent has replied this often.
    """

    tools: Iterable[ToolLike]
    check: Callable[[dict[str, Any]], Any]
    close: Callable[[], Any] | None = None
    read_only: Sequence[str] | None = None
    decide: Callable[[dict[str, Any]], Any] | None = None
    changed: Callable[[], Any] | None = None
    needed_writes: int | None = None
    options: Mapping[str, Any] | None = None
    user: Callable[[str], Any] | None = None
    max_turns: int = MAX_TURNS

    def __post_init__(self) -> None:
        for name in ("check", "close", "decide", "changed", "user"):
            given = getattr(self, name)
            if not callable(given) and (given is not None or name == "check"):
                raise ConfigError(f"An environment's {name} must be a function, not {given!r}.")
        at_least(1, max_turns=self.max_turns)
        if self.needed_writes is not None:
            at_least(0, needed_writes=self.needed_writes)
        if not isinstance(self.options, Mapping | None):
            raise ConfigError(f"An environment's options must be a dict, not {self.options!r}.")


MakeEnvironment = Callable[[dict[str, Any]], Any]


class Session:
    """An open environment. Its own functions share one thread, as a connection may require."""

    environment: Environment

    def __init__(self, case: Case) -> None:
        self.case = case
        self._thread = ThreadPoolExecutor(1)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        running: Future[Any] = self._thread.submit(function, *args)
        value = await asyncio.wrap_future(running)
        return await value if inspect.isawaitable(value) else value

    async def decide(self, pause: dict[str, Any]) -> Any:
        if not self.environment.decide:
            return None
        try:
            return await self.call(self.environment.decide, pause)
        except Exception as error:
            raise ConfigError(self._failed("decide", error)) from error

    def conversation(self) -> Conversation:
        user = self.environment.user and partial(self._hear, self.environment.user)
        return Conversation(self.case.turns, user, self.environment.max_turns)

    async def _hear(self, user: Callable[[str], Any], reply: str) -> str | None:
        try:
            message: str | None = await self.call(user, reply)
            if message is not None and not (isinstance(message, str) and message.strip()):
                raise TypeError(f"It must return some text or None, not {message!r}.")
        except Exception as error:
            # If the user's model fails, the run gets no verdict and the other runs carry on.
            kind = ModelError if isinstance(error, ModelError | ReplyError) else ConfigError
            raise kind(self._failed("user", error)) from error
        return message

    async def verdict(self, output: dict[str, Any], has_written: bool) -> dict[str, bool | None]:
        """`passed` and `changed`. Each is None if its function failed."""
        check, changed = self.environment.check, self.environment.changed
        # `changed` is first, since a check may well try things out on the state.
        is_changed = await self._ask("changed", changed) if changed else has_written
        return {"passed": await self._ask("check", check, output), "changed": is_changed}

    async def open(self, make: MakeEnvironment) -> None:
        try:
            made = await self.call(make, copy.deepcopy(self.case.row))
        except Exception as error:
            raise ConfigError(self._failed("function", error)) from error
        if not isinstance(made, Environment):
            raise ConfigError(f"The environment's function must return an Environment: {made!r}.")
        self.environment = made

    async def close(self) -> None:
        try:
            if hasattr(self, "environment") and self.environment.close:
                await self.call(self.environment.close)
        except Exception as error:
            warnings.warn(self._failed("close", error), stacklevel=1)
        finally:
            self._thread.shutdown(wait=False)

    async def _ask(self, name: str, function: Callable[..., Any], *args: Any) -> bool | None:
        try:
            said = await self.call(function, *args)
            if said not in (True, False):
                raise TypeError(f"It must return True or False, not {said!r}.")
        except Exception as error:
            warnings.warn(self._failed(name, error), stacklevel=1)
            return None
        return bool(said)

    def _failed(self, name: str, error: Exception) -> str:
        return f"{self.case.place}: the environment's {name} failed. {describe(error)}"


@asynccontextmanager
async def opened(make: MakeEnvironment, case: Case) -> AsyncIterator[Session]:
    """Opening and closing are shielded, so that not even Ctrl-C leaves an environment open."""
    session = Session(case)
    opening = asyncio.create_task(session.open(make))
    try:
        await asyncio.shield(opening)
        yield session
    finally:
        await _seen_through(opening)
        await _seen_through(asyncio.create_task(session.close()))


async def _seen_through(task: asyncio.Task[None]) -> None:
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise
