"""The message that a paused chat ends with, on a server.

A chat client such as Agent Chat UI draws a pause's buttons under the agent's last message, and none
if the user spoke last. A node that pauses cannot update the state, so the message is added as the
state is read. It is never stored, and no model sees it.
"""

from typing import Any

from langchain_core.messages import AIMessage
from langgraph.types import StateSnapshot


def with_pause_message(state: StateSnapshot) -> StateSnapshot:
    """If this is a paused chat, end its `messages` with one that says what the agent waits for."""
    if not (state.interrupts and (state.values.get("_turn") or {}).get("chat")):
        return state
    first: Any = state.interrupts[0]  # A dict if a server has read the thread as JSON.
    pause = first if isinstance(first, dict) else {"id": first.id, "value": first.value}
    # The message has no tool calls, since a client makes up results for any that lack one.
    message = AIMessage(_words(pause["value"]), id=f"pause-{pause['id']}")
    return state._replace(values=state.values | {"messages": [*state.values["messages"], message]})


def _words(request: Any) -> str:
    """The request's description and any problem with the last decision, which clients hide."""
    request = request if isinstance(request, dict) else {}
    words = str(request.get("description") or "The agent is waiting for your decision.")
    error = request.get("error")
    return f"{words}\n\nYour last decision could not be used. {error}" if error else words
