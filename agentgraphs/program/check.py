"""Finding a program's mistakes before it runs, and so before it can make any write."""

import ast
import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from agentgraphs.core.schemas import COMBINATORS, without
from agentgraphs.core.text import nearest
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.errors import PlanError
from agentgraphs.program.analysis import Definition, Facts, assigned, has_starred, loaded
from agentgraphs.program.attributes import missing_attributes
from agentgraphs.program.corrections import SHIMS
from agentgraphs.program.differences import differences
from agentgraphs.program.functions import TABLES, Function, Functions
from agentgraphs.program.programs import Programs
from agentgraphs.program.sandbox import EMPTY_WORLD, End, Sandbox, prelude
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import walk
from agentgraphs.program.type_check import type_errors

MAX_CHARACTERS = 200_000
MODULES = (
    "re, json, datetime, collections, decimal, statistics, math, itertools, functools, csv, io, "
    "dataclasses, enum, fractions, pathlib, random, uuid, urllib.parse, time, copy, typing, "
    "operator, heapq, bisect, calendar, string, textwrap, pprint, unicodedata, hashlib, base64"
)

_RESERVED = re.compile(r"_[^\W_]\w*_")
_OPAQUE = {"eval", "exec", "locals", "open"}
_STOP = "_call_(0, '', [], {})\n"


def check_program(programs: Programs, *, types: bool = True) -> None:
    """Raise a PlanError that names the line, unless the last of the programs can run.

    This blocks. With `types`, a program that may write also goes through Monty's type checker.
    """
    *earlier, source = programs.sources
    if len(source) > MAX_CHARACTERS:
        raise PlanError(f"The program is longer than {MAX_CHARACTERS:,} characters.")
    try:
        tree = parse(source)
        compile(tree, "program", "exec", dont_inherit=True)  # This finds a stray `return`.
        trees = [*map(parse, earlier), tree]
        facts = Facts(trees, programs.functions)
        lowered = [programs.lowered(index) for index in range(len(trees))]
        problems = [*_problems(trees, lowered[-1], facts, programs.functions)]
        problems = problems or [*missing_attributes(lowered, facts, _error_of)]
        code, lines = programs.code(len(earlier))
    except SyntaxError as error:
        raise PlanError(f"Line {error.lineno}: SyntaxError: {error.msg}") from None
    except (RecursionError, MemoryError, ValueError):
        raise PlanError("The program is nested too deeply, or is not text.") from None
    with Sandbox(EMPTY_WORLD) as sandbox:
        # `_STOP` suspends the code at its first line, so Monty compiles it and runs none of it.
        if not problems and isinstance(end := sandbox.start(_STOP + code), End):
            problems.append((lines.get(end.line - 1, 1), str(end.error)))
    # Skip the type checker if there are enums, since it mistakes a member for its value.
    types = types and not facts.enums
    if types and not problems and facts.tools_in(tree) & programs.functions.of_kind("write"):
        defined = {name for old in trees[:-1] for name in assigned(old)} | facts.shared
        problems += type_errors(
            source, assigned(tree) - defined - {"inputs", *TABLES, *programs.functions}
        )
    if problems:
        found = sorted(set(problems))[:5]
        raise PlanError("\n".join(f"Line {line}: {problem}" for line, problem in found))


def writers_in(programs: Programs) -> list[str]:
    """The names of the write tools that the last program may call."""
    trees = [parse(source) for source in programs.sources]
    names = Facts(trees, programs.functions).tools_in(trees[-1])
    functions = (programs.functions[name] for name in names)
    return sorted(f.tool.name for f in functions if f.kind == "write" and not f.tool.read_only)


