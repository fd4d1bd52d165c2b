"""Starting a turn, which keeps the conversation but none of the last turn's working state."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from langchain_core.messages import HumanMessage
from tzlocal import get_localzone_name

from agentgraphs.core.exact import decode
from agentgraphs.core.prompt.conversation import task_in
from agentgraphs.core.prompt.media import blocks_in, media_in
from agentgraphs.core.runtime.options import Setup, on_date
from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.runtime.saving import is_resumable
from agentgraphs.core.state import Turn, Update
from agentgraphs.core.text import as_json
from agentgraphs.core.tool.rules import always_asks
from agentgraphs.core.tool.values import plain_inputs
from agentgraphs.core.usage import Tally, to_usage
from agentgraphs.errors import ConfigError, InputError

FORMAT = 3
MAX_TASK_CHARACTERS = 1_000_000


def start_turn(
    state: Mapping[str, Any], setup: Setup, given_keys: Sequence[str], *, has_files: bool = False
) -> Update:
    """Check the input, and return the update that stores the new `Turn` and its message."""
    message, is_new = _task_message(state)
    if len(message.text) > MAX_TASK_CHARACTERS:
        raise InputError(f"The task is over the limit of {MAX_TASK_CHARACTERS:,} characters.")
    if not message.text.strip() and not media_in(message):
        raise InputError("The task is empty.")
    if not has_files and any(is_marked for _, is_marked in blocks_in(message)):
        raise InputError("An attachment is marked untrusted. Only program, with files, takes one.")
    given = {key: state[key] for key in given_keys if state.get(key) is not None}
    try:
        inputs, input_types = plain_inputs(given.get("inputs"))
        given = as_json(given | ({"inputs": inputs} if "inputs" in given else {}))
    except ValueError as error:
        raise InputError(f"The input cannot be used: {error}") from None
    outer = enclosing_run()
    gated = {*dict(setup.gates), *(outer.turn["approve_tools"] if outer else ())}
    turn = Turn(
        id=str(uuid.uuid4()),
        format=FORMAT,
        task=task_in(message),
        message_id=str(message.id),
        given=given,
        input_types=input_types,
        review_plan=bool(setup.options.get("review_plan")),
        approve_tools=sorted(gated),
        writes=[name for name, tool in setup.tools.items() if not tool.read_only],
        chat=is_chat(state, setup),
    )
    turn.update(_clock(setup, outer))
    always = {name for name, gate in setup.gates if gate is True}
    if ruled := [name for name in gated - always if not (outer and always_asks(outer, name))]:
        turn["approval_rules"] = sorted(ruled)
    turn.update({"review_changes": True} if setup.review_changes else {})
    if not isinstance(dry_run := given.get("dry_run", False), bool):
        raise InputError(f"dry_run must be True or False, not {dry_run!r}.")
    may_pause = turn["review_plan"] or ((gated or setup.review_changes) and not dry_run)
    if may_pause and not is_resumable():
        raise ConfigError(
            "review_plan, review_changes and approve_tools pause the run, and it could not be "
            "resumed. Give the outermost graph a checkpointer, such as InMemorySaver(), and the "
            "run a thread_id."
        )
    return {"_turn": turn, "usage": to_usage(Tally()), "messages": [message] if is_new else []}


def storable_input(given: Any) -> Any:
    """The input, with any pandas table in its `inputs` read into a list of rows."""
    if not (isinstance(given, dict) and isinstance(inputs := given.get("inputs"), dict)):
        return given
    tables = {k: v for k, v in inputs.items() if type(v).__module__.partition(".")[0] == "pandas"}
    with suppress(ValueError):  # `start_turn` reports a table that cannot be read.
        return given | {"inputs": inputs | decode(*plain_inputs(tables))} if tables else given
    return given


def is_chat(state: Mapping[str, Any], setup: Setup) -> bool:
    """Whether a new turn is part of a chat. By default it is if the input has no `task`."""
    if outer := enclosing_run():
        return bool(outer.turn.get("chat"))
    chosen = setup.options.get("chat")
    return not state.get("task") if chosen is None else chosen


def _task_message(state: Mapping[str, Any]) -> tuple[HumanMessage, bool]:
    """The message that holds the task, and whether the conversation still lacks it."""
    task, messages = state.get("task"), state.get("messages") or []
    if not isinstance(task, str | None):
        raise InputError(f"The task must be text, not {type(task).__name__}.")
    asked = next((m for m in reversed(messages) if isinstance(m, HumanMessage)), None)
    if asked and asked.id == state.get("_turn", {}).get("message_id"):
        asked = None  # The previous turn already took this message as its task.
    if task and not (asked and asked is messages[-1] and asked.text == task):
        return HumanMessage(task, id=str(uuid.uuid4())), True
    if not asked:
        raise InputError(
            'There is no task. Give {"task": "..."}, or {"messages": [...]} with a user turn.'
        )
    return asked, False


def _clock(setup: Setup, outer: Run | None) -> Any:
    """The turn's `now`. It is stored, so that a replay agrees with the first run."""
    today = setup.options.get("today")
    if today is None and outer and "now" in outer.turn:
        return {key: outer.turn.get(key) for key in ("now", "zone", "has_own_date")}
    now = _local_now() if today is None else on_date(today, _local_now())
    zone = getattr(now.tzinfo, "key", None)
    return {"now": now.isoformat(), "zone": zone, "has_own_date": today is not None}


def _local_now() -> datetime:
    """The time in this machine's named zone, or with a fixed offset if that has no name."""
    now = datetime.now().astimezone()
    with suppress(ZoneInfoNotFoundError):
        name = get_localzone_name()
        named = now.astimezone(ZoneInfo(name)) if name else now
        return named if named.utcoffset() == now.utcoffset() else now
    return now
