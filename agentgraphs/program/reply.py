"""Finding the program in a model's reply.

Code must not run if it is only being shown, and it must not reach the user if it was meant to run.
Where a reply could be either, it is sent back.
"""

import ast
import builtins
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from agentgraphs.core.model import code_tool
from agentgraphs.core.prompt.replies import has_leaked_call
from agentgraphs.core.prompt.unfinished import UNSETTLED, unmarked
from agentgraphs.errors import PlanError
from agentgraphs.program.analysis import MUTATING_METHODS, bound_by
from agentgraphs.program.functions import Functions
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import walk

_FENCE = re.compile(r"^[ \t]*(?:`{3,}|~{3,})[ \t]*(\w*)[^`\n]*$", re.MULTILINE)
_PYTHON = ("py", "ipython", "repl", "tool_code")
_SHOWN = re.compile(r"^```text\n.*?^```", re.MULTILINE | re.DOTALL)
_START_OF_CODE = re.compile(
    r"^\s*(?:import |from \S+ import|for .* in |(?:if|while|def) .*:"
    r"|[\w, ]+=|[\w.]+\(|[{<])|```|~~~",
    re.MULTILINE,
)
_REMARK_CHARACTERS = 30


def find_program(
    text: str,
    calls: list[dict[str, Any]],
    functions: Functions,
    *,
    is_native: bool,
    defined: Collection[str] = (),
) -> str | None:
    """The program in a reply's text or native `calls`, or None if it is an answer in words.

    `is_native` says whether the model was given `run_python`, so that its text need hold no code.
    `defined` names the functions of earlier programs, any of which may write.
    """
    how = f"call {code_tool.NAME}" if is_native else "reply with one ```python block and no words"
    unclear = PlanError(
        f"Nothing has run. To run code, {how}. To only show it, use a ```text block."
    )
    if calls:
        return _in_calls(calls, unclear)
    source, has_words = _in_text(text, functions)
    if source is None:
        if _holds_a_call(_SHOWN.sub("", text), functions):
            raise unclear
        return None
    called = called_in(source)
    if is_native and called.isdisjoint({*functions, *defined}):
        # Code that calls no tool is an answer, since the user may have asked for some Python.
        return None
    writes = not called.isdisjoint({*functions.of_kind("write"), *defined})
    if (writes or has_words) if is_native else (writes and has_words):
        raise unclear
    return source


def with_last_value_printed(source: str, functions: Functions) -> str:
    """Print the last expression, as a notebook would, unless `print` or `answer` is called."""
    # `check_program` reports it.
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        last, lines = parse(source).body[-1:], source.split("\n")
        match last:
            case [ast.Expr(value, col_offset=0)] if _is_only_a_value(value):
                if called_in(source).isdisjoint({"print", *functions.of_kind("answer")}):
                    return "\n".join([*lines[: last[0].lineno - 1], f"print({ast.unparse(value)})"])
    return source


def words_so_far(text: str) -> str:
    """The part of an unfinished reply that may be streamed to the user.

    The first few words are held back, since they may be a remark that comes before a program.
    """
    words = unmarked(text)
    if words is text and (len(text) < _REMARK_CHARACTERS or _START_OF_CODE.search(text)):
        return ""
    return words[:-UNSETTLED].rstrip()


def _in_calls(calls: list[dict[str, Any]], unclear: PlanError) -> str:
    """The program in a reply's native calls. Several calls are joined into one program."""
    for call in calls:
        if call.get("error"):
            raise PlanError(call["error"])
        if call["name"] != code_tool.NAME:
            raise PlanError(f"{call['name']} can be called only from Python. {unclear}")
        if not isinstance(call["args"].get("code"), str):
            raise PlanError("Give the program as the text of the argument code.")
    sources = [_dedent(call["args"]["code"]) for call in calls]
    if any("answer" in called_in(source) for source in sources[:-1]):
        raise PlanError("Write the whole program in one call.")
    return "\n".join(sources)


def _in_text(text: str, functions: Functions) -> tuple[str | None, bool]:
    """The text's one block of Python, if it has any, and whether there are words around that."""
    fences = list(_FENCE.finditer(text))
    if not fences:
        return text if _calls_any(text, functions) else None, False
    pairs = list(zip(fences[::2], fences[1::2], strict=False))
    whole = text[fences[0].end() : fences[-1].start()]
    if len(fences) > 2 and _calls_any(whole, functions):  # The inner fences are in strings.
        pairs = [(fences[0], fences[-1])]
    elif len(fences) % 2:
        raise PlanError("A code block is not closed. End it with ``` on a line of its own.")
    blocks = [(start[1].lower(), _dedent(text[start.end() : end.start()])) for start, end in pairs]
    programs = [
        code
        for language, code in blocks
        if language.startswith(_PYTHON) or (not language and _calls_any(code, functions))
    ]
    if len(programs) > 1 and any(not called_in(code).isdisjoint(functions) for code in programs):
        raise PlanError("Write the whole program in one code block.")
    has_words = text[: fences[0].start()].strip() or text[fences[-1].end() :].strip()
    return programs[0] if len(programs) == 1 else None, bool(has_words or pairs[1:])


def _holds_a_call(text: str, functions: Functions) -> bool:
    """Whether a tool is called where a statement may start, even in a tag or a JSON string."""
    names = "|".join(map(re.escape, [*functions, code_tool.NAME]))
    starts = r'(?:^|[=>"]|\\n|```\w*|print\()[ \t]*'
    call = re.compile(rf'{starts}(?:{names})\((?!s\))|"name":\s*"(?:{names})"', re.MULTILINE)
    return has_leaked_call(text) or bool(call.search(text))


def _is_only_a_value(node: ast.expr) -> bool:
    """False for a call that is made for its effect, or whose result is shown in any case."""
    match node:
        case ast.Call(ast.Name(name)):
            return hasattr(builtins, name) and name not in ("exit", "quit")
        case ast.Call(ast.Attribute(attr=name)):
            return name not in {*MUTATING_METHODS, "sleep", "exit", "pprint"}
    return not isinstance(node, ast.Constant)


def _calls_any(code: str, functions: Functions) -> bool:
    return not called_in(code).isdisjoint({*functions, "print"})


def called_in(code: str) -> set[str]:
    """The names that code calls, or passes on to be called, as `map(refund, ids)` does."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        nodes = walk(parse(_dedent(code)))
        callees = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
        own = {name for node in nodes for name in bound_by(node)}
        return callees | {n.id for n in nodes if callees and isinstance(n, ast.Name)} - own
    return set()


def _dedent(code: str) -> str:
    """Remove the first line's indent. `textwrap.dedent` would also alter blank lines in strings."""
    code = code.replace("\r\n", "\n").strip("\n").rstrip()
    margin = code[: len(code) - len(code.lstrip(" \t"))]
    return "\n".join(line.removeprefix(margin) for line in code.split("\n"))
