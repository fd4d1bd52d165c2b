"""Reading what a program has left behind: its output, its answer, its error and its variables."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from agentgraphs.core.state import Step
from agentgraphs.core.text import shorten
from agentgraphs.program.placeholders import is_about_placeholder
from agentgraphs.program.replay import Round
from agentgraphs.program.review import Refusal
from agentgraphs.program.sandbox import End
from agentgraphs.program.session import Session
from agentgraphs.program.surprises import Missed
from agentgraphs.program.taint.guard import TaintGuard
from agentgraphs.program.variables import Variables, names_set_by, stored, variables_in

_ERROR_CHARACTERS = 2_000  # An error may quote a whole result.
_LEFT_OUT = "It could not go on without the result of a change that was left out."
_STALE = stored("dropped", "", "it may count a change that was left out")


def round_of(
    session: Session,
    guard: TaintGuard,
    surprises_in: Callable[[Missed], list[str]],
    refusal: Refusal | None,
) -> tuple[Round, Any]:
    """A program's round and its answer. This blocks.

    The answer is dropped if a result surprised the program (see `surprises.py`).
    """
    sandbox, programs, answer = session.sandbox, session.programs, session.answer
    missed, printed = session.missed, sandbox.take_printed()
    if session.end and not session.end.fatal and ".get" in "".join(programs.sources):
        missed = sandbox.evaluate("_missed_") or missed
    surprises = surprises_in(missed)
    if answer and surprises:
        session.stop(" ".join(surprises))
        answer = None
    end = session.end or End()
    error = end.error and shorten(end.error, _ERROR_CHARACTERS)
    if error and session.has_placeholders and is_about_placeholder(error):
        error = _LEFT_OUT if programs.may_write_from(end.line or 1) else None
    if refusal and refusal.kind in ("dry run", "rejected"):
        error = None
    one = Round(
        source=programs.sources[-1],
        printed=printed,
        error=error,
        line=end.line if error and end.line else None,
    )
    if answer:
        one["answered"] = True
    if end.fatal:
        one["lost"] = True
    if surprises and error in (None, " ".join(surprises)):
        one["surprises"] = surprises
    elif refusal:
        one["refused"] = refusal.kind
    elif session.was_held:
        one["held"] = True
    if programs.kept:
        one["borrowed"] = {name: kept["sources"] for name, kept in programs.kept.items()}
    if guard.is_on and session.end and not end.fatal:
        one["shown"] = guard.redacted_output(sandbox)
    if guard.is_on and (marks := guard.marks()):
        one["marks"] = marks
    if guard.is_on and guard.opens_untrusted_file():
        one["opened_untrusted"] = True
    return one, next(iter(answer.args.values())) if answer else None


def variables_of(
    session: Session, guard: TaintGuard, steps: Sequence[Step], is_gated: bool
) -> Variables:
    """The variables to keep for later turns, with the tools that each came from. This blocks."""
    session.stop()
    programs, end = session.programs, session.end or End()
    names, source = names_set_by(programs.sources), programs.sources[-1]
    sandbox, reached = None if end.fatal else session.sandbox, end.line or sys.maxsize
    found = variables_in(sandbox, source, names, guard.is_untrusted, reached)
    if session.has_placeholders:  # The program ran on as if every change had been made.
        return {name: _STALE if one["kind"] == "data" else one for name, one in found.items()}
    # Skip the taint analysis, which takes milliseconds, unless a gate or an untrusted tool needs
    # it. Every tool that was called then counts as a source.
    earlier = (one["sources"] for one in programs.kept.values())
    every_tool = sorted({step["tool"] for step in steps}.union(*earlier))
    sources_of = guard.sources_of if guard.is_on or is_gated else lambda _: every_tool
    return {
        name: one | {"sources": sources_of(name)} if one["kind"] == "data" else one
        for name, one in found.items()
    }
