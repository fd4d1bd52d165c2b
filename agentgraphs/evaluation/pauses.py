"""Answering a run's pauses by rule, where a person would."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langgraph.types import Interrupt

from agentgraphs.core.text import as_json
from agentgraphs.errors import ConfigError
from agentgraphs.evaluation.conversation import Conversation

MAX_PAUSES = 500

_DECISIONS = ("approve", "edit", "reject", "respond")
_OUR_PAUSES = ("question", "tool_approval", "plan_review", "change_review")
_FOR_CLIENTS = ("action_requests", "review_configs", "tool_call_id", "description")


class Unanswered(Exception):
    """Nobody replies to the run's question, which is then its answer."""


class StandIn:
    """Puts each pause to `decide`, in the one shape whatever paused, and keeps what it said."""

    def __init__(self, decide: Callable[[Any], Awaitable[Any]]) -> None:
        self._decide = decide
        self.pauses: list[dict[str, Any]] = []

    async def answer(self, pauses: Sequence[Interrupt], user: Conversation) -> dict[str, Any]:
        """The values to resume with, by id. A question that `decide` leaves goes to the user."""
        if len(self.pauses) >= MAX_PAUSES:
            raise RuntimeError(f"The run paused more than {MAX_PAUSES} times.")
        return {pause.id: await self._answer(pause.value, user) for pause in pauses}

    async def _answer(self, pause: Any, user: Conversation) -> Any:
        match pause:
            case {"type": kind, "error": error} if kind in _OUR_PAUSES:
                raise ConfigError(f"What `decide` gave for a {kind} cannot be used. {error}")
            case {"type": "question", "question": question}:
                reply = await self._decide(pause)
                reply = await user.respond(question) if reply is None else reply
                self._keep(pause, reply)
                if reply is None:
                    raise Unanswered(question)
                return reply
            case {"type": "tool_approval" | "plan_review" | "change_review"}:
                return await self._decision(pause)
            case {"action_requests": actions, "review_configs": configs}:
                # LangChain's middleware asks about all of a reply's calls at once.
                singles = map(_as_approval, actions, configs)
                return {"decisions": [await self._decision(single) for single in singles]}
        if (reply := await self._decide(pause)) is None:
            raise ConfigError(f"A run paused with {pause!r}, and `decide` gave no answer.")
        self._keep(pause if isinstance(pause, dict) else {"value": pause}, reply)
        return reply

    async def _decision(self, pause: dict[str, Any]) -> Any:
        match await self._decide(pause):
            case {"decisions": [{"type": kind} as decision]} | ({"type": kind} as decision) if (
                kind in _DECISIONS
            ):
                self._keep(pause, decision)
                return decision
            case {"decisions": [_, _, *_]} as decision if pause["type"] == "change_review":
                self._keep(pause, decision)
                return decision
            case other:
                raise ConfigError(
                    f"A run paused for a {pause['type']}. The environment needs a `decide` that "
                    f'returns a decision, such as {{"type": "approve"}}, and it gave {other!r}.'
                )

    def _keep(self, pause: dict[str, Any], decision: Any) -> None:
        asked = {key: value for key, value in pause.items() if key not in _FOR_CLIENTS}
        self.pauses.append(as_json(asked | {"decision": decision}))


def _as_approval(action: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "tool_approval",
        **action,
        "action_requests": [action],
        "review_configs": [config],
    }
