"""Adding a node's tool calls, answer and notes on attachments to the conversation."""

import logging

from langgraph.types import Overwrite

from agentgraphs.core.graph.transcript import transcript
from agentgraphs.core.prompt.media import with_files
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Update

logger = logging.getLogger("agentgraphs")


def tell_user(state: State, update: Update, run: Run, left_out: list[str]) -> Update:
    """Add what the user should see to the update of a node of the outermost graph.

    That is the notes on attachments that were `left_out` and, in a chat, the node's tool calls and
    the rest of the streamed answer.
    """
    known = state.get("_left_out") or []
    notes = list(dict.fromkeys([*known, *left_out]))
    for note in notes[len(known) :]:
        logger.warning(note)
        update["_left_out"] = notes
    written = update.get("messages", [])
    messages = written.value if isinstance(written, Overwrite) else written
    final = messages[-1] if "answer" in update and messages and messages[-1].type == "ai" else None
    if final and notes:
        final.response_metadata["left_out"] = notes
    if not (answer_stream := run.answer_stream):
        return update
    if final:
        text = "\n\n".join([update["answer"], *notes])
        final.content = (
            with_files(text, update.get("files") or ()) if isinstance(final.content, list) else text
        )
        # LangGraph streams a whole message by itself, but not one inside an `Overwrite`.
        if answer_stream.said["text"] or isinstance(written, Overwrite):
            answer_stream.say(text, last=True)
        final.id = answer_stream.said["id"]
    elif not (update.get("answer") or state["answer"]).startswith(answer_stream.said["text"]):
        answer_stream.say("")
    if answer_stream.said["text"] or state.get("_said"):
        update["_said"] = answer_stream.said
    if calls := transcript(state, update, run):
        place = len(messages) - bool(final)
        messages[place:place] = calls
        update["messages"] = written
    return update
