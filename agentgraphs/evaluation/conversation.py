"""The user's side of a run: the turns that a row lists, and then a simulated user's."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from agentgraphs.core.graph.blueprint import Blueprint
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Update
from agentgraphs.errors import ConfigError
from agentgraphs.models import ModelSpec

User = Callable[[str], Awaitable[str | None]]

MAX_TURNS = 30
_GOODBYE = "[LEAVE]"

USER = Prompt(
    "user",
    system="You play a person who is chatting with a company's assistant. The messages that you "
    "get are the assistant's. Write only the person's next message, briefly and in your own words. "
    "Give a detail when it is needed or asked for. Your brief is all that you know: if you are "
    "asked for anything else, such as an id, say that you do not have it. Agree to a proposal only "
    "if it is what the brief wants. Stay until the assistant has said that each thing in the brief "
    f"is done, or that it cannot be done. Then write {_GOODBYE} and nothing else. Your brief:",
    user="{task}",
    grows=True,
)


class Conversation:
    """Gives the agent each message of the user's, and keeps what the agent replied."""

    def __init__(
        self, turns: Sequence[str], user: User | None = None, max_turns: int = MAX_TURNS
    ) -> None:
        self.opening, self._listed = turns[0], deque(turns[1:])
        self._user, self._max_turns = user, max_turns
        self.is_chat = user is not None
        self.replies: list[str] = []
        self.user_seconds = 0.0
        self._has_ended = False

    async def respond(self, reply: str) -> str | None:
        """The user's next message after the agent's reply, or None if the conversation is over."""
        if self._has_ended:
            return None
        self.replies.append(reply)
        if self._listed:
            return self._listed.popleft()
        message = None
        if self._user and len(self.replies) < self._max_turns:
            started = time.perf_counter()
            message = await self._user(reply)
            self.user_seconds += time.perf_counter() - started
        self._has_ended = message is None
        return message


def simulated_user(model: ModelSpec, brief: str, *, opening: str | None = None) -> User:
    """A `user` for one `Environment`, in which a chat model plays a person.

    Args:
        model: A chat model, or its name.
        brief: Who the person is, and what they know and want. The agent never sees it.
        opening: The row's question, so that the model knows what the person has said already.
    """
    if not isinstance(brief, str) or not brief.strip():
        raise ConfigError(f"A simulated user's brief must be some text, not {brief!r}.")

    async def speak(state: State, run: Run) -> Update:
        return {"answer": await ask(run, USER)}

    # As a graph, the model's calls are retried and its failures are labelled like a pattern's.
    blueprint = Blueprint("user", [USER])
    blueprint.add("solver", speak)
    graph = blueprint.compile(model, (), {"instructions": brief, "chat": False})
    # The roles are swapped, since the model writes the person's messages.
    messages: list[BaseMessage] = [AIMessage(opening)] if opening else []

    async def user(reply: str) -> str | None:
        messages.append(HumanMessage(reply.strip() or "(The assistant said nothing.)"))
        said: str = (await graph.ainvoke({"messages": messages}))["answer"]
        messages.append(AIMessage(said))
        return None if _GOODBYE in said else said

    return user
