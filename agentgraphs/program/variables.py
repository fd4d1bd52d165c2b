"""Variables that last through a thread.

Within a turn, replaying its programs restores their variables. That would grow dearer with each
turn, so each program also stores its variables as it ends: data as JSON, and imports and functions
as source. A later turn loads only those that its programs use.
"""

import ast
import base64
import copy
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

from typing_extensions import TypedDict

from agentgraphs.program import shapes
from agentgraphs.program.analysis import Definition, assigned, loaded, local_variables
from agentgraphs.program.sandbox import Sandbox
from agentgraphs.program.templates import parse
from agentgraphs.program.trees import statements_in, walk

MAX_CHARACTERS = 50_000_000
"""The limit on a thread's variables together, measured as JSON."""
MAX_VARIABLES = 500
_COMPRESSED_FROM = 10_000


class Variable(TypedDict):
    """A name's stored value. A `dropped` one hides any earlier value, and `type` says why."""

    kind: Literal["data", "code", "dropped"]
    text: str
    """The JSON or source. If it is shorter than `size`, it is compressed with zlib, in base64."""
    size: int
    type: str
    """How the value is described to the planner, with none of its data."""
    sources: list[str]
    """The tools whose results may have flowed into the value."""
    guarded: list[str]
    """The tools that were untrusted when it was stored."""


Variables = Mapping[str, Variable]


def stored(kind: Literal["data", "code", "dropped"], text: str, described: str = "") -> Variable:
    """A variable with this JSON or source, and with no sources."""
    packed = text
    if len(text) >= _COMPRESSED_FROM:
        packed = min(text, base64.b64encode(zlib.compress(text.encode(), 1)).decode(), key=len)
    return Variable(kind=kind, text=packed, size=len(text), type=described, sources=[], guarded=[])


def text_of(variable: Variable) -> str:
    """A variable's JSON or source."""
    text = variable["text"]
    is_whole = len(text) == variable["size"]
    return text if is_whole else zlib.decompress(base64.b64decode(text)).decode()


def used_by(sources: Sequence[str], variables: Variables) -> dict[str, Variable]:
    """The variables that these programs read, also through the stored functions that they call."""
    names = [name for source in sources for name in _free_names(source)] if variables else []
    for name in names:
        if name in variables and variables[name]["kind"] == "code":
            names += [
                inner for inner in _free_names(text_of(variables[name])) if inner not in names
            ]
    found = {name: one for name, one in variables.items() if name in names}
    # Load data only for a name that is used other than as a callee. After `sum = 0`, a later turn's
    # `sum(prices)` then still calls the builtin.
    texts = [*sources, *(text_of(one) for one in found.values() if one["kind"] == "code")]
    nodes = [node for text in texts for node in walk(parse(text))] if found else []
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    values = {node.id for node in nodes if isinstance(node, ast.Name) and node not in callees}
    return {name: one for name, one in found.items() if one["kind"] == "code" or name in values}


def holder_of(name: str) -> str:
    """The private variable into which a name's data is loaded, since a tool may have that name."""
    return f"_kept_{name}_"


def as_program(variables: Variables) -> str:
    """A program that defines these names. The data is loaded before it runs, by `loading_code`."""
    lines = (
        text_of(v) if v["kind"] == "code" else f"{n} = {holder_of(n)}" for n, v in variables.items()
    )
    return "\n".join(lines)


def loading_code(variables: Variables) -> str:
    """Code that reads the data from `_stored_`, which holds each variable's JSON by name."""
    lines = [
        f"{holder_of(n)} = _read_(_stored_.pop({n!r}))"
        for n, v in variables.items()
        if v["kind"] == "data"
    ]
    return "\n".join(["from shims.keeping import read as _read_", *lines]) if lines else ""


