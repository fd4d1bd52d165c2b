"""Asking the person at the terminal about a plan or a call. Nothing is approved by default."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from agentgraphs.display.wording import origin_text, printable, source_lines
from agentgraphs.files import read_text, write_text
from agentgraphs.plan.write import write_plan
from agentgraphs.specs import read_value


def decide(request: Any, last_reply: Any = None) -> Any:
    """The value to resume a pause with. Raises EOFError if there is nobody to ask.

    If `last_reply` was an edit that the graph refused, the editor opens on it again.
    """
    refused = {}
    if isinstance(request, dict) and request.get("error"):
        _say(Text(printable(f"That cannot be used. {request['error']}"), "red"))
        refused = last_reply if isinstance(last_reply, dict) else {}
    match request:
        case {"type": "plan_review", "steps": steps}:
            # The steps are what will run. The plan's text may be an earlier round's.
            _show("Review the plan", write_plan(steps))
            draft = _json(refused.get("steps", steps), 2)
            return _review(draft, "steps.json", lambda text: {"steps": json.loads(text)})
        case {"type": "plan_review", "plan": source, "writes": writes}:
            lines = [f"{n:>3}  {line}" for n, line in enumerate(source_lines(source), 1)]
            effect = f"It may write with: {', '.join(writes)}" if writes else "It only reads."
            _show("Review the program", "\n".join([*lines, "", effect]))
            return _review(refused.get("plan", source), "program.py", lambda text: {"plan": text})
        case {"type": "question", "question": question}:
            _say(Text(printable(question)))
            return ask("Your reply:")
        case {"type": "tool_approval", "name": name, "args": args}:
            lines = [_argument(key, value, request) for key, value in args.items()]
            _show(f"Approve a call of {name}", "\n".join(lines) or "(no arguments)")
            return _approve(name, args)
    _show("A tool asks", request if isinstance(request, str) else _json(request, 2))
    return read_value(ask("Your reply, as text or JSON:"))


def _argument(name: str, value: Any, request: dict[str, Any]) -> str:
    """On one line, so that no value or name can pass for the note below it."""
    line = f"{_json(name)[1:-1]} = {_json(value)}"
    return f"{line}\n    {origin}" if (origin := origin_text(request, name)) else line


def _review(draft: str, file_name: str, read: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    while (choice := _choose("Run it?", "yes", "no", "edit")) == "edit":
        try:
            draft = _edit(draft, file_name)
            return {"type": "edit", **read(draft)}
        except (ValueError, OSError, subprocess.CalledProcessError) as error:
            _say(Text(printable(f"The edit cannot be used: {error}"), "red"))
    return {"type": "approve" if choice == "yes" else "reject"}


def _approve(name: str, args: dict[str, Any]) -> dict[str, Any]:
    choice = _choose("Call it?", "yes", "no", "edit", "reply")
    if choice == "reply":
        return {"type": "respond", "message": ask("The result to use in its place:")}
    if choice == "edit":
        edited = {key: _ask_for(key, value) for key, value in args.items()}
        return {"type": "edit", "edited_action": {"name": name, "args": edited}}
    return {"type": "approve" if choice == "yes" else "reject"}


def _ask_for(name: str, value: Any) -> Any:
    typed = ask(f"{name} (Enter keeps it) =")
    return value if not typed else typed if isinstance(value, str) else read_value(typed)


def _choose(question: str, *choices: str) -> str:
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        typed = ask(f"{question} {menu}:").lower()
        for choice in choices:
            if typed in (choice, choice[0]):
                return choice


def ask(question: str) -> str:
    """One typed line. Raises EOFError if there is nobody to ask."""
    _say(Text(f"{printable(question)} ", "bold"), end="")
    line = sys.stdin.readline()
    if not line and not sys.stdin.isatty() and sys.stderr.isatty():
        # Standard input held the task, but there is a person at the terminal.
        with suppress(OSError), Path("CON" if os.name == "nt" else os.ctermid()).open() as keyboard:
            line = keyboard.readline()
    elif not (line and sys.stdin.isatty()):
        _say(Text(printable(line.strip())))
    if not line:
        raise EOFError
    return line.strip()


def _edit(text: str, file_name: str) -> str:
    usual = "notepad" if os.name == "nt" else "vi"
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or usual
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / file_name
        write_text(path, text)
        command = [*shlex.split(editor, posix=os.name != "nt"), str(path)]
        subprocess.run(command, check=True, stdout=sys.__stderr__)
        return read_text(path)


def _show(title: str, body: str) -> None:
    heading, text = Text(printable(title)), Text(printable(body), overflow="fold")
    if sys.stderr.isatty():
        _say(Panel(text, title=heading, title_align="left", border_style="yellow"))
    else:
        print(f"{heading}:\n{text}", file=sys.stderr)


def _say(content: Text | Panel, end: str = "\n") -> None:
    Console(stderr=True, soft_wrap=isinstance(content, Text)).print(content, end=end)


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)
