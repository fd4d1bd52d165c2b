"""One competitor's run on one question, whatever comes of it."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ContextOverflowError
from langchain_core.exceptions import ModelError as ProviderError
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt

from agentgraphs.core.model.complete import is_overflow
from agentgraphs.core.text import as_text, describe, shorten
from agentgraphs.core.tool.adapters import answer_in, input_for
from agentgraphs.core.usage import Tally, to_tally, to_usage
from agentgraphs.errors import ConfigError, ModelError, PlanError, ReplyError
from agentgraphs.evaluation.competitors import setup_of
from agentgraphs.evaluation.conversation import Conversation
from agentgraphs.evaluation.pauses import StandIn, Unanswered
from agentgraphs.evaluation.records import Failure
from agentgraphs.evaluation.watching import KEPT_CHARACTERS, OUT_OF_BUDGET, UsageCounter

_CAUSES: dict[Any, Any] = {
    "plan": PlanError,
    "reply": ReplyError | ContextOverflowError,
    "model": ModelError | ProviderError,
    "exception": Exception,
}


class Attempt:
    """`state` is the latest output, and `turns` has the output of each turn that began."""

    def __init__(
        self,
        runnable: Runnable[Any, Any],
        callbacks: Sequence[BaseCallbackHandler],
        person: StandIn | None = None,
    ) -> None:
        self._runnable, self._person, self._setup = runnable, person, setup_of(runnable)
        self._counter = UsageCounter(self._setup.is_free if self._setup else lambda role: False)
        self._config: RunnableConfig = {"callbacks": [self._counter, *callbacks]}
        if getattr(runnable, "checkpointer", None):
            self._config["configurable"] = {"thread_id": str(uuid.uuid4())}
        self._is_cut_short = False
        self.state: dict[str, Any] = {}
        self.turns: list[tuple[str, dict[str, Any]]] = []

    async def run(self, conversation: Conversation) -> dict[str, Any]:
        """The keys of a record that a run decides. Only a fault of the set-up is raised."""
        failure = None
        message: str | None = conversation.opening
        started = time.perf_counter()
        try:
            while message is not None:
                await self._take_turn(message, conversation)
                message = await conversation.respond(as_text(self.state["answer"]))
        except ConfigError:
            raise
        except Exception as error:
            failure = self._failure(error)
        seconds = time.perf_counter() - started - conversation.user_seconds
        own = self.state if self._setup else {}
        return {
            "answer": None if failure else self.state["answer"],
            "stop_reason": None if failure else self.state["stop_reason"],
            "error": failure,
            "seconds": round(seconds, 4),
            "usage": await asyncio.to_thread(self._usage, bool(failure)),
            "plan": own.get("plan", ""),
            "steps": own.get("steps", []),
            "results": own.get("results", {}),
        }

    async def _take_turn(self, question: str, conversation: Conversation) -> None:
        self.state = {}
        self.turns.append((question, self.state))
        given = {"task": question} if self._setup else input_for(self._runnable, question)
        if self._setup and conversation.is_chat:
            given = {"messages": [("user", question)]}
        try:
            while pauses := await self._advance(given):
                if not self._person:
                    raise ConfigError(
                        "A pattern paused for a person, and an evaluation has none. "
                        "Give it an environment with `decide`."
                    )
                given = Command(resume=await self._person.answer(pauses, conversation))
        except Unanswered as asked:
            self._is_cut_short = True
            self.state |= {"answer": str(asked), "stop_reason": "done"}

    async def _advance(self, given: Any) -> list[Interrupt]:
        """Run up to the end or a pause. Streamed, so that the steps before an error are kept."""
        pauses: dict[str, Interrupt] = {}
        output: Any = None
        if isinstance(self._runnable, Pregel):
            async for chunk in self._runnable.astream(given, self._config, stream_mode="values"):
                if isinstance(chunk, dict):
                    pauses |= {pause.id: pause for pause in chunk.pop("__interrupt__", ())}
                    self.state |= chunk
                output = chunk
        else:
            output = await self._runnable.ainvoke(given, self._config)
            self.state |= output if isinstance(output, dict) else {}
        if not (self._setup or pauses):
            self.state |= {"answer": as_text(answer_in(output)), "stop_reason": _ending(output)}
        return list(pauses.values())

    def _failure(self, error: Exception) -> Failure:
        cause = next(cause for cause, kind in _CAUSES.items() if isinstance(error, kind))
        if cause == "exception" and error in self._counter.model_errors:
            cause = "reply" if is_overflow(error) else "model"  # Only our patterns label these.
        reply = self._counter.last_reply
        return Failure(
            cause=cause,
            message=describe(error),
            last_reply=reply and shorten(reply, KEPT_CHARACTERS),
        )

    def _usage(self, has_failed: bool) -> Any:
        if has_failed or self._is_cut_short or not self._setup:
            return self._counter.usage()
        used = Tally()
        for _, output in self.turns:
            used.update(to_tally(output["usage"]))
        return to_usage(used) if len(self.turns) > 1 else self.state["usage"]


def _ending(output: Any) -> str:
    match output:
        case {"messages": [*_, last]} if OUT_OF_BUDGET in getattr(last, "response_metadata", {}):
            return "budget"
    return "done"