def _problems(
    trees: list[ast.Module], lowered: ast.Module, facts: Facts, functions: Functions
) -> Iterator[tuple[int, str]]:
    known = {"inputs", *functions, *facts.variables, *facts.functions, *facts.imports}
    known |= {"open", *TABLES} if functions.has_files else set()
    bases, own = {*facts.functions, "object", "TypedDict"}, facts.exceptions | facts.enums
    lowered_away = {"quit"} | {"super"} - loaded(lowered)
    unknown = loaded(_without_annotations(trees[-1])) - known - lowered_away
    yield from differences(trees[-1], facts)
    for node in walk(lowered):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((node.lineno, error) for error in _import_errors(node, functions))
    for node in walk(trees[-1]):
        match node:
            case ast.Name(name) if _RESERVED.fullmatch(name):
                yield node.lineno, f"Names such as {name} are reserved."
            case ast.Name(name) if name in unknown and (name in _OPAQUE or _error_of(name)):
                yield node.lineno, f"There is no {name} here.{_hint(name, known)}"
            case ast.AsyncFunctionDef() | ast.Await():
                yield node.lineno, "Write plain calls with no async. Reads overlap by themselves."
            case ast.ClassDef(name, [ast.Name(base), *_]) if name not in own and base not in bases:
                yield node.lineno, f"A class cannot inherit from {base} here."
            case ast.ClassDef(_, [ast.Attribute(attr=base), *_]) if base.endswith("Error"):
                yield node.lineno, f"A class cannot inherit from {base} here. Use Exception."
            case ast.Try() if _answer_skips_a_write(node, facts, functions):
                yield node.lineno, "answer ends the run at once. Call it after the finally block."
            case ast.Call(ast.Name("print"), _, options) if any(map(_is_own_file, options)):
                yield node.lineno, "print has no file here. Use the file's write method."
            case ast.Call(ast.Name(name)) if facts.surely_calls_tool(name):
                yield from ((node.lineno, bad) for bad in _bad_arguments(functions[name], node))
        if isinstance(node, Definition) and node.name in functions.keys() - facts.methods:
            yield node.lineno, f"{node.name} exists already. Call it, and do not define it."


def _answer_skips_a_write(attempt: ast.Try, facts: Facts, functions: Functions) -> bool:
    before: list[ast.AST] = [*attempt.body, *attempt.handlers, *attempt.orelse]
    writes = facts.tools_in(ast.Module(attempt.finalbody, [])) & functions.of_kind("write")
    return bool(writes) and any("answer" in facts.tools_in(part) for part in before)


def _hint(name: str, known: Collection[str]) -> str:
    if name.endswith(("Error", "Exception")):
        return " Raise ValueError, and catch Exception."
    return nearest(name, known)


def _is_own_file(option: ast.keyword) -> bool:
    return option.arg == "file" and not ast.unparse(option.value).endswith(("stdout", "stderr"))


def _import_errors(node: ast.Import | ast.ImportFrom, functions: Functions) -> Iterator[str]:
    if node.names[0].name == "*":
        yield "Import each name that you need, not *."
    elif tools := [a.name for a in node.names if (a.asname or a.name) in functions]:
        yield f"{tools[0]} exists already. Do not import it."
    elif error := _error_of(ast.unparse(node)):
        error = re.sub(r" \(.*\)$", "", error.replace(SHIMS, ""))  # Drop the module's path.
        if error.startswith("ImportError"):
            yield f"{error}. The module has only its commonest names here. Do without this one."
        else:
            yield f"{error}. You can import: {MODULES}. Only the tools reach the outside world."


def _bad_arguments(function: Function, call: ast.Call) -> Iterator[str]:
    if has_starred(call.args) or not all(k.arg for k in call.keywords):
        return
    try:
        bound = function.bind(call.args, {str(k.arg): k.value for k in call.keywords})
    except TypeError as error:
        yield str(error)
        return
    # Check only the literal arguments, since no others are known yet. Use only the JSON Schema,
    # because a tool's own validators may need all its arguments.
    literals = {name: v.value for name, v in bound.items() if isinstance(v, ast.Constant)}
    each_alone = without(function.tool.schema, "required", *COMBINATORS)
    tool = replace(function.tool, runnable=None, schema=each_alone)
    try:
        fit_arguments(tool, {n: v for n, v in literals.items() if isinstance(v, str | int | float)})
    except ArgumentError as error:
        yield str(error)


@functools.lru_cache(1024)
def _error_of(code: str) -> str | None:
    """Try a name, an attribute or an import in the sandbox, which knows best what it has."""
    with Sandbox(EMPTY_WORLD) as sandbox:
        sandbox.start(prelude("lowered"))
        end = sandbox.start(code)
    return end.error if isinstance(end, End) else None


def _without_annotations(tree: ast.Module) -> ast.Module:
    """Blank out the annotations. Monty never evaluates them, so an unknown name there is fine."""
    for node in walk(tree):
        for field in ("annotation", "returns"):
            if getattr(node, field, None):
                setattr(node, field, ast.Constant(None))
    return tree
