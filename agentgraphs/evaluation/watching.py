"""Callbacks that reach every call of any runnable: to count them, list them and make them fail."""

import json
import logging
import random
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp

from agentgraphs.core.state import Usage
from agentgraphs.core.text import as_json, as_text, describe, shorten
from agentgraphs.core.tool.failures import leaves_doubt, raise_if_error
from agentgraphs.core.tool.question import is_ask_user
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.core.usage import Tally, tally_reply, to_usage
from agentgraphs.errors import ToolError
from agentgraphs.evaluation.records import Call

IS_FREE = "agentgraphs_free"
"""In a run's metadata: its model costs nothing."""
OUT_OF_BUDGET = "agentgraphs_out_of_budget"
"""In the metadata of an agent's last message: a limit ended its turn."""
KEPT_CHARACTERS = 4000


class UsageCounter(BaseCallbackHandler):
    """Counts for a runnable that reports no usage, and for a run that ends in an error."""

    run_inline = True

    def __init__(self, is_free: Callable[[str], bool]) -> None:
        self._is_free = is_free
        self._roles: dict[UUID, str] = {}
        self._replies: list[tuple[str, AIMessage]] = []
        self._tool_calls: list[UUID] = []
        self._all_free = False
        self.model_errors: list[BaseException] = []

    def on_chat_model_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        metadata = details.get("metadata") or {}
        self._roles[run_id] = metadata.get("agentgraphs_role", "model")
        self._all_free = bool(metadata.get(IS_FREE))

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        self.model_errors.append(error)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        reply = response.generations[0][0]
        message = getattr(reply, "message", None) or AIMessage(reply.text)
        self._replies.append((self._roles.get(run_id, "model"), message))

    def on_tool_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        self._tool_calls.append(run_id)

    @property
    def last_reply(self) -> str | None:
        return str(self._replies[-1][1].text) if self._replies else None

    def usage(self) -> Usage:
        calls = len(self._tool_calls)
        tally = Tally({("", "tool_calls"): calls, ("", "steps"): calls})
        for role, reply in self._replies:
            name = reply.response_metadata.get("model_name", "")
            tally[role, "model_calls"] += 1
            tally.update(tally_reply(role, reply, name, free=self._all_free or self._is_free(role)))
        return to_usage(tally)


class CallLog(BaseCallbackHandler):
    """The calls of tools, in the order in which they began. One that does not say so writes."""

    run_inline = True

    def __init__(self, toolbox: Toolbox, current_turn: Callable[[], int]) -> None:
        self._toolbox, self._current_turn = toolbox, current_turn
        self._calls: dict[UUID, Call] = {}

    @property
    def calls(self) -> list[Call]:
        return [call.copy() for call in list(self._calls.values())]

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **details: Any
    ) -> None:
        if details.get("parent_run_id") in self._calls:  # How a tool does its work is its affair.
            return
        name, inputs = serialized["name"], details.get("inputs")
        tool, metadata = self._tool(name), details.get("metadata") or {}
        reads = tool.read_only or is_ask_user(tool) or metadata.get("read_only")
        args = input_str if inputs is None else as_json(inputs)
        self._calls[run_id] = Call(
            tool=name,
            args=args,
            writes=not reads,
            status="unfinished",
            result="",
            turn=self._current_turn(),
        )

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if not (call := self._calls.get(run_id)):
            return
        is_message = isinstance(output, ToolMessage)
        value = output.content if is_message else output
        try:
            raise_if_error(self._tool(call["tool"]), value)
            call["status"] = "failed" if is_message and output.status == "error" else "ok"
        except ToolError:
            call["status"] = "failed"
        # A generator is left for the run to read.
        text = as_text(value) if isinstance(value, str | list | dict) else str(value)
        call["result"] = shorten(text, KEPT_CHARACTERS)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, GraphBubbleUp):  # A pause, after which the call starts again.
            self._calls.pop(run_id, None)
        # A call that was cancelled stays unfinished, since it may still take effect.
        elif isinstance(error, Exception) and (call := self._calls.get(run_id)):
            is_in_doubt = call["writes"] and leaves_doubt(self._tool(call["tool"]), error)
            call["status"] = "unknown" if is_in_doubt else "failed"
            call["result"] = shorten(describe(error), KEPT_CHARACTERS)

    def _tool(self, name: str) -> Tool:
        """A tool that a competitor brought itself is taken to declare nothing."""
        return self._toolbox.get(name) or Tool(name, "", {})


class ToolSaboteur(BaseCallbackHandler):
    """Fails tool calls by chance. A call fails or not alike in any pattern and at any time."""

    run_inline = raise_error = True

    def __init__(self, chance: float, seed: int, question: str, repeat: int) -> None:
        self._chance, self._seed = chance, [seed, question, *([repeat] if repeat > 1 else [])]
        self._made: Counter[str] = Counter()
        self._lock = threading.Lock()

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        arguments = details.get("inputs") or input_str
        call = json.dumps([*self._seed, serialized["name"], arguments], sort_keys=True, default=str)
        with self._lock:
            self._made[call] += 1
            draw = random.Random(f"{call}{self._made[call]}").random()
        if draw < self._chance:
            raise ToolError("The tool is unavailable just now.")


# LangChain logs every error that a callback raises, and these are meant.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda entry: ToolSaboteur.__name__ not in entry.getMessage()
)
