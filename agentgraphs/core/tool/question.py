"""The `ask_user` tool, with which a model asks the user instead of guessing."""

from typing import Any

from langchain_core.tools import tool

from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.runtime.saving import is_resumable
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.approval import decide
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import InputError


def can_wait_for_reply(run: Run) -> bool:
    """Whether a question can pause the run. In a chat, the reply is the next turn instead."""
    return is_resumable() and not run.turn.get("chat")


def put_question(run: Run | None, question: str) -> str:
    """Pause for the user's reply, or else end the turn with the question as its answer."""
    if not question.strip():
        raise InputError("The question is empty.")
    if not run or can_wait_for_reply(run):
        return decide({"type": "question", "question": question}, _read_reply)
    run.meter.end_with(question)
    return "The user has been asked, and will reply in the next turn."


def _read_reply(reply: Any) -> str:
    if isinstance(reply, dict | list | bool):  # A program would read the text "false" as true.
        raise InputError("The reply to a question is text.")
    return as_text(reply)


@tool
def ask_user(question: str) -> str:
    """Asks the user, and returns the reply. Use it only if you would otherwise have to guess."""
    return put_question(enclosing_run(), question)


# It counts as a write, so that later steps wait for the reply.
ask_user.metadata = {"read_only": False}


def is_ask_user(tool: Tool) -> bool:
    """Whether this is our `ask_user`, and not a user's tool of the same name."""
    return tool.runnable is ask_user