def variables_in(
    sandbox: Sandbox | None,
    source: str,
    names: set[str],
    is_untrusted: Callable[[str], bool],
    reached: int,
) -> dict[str, Variable]:
    """What `source` has defined up to the line `reached`, and the values of these `names`.

    With no sandbox, they are all dropped: a later turn must not go on with their old values.
    """
    look_ups = "".join(
        f"try: _found_[{name!r}] = _written_({name}, {MAX_CHARACTERS})\nexcept NameError: pass\n"
        for name in sorted(names)
    )
    set_up = f"from shims.keeping import written as _written_\n_found_ = {{}}\n{look_ups}"
    written: Any = None
    if sandbox:
        written = sandbox.evaluate("_found_", set_up) if names else {}
    if written is None:
        return dict.fromkeys(sorted(names), _LOST)
    found = dict.fromkeys(sorted(names), UNBOUND)
    for name, (text, kind, sample, length) in written.items():
        if text:
            described = f"untrusted {kind}" if is_untrusted(name) else _type(kind, sample, length)
            found[name] = stored("data", text, described)
        else:
            found[name] = _NOT_DATA if text is None else _TOO_LARGE
    for name, text in _definitions(parse(source), reached):
        if found.get(name, _NOT_DATA)["kind"] == "dropped":
            found[name] = stored("code", text) if text else _NOT_DATA
    return found


def names_set_by(sources: Sequence[str]) -> set[str]:
    """The global variables that these programs may assign or delete."""
    trees = [parse(source) for source in sources]
    nodes = [node for tree in trees for node in walk(tree)]
    shared = (node.names for node in nodes if isinstance(node, ast.Global))
    return set[str]().union(*map(assigned, trees), *shared, _deleted(nodes)) - {"inputs"}


def over_the_limit(earlier: Variables, new: Variables) -> dict[str, Variable]:
    """The variables to drop so that the rest fit: the oldest first, then the largest new ones."""
    old = [(name, one) for name, one in earlier.items() if name not in new]
    ranked = [*old, *sorted(new.items(), key=lambda pair: -pair[1]["size"])]
    ranked = [(name, one) for name, one in ranked if one["kind"] != "dropped"]
    size, dropped = sum(one["size"] for _, one in ranked), dict[str, Variable]()
    for name, one in ranked:
        if size > MAX_CHARACTERS or len(ranked) - len(dropped) > MAX_VARIABLES:
            size, dropped[name] = size - one["size"], _NO_ROOM
    return dropped


UNBOUND = stored("dropped", "", "deleted")
_LOST = stored("dropped", "", "the sandbox failed")
_NOT_DATA = stored("dropped", "", "not plain data")
_TOO_LARGE = stored("dropped", "", "too large")
_NO_ROOM = stored("dropped", "", "no room left")


def _type(kind: str, sample: Any, length: int | None) -> str:
    shape = shapes.of_values([sample])
    shape = kind + shape.removeprefix("list") if isinstance(sample, list) else shape
    return f"{shape} of {length}" if kind == "list" else shape


def _free_names(source: str) -> Iterator[str]:
    """The names that a program may read before it has given them a value."""
    own: set[str] = set()
    for statement in parse(source).body:
        inner = assigned(statement.target) if isinstance(statement, ast.For) else set()
        first = loaded(statement.iter) if isinstance(statement, ast.For) else set()
        if isinstance(statement, ast.FunctionDef):
            first = loaded(statement.args)
        first |= _deleted(walk(statement))
        yield from sorted((loaded(statement) - inner - local_variables(statement) | first) - own)
        own |= assigned(statement) if isinstance(statement, ast.Assign) else set()
        if isinstance(statement, ast.Import | ast.ImportFrom | Definition):
            own |= {name for name, _ in _definitions(ast.Module([statement], []), sys.maxsize)}


def _deleted(nodes: list[ast.AST]) -> set[str]:
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Del)}


def _definitions(tree: ast.Module, reached: int) -> Iterator[tuple[str, str]]:
    """Each global import, function and class by name, with its source, or "" if it is not kept."""
    variables, statements = assigned(tree), statements_in(tree)
    inner = {
        s for outer in statements if isinstance(outer, Definition) for s in statements_in(outer)
    }
    for node in (one for one in statements if one not in inner and one.lineno <= reached):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], ast.unparse(single)
        elif isinstance(node, ast.FunctionDef):
            # Its source is all that is kept, so that must be sure to give the same function.
            is_sure = node in tree.body and node.name not in variables
            defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            is_plain = not (node.decorator_list or any(map(loaded, defaults)))
            yield node.name, ast.unparse(node) if is_sure and is_plain else ""
        elif isinstance(node, ast.ClassDef):
            yield node.name, ""
