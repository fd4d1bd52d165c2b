"""A thread's files: taking them in as a turn starts, keeping them, and handing back new ones.

Each version is stored under its turn, its round and its name. Round 0 has those that were given. So
replaying a turn's programs always starts from the same files.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from langchain_core.messages import BaseMessage

from agentgraphs import tables
from agentgraphs.core.files import (
    File,
    as_file,
    content_of,
    default_name,
    read_given,
    require_room,
    size_of,
)
from agentgraphs.core.prompt.media import Block, blocks_in, media_in
from agentgraphs.core.runtime.options import Setup
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Turn, Update
from agentgraphs.core.text import shorten
from agentgraphs.core.trust import ANY_FILE, Marks, is_marked
from agentgraphs.errors import InputError
from agentgraphs.patterns.program.state import ProgramState, StoredFile, trust_of
from agentgraphs.program.replay import Round, files_after, first_kept

MAX_LISTED = 30
_DESCRIBED_BYTES = 500_000  # A larger table that a program wrote is not read again for its columns.


def take_files(state: Mapping[str, Any], setup: Setup, turn: Turn, is_served: bool) -> Update:
    """Store the files of the input and of its message, and delete old versions. This blocks."""
    if "files" in setup.custom_hints:
        return {}
    given = state.get("files") or []
    files = read_given(
        [*given, *_attached(state, turn)] if isinstance(given, list | tuple) else given,
        allows_paths=not is_served,
    )
    stored = state.get("_thread_files") or {}
    latest = {_name(key): key for key in stored}
    kept = {name: key for name, key in latest.items() if "base64" in stored[key]}
    new = {file["name"]: _described(file) for file in files}
    kept = {name: key for name, key in kept.items() if name not in new}
    require_room([*new.values(), *(stored[key] for key in kept.values())])
    changes = dict.fromkeys(stored.keys() - kept.values()) | _keyed(turn, 0, new)
    if files:  # A task with other files is another task, whose writes are not replayed.
        turn["given"]["files"] = digest(files)
    update: Update = {"_thread_files": changes} if changes else {}
    if marks := _marks_to_start_with(state, setup, kept, files):
        update["_thread_marks"] = marks
        if not (setup.trust or state.get("_thread_marks")):
            update["_thread_guarded_from"] = turn["message_id"]
    return update


def files_before(state: ProgramState, run: Run, round_: int | None = None) -> dict[str, StoredFile]:
    """The files as they were after this round of the turn, or else as they are now."""
    return files_after(state.get("_thread_files") or {}, run.turn["id"], round_)


def files_to_start_with(state: ProgramState, run: Run) -> dict[str, StoredFile]:
    """The files of a new sandbox, in which the rounds that it replays will write theirs again."""
    return files_before(state, run, first_kept(state["rounds"]))


def keeping_files(
    state: ProgramState, run: Run, one: Round, contents: Mapping[str, bytes] | None
) -> Update:
    """Store what a program wrote, and list it in its round. This blocks.

    `contents` has all the files as the program left them, or is None if it touched none.
    """
    if one.get("refused") == "rejected" or run.given.get("dry_run"):
        written = [key for key in state.get("_thread_files") or () if _is_written(key, run)]
        update: Update = {"_thread_files": dict.fromkeys(written)} if written else {}
        return update | ({"_thread_marks": _first_marks(state, run)} if "marks" in one else {})
    before, old = files_before(state, run), state.get("_thread_marks") or {}
    marks = old | one.get("marks", {})
    # A file that was trusted until now gets its own entry, so that the planner still has its name.
    marks |= {name: True for name in before if is_marked(marks, name) and not is_marked(old, name)}
    update = {"_thread_marks": marks} if marks != old else {}
    if contents is None:
        return update
    changed: dict[str, StoredFile] = {name: {} for name in before if name not in contents}
    for name, content in contents.items():
        file = as_file(name, content)
        if file["base64"] != before.get(name, {}).get("base64"):
            is_small = len(content) < _DESCRIBED_BYTES
            changed[name] = _described(file) if is_small else cast(StoredFile, file)
    if about := {name: _about(file) for name, file in changed.items() if file}:
        one["files"] = about
    stored = _keyed(run.turn, len(state["rounds"]) + 1, changed)
    return update | ({"_thread_files": stored} if stored else {})


def written_files(state: ProgramState, run: Run) -> Update:
    """The solver's update with the files that this turn wrote."""
    names = {_name(key) for key in state.get("_thread_files") or () if _is_written(key, run)}
    now = files_before(state, run).items()
    files = [{k: v for k, v in file.items() if k != "table"} for name, file in now if name in names]
    marks = state.get("_thread_marks") or {}
    files = [f | {"untrusted": True} if is_marked(marks, str(f["name"])) else f for f in files]
    return {"files": files, "attachments": files} if files else {}


