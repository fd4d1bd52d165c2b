"""Callbacks that reach every call of any runnable: one counts them, and one makes tools fail."""

import json
import logging
import random
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from agentgraphs.core.state import Usage
from agentgraphs.core.usage import Tally, tally_reply, to_usage
from agentgraphs.errors import ToolError


class UsageCounter(BaseCallbackHandler):
    """Counts for a runnable that reports no usage, and for a run that ends in an error."""

    run_inline = True

    def __init__(self, is_free: Callable[[str], bool]) -> None:
        self._is_free = is_free
        self._roles: dict[UUID, str] = {}
        self._replies: list[tuple[str, AIMessage]] = []
        self._tool_calls: list[UUID] = []

    def on_chat_model_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        self._roles[run_id] = (details.get("metadata") or {}).get("agentgraphs_role", "model")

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
            tally.update(tally_reply(role, reply, name, free=self._is_free(role)))
        return to_usage(tally)


class ToolSaboteur(BaseCallbackHandler):
    """Fails tool calls by chance. A call meets the same luck in any pattern and at any time."""

    run_inline = raise_error = True

    def __init__(self, chance: float, seed: int, question: str) -> None:
        self._chance, self._seed = chance, [seed, question]
        self._made: Counter[str] = Counter()
        self._lock = threading.Lock()

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        arguments = details.get("inputs") or input_str
        call = json.dumps([*self._seed, serialized["name"], arguments], sort_keys=True, default=str)
        with self._lock:
            self._made[call] += 1
            luck = random.Random(f"{call}{self._made[call]}").random()
        if luck < self._chance:
            raise ToolError("The tool is unavailable just now.")


# LangChain logs every error that a callback raises, and these are meant.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda entry: ToolSaboteur.__name__ not in entry.getMessage()
)
