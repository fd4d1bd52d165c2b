"""Finding the program in a model's reply."""

import ast
import re
from contextlib import suppress

from agentgraphs.errors import PlanError
from agentgraphs.program.functions import Functions
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import walk

_FENCE = re.compile(r"^[ \t]*`{3,}[ \t]*(\w*)[^`\n]*$", re.MULTILINE)


def find_program(reply: str, functions: Functions) -> str | None:
    """The reply's one block of Python, or None if the reply is an answer in words."""
    fences = list(_FENCE.finditer(reply))
    if not fences:
        return reply if _calls_any(reply, functions) else None
    pairs = list(zip(fences[::2], fences[1::2], strict=False))
    whole = reply[fences[0].end() : fences[-1].start()]
    if len(fences) > 2 and _calls_any(whole, functions):  # The inner fences are in strings.
        pairs = [(fences[0], fences[-1])]
    elif len(fences) % 2:
        raise PlanError("A code block is not closed. End it with ``` on a line of its own.")
    blocks = [(start[1].lower(), _dedent(reply[start.end() : end.start()])) for start, end in pairs]
    programs = [
        code
        for language, code in blocks
        if language.startswith("py") or (not language and _calls_any(code, functions))
    ]
    if len(programs) > 1:
        raise PlanError("Write the whole program in one code block.")
    has_prose = reply[: fences[0].start()].strip() or reply[fences[-1].end() :].strip()
    if programs and has_prose and _only_writes(programs[0], functions):
        raise PlanError(
            "It is not clear whether this code is to run. If so, end it with answer or print. "
            "If not, reply in words, with no code block."
        )
    return programs[0] if programs else None


def _only_writes(code: str, functions: Functions) -> bool:
    """Whether code writes and reports nothing. It may be a quote: "I refunded it with: ..."."""
    called = _called_in(code)
    reports = {"print", *functions.of_kind("answer", "question")}
    return called.isdisjoint(reports) and not called.isdisjoint(functions.of_kind("write"))


def _calls_any(code: str, functions: Functions) -> bool:
    return not _called_in(code).isdisjoint({*functions, "print"})


def _called_in(code: str) -> set[str]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        calls = (node for node in walk(parse(_dedent(code))) if isinstance(node, ast.Call))
        return {getattr(call.func, "id", "") for call in calls}
    return set()


def _dedent(code: str) -> str:
    """Remove the first line's indent. `textwrap.dedent` would also alter blank lines in strings."""
    code = code.replace("\r\n", "\n").strip("\n").rstrip()
    margin = code[: len(code) - len(code.lstrip(" \t"))]
    return "\n".join(line.removeprefix(margin) for line in code.split("\n"))