def listing(state: ProgramState, run: Run) -> str:
    """The lines that tell the planner which files there are, as the turn began.

    Untrusted files are listed from the marks, since even their existence may be untrusted data.
    """
    marks, files = _first_marks(state, run), files_before(state, run, 0).items()
    about = {name: "untrusted" for name in marks if marks[name] and name != ANY_FILE}
    about |= {name: _about(file) for name, file in files if not is_marked(marks, name)}
    lines = [f"File {name!r}: {text}\n" for name, text in about.items()][-MAX_LISTED:]
    lines += [f"There are {more} older files.\n"] if (more := len(about) - len(lines)) else []
    return "".join(lines) + ("Any other file is untrusted.\n" if marks.get(ANY_FILE) else "")


def without_data_files(message: BaseMessage) -> BaseMessage:
    """The message without the attachments that only a program can read, such as a table."""
    blocks = media_in(message)
    kept = [
        b
        for b in blocks
        if not _is_file(b)
        or b["type"] not in ("file", "text-plain")
        or b.get("mime_type") == "application/pdf"
    ]
    if len(kept) == len(blocks):
        return message
    text = {"type": "text", "text": message.text or "(A file is attached.)"}
    return message.model_copy(update={"content": [text, *kept]})


def _first_marks(state: ProgramState, run: Run) -> Marks:
    return trust.get("files", {}) if (trust := trust_of(state, run)) else {}


def _marks_to_start_with(
    state: Mapping[str, Any], setup: Setup, kept: Mapping[str, str], given: Sequence[File]
) -> Marks:
    """The marks of a new turn. `kept` has the key of each file that earlier turns left."""
    marks: Marks = state.get("_thread_marks") or {}
    tools, exchanges = setup.trust["untrusted"] if setup.trust else [], state["_thread_exchanges"]
    rounds = {name: "/".join(key.split("/")[:2]) for name, key in kept.items()}
    written = {name for name, round_ in rounds.items() if not round_.endswith("/0")}
    if any({*tools} - {*exchanges.get(rounds[name], {}).get("guarded", ())} for name in written):
        # A program that trusted one of these tools may have put its text into any file or name.
        unchanged = [name for name in kept if name not in written and not is_marked(marks, name)]
        marks = dict.fromkeys([*marks, ANY_FILE], True) | dict.fromkeys(unchanged, False)
    new = {file["name"]: "untrusted" in file for file in given}
    return marks | new if marks or any(new.values()) else {}


def _attached(state: Mapping[str, Any], turn: Turn) -> Iterator[dict[str, Any]]:
    messages: Sequence[BaseMessage] = state.get("messages") or ()
    blocks = [pair for m in messages if m.id == turn["message_id"] for pair in blocks_in(m)]
    if any(untrusted and not _is_file(block) for block, untrusted in blocks):
        raise InputError("Only an attachment that holds its content can be marked untrusted.")
    names: set[str] = set()
    for number, (block, untrusted) in enumerate((pair for pair in blocks if _is_file(pair[0])), 1):
        name = str(block.get("extras", {}).get("filename") or block.get("title") or "attachment")
        name = name.replace("\\", "/").rpartition("/")[2]
        if name in ("", "attachment", *names):
            name = default_name(number, block.get("mime_type", ""))
        names.add(name)
        content = {"base64": block["base64"]} if "base64" in block else {"content": block["text"]}
        yield {"name": name, "mime_type": block.get("mime_type"), "untrusted": untrusted, **content}


def _is_file(block: Block) -> bool:
    """Whether an attachment holds its content, and not only an address."""
    return "base64" in block or (block["type"] == "text-plain" and "text" in block)


def _described(file: File) -> StoredFile:
    table = tables.describe_table(file["name"], content_of(file))
    return cast(StoredFile, {**file, "table": table} if table else file)


def _about(file: StoredFile) -> str:
    return ". ".join(
        filter(None, [f"{size_of(file):,} bytes", shorten(file.get("table", ""), 2_000)])
    )


def _keyed(turn: Turn, round_: int, files: Mapping[str, StoredFile]) -> dict[str, Any]:
    return {f"{turn['id']}/{round_}/{name}": file for name, file in files.items()}


def _name(key: str) -> str:
    return key.split("/", 2)[2]


def _is_written(key: str, run: Run) -> bool:
    turn, number, _ = key.split("/", 2)
    return turn == run.turn["id"] and number != "0"
