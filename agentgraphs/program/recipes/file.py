"""A recipe's file: a line with its format version, any imports, and one typed function."""

import ast
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentgraphs.core.tool.arguments import ArgumentError, exact_arguments, fit_arguments
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import InputError
from agentgraphs.files import read_text
from agentgraphs.program import templates
from agentgraphs.program.check import MAX_CHARACTERS
from agentgraphs.program.functions import Function
from agentgraphs.program.recipes.parameters import constant, schema_of

VERSION = 2
"""The file format's version. Version 1 has the same syntax, but gets values as plain JSON."""
NO_RECIPE = "none"
"""The name that a model replies with when no recipe fits."""

_HEADER = re.compile(r"\s*#[ \t]*agentgraphs[ \t]+recipe[ \t]+(\S+)[ \t]*$", re.MULTILINE)
_EXAMPLE = re.compile(r"^[ \t]*Task:(.+)\n\s*Call:(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    """A task from a recipe's docstring, with the arguments that it calls for."""

    task: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """A parsed recipe file."""

    source: str
    tool: Tool
    """The function as a tool: its name, its parameters, and its docstring without examples."""
    examples: tuple[Example, ...] = ()

    @property
    def name(self) -> str:
        """The name of the recipe's function."""
        return self.tool.name

    def fit(self, args: dict[str, Any]) -> dict[str, Any]:
        """The arguments in the parameters' types, so that "4" from a table is 4."""
        try:
            fitted = exact_arguments(self.tool, fit_arguments(self.tool, args))
        except ArgumentError as error:
            raise InputError(str(error)) from None
        return {name: _whole(value, self.tool.parameters[name]) for name, value in fitted.items()}

    def call(self, args: dict[str, Any]) -> str:
        """The source of a call of the recipe with these arguments."""
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in args.items())})"

    def program(self, args: dict[str, Any]) -> str:
        """A program that runs the recipe. It holds a copy, so editing the file affects no run."""
        return f"{self.source.rstrip()}\n\n\nanswer({self.call(self.fit(args))})"

    def arguments_in(self, call: str) -> dict[str, Any]:
        """Parse the source of a call of this recipe into its arguments, or raise ValueError."""
        try:
            match ast.parse(call.strip(), mode="eval").body:
                case ast.Call(ast.Name(self.name), args, keywords):
                    named = {str(keyword.arg): constant(keyword.value) for keyword in keywords}
                    function = Function(self.name, self.tool, "write")
                    return self.fit(function.bind(list(map(constant, args)), named))
            raise ValueError(f"It must be {self.name}(...).")
        except (SyntaxError, TypeError, ValueError, InputError) as error:
            raise ValueError(f"The call {call.strip()} cannot be used. {error}") from None


def header(*, old_values: bool = False) -> str:
    """A recipe's first line."""
    return f"# agentgraphs recipe {1 if old_values else VERSION}"


def read_recipe(path: Path) -> Recipe:
    """Read a recipe's file, or raise an InputError that names it."""
    try:
        if path.is_file() and path.stat().st_size > 4 * MAX_CHARACTERS:
            raise ValueError(f"It is longer than {MAX_CHARACTERS:,} characters.")
        return parse_recipe(read_text(path, feeds_tools=True))
    except ValueError as error:
        raise InputError(f"The recipe {path} cannot be used. {error}") from None


def parse_recipe(source: str) -> Recipe:
    """Parse a recipe or raise ValueError. Its code is checked later, when the tools are known."""
    if not (found_header := _HEADER.match(source)):
        raise ValueError(f"Its first line must be: {header()}")
    if (version := found_header[1]) not in map(str, range(1, VERSION + 1)):
        raise ValueError(
            f"It has format version {version}, and this agentgraphs reads versions 1 to {VERSION}. "
            "Upgrade agentgraphs."
        )
    function = function_in(source)
    docstring = ast.get_docstring(function) or ""
    if not (description := " ".join(_EXAMPLE.sub("", docstring).split())):
        raise ValueError(f"{function.name} needs a docstring that says what it does.")
    if function.name == NO_RECIPE:
        raise ValueError(f"A recipe cannot be named {NO_RECIPE}.")
    if not function.returns or ast.unparse(function.returns) == "None":
        raise ValueError(f"{function.name} must return the answer, and say its type: -> str.")
    recipe = Recipe(source, Tool(function.name, description, schema_of(function)))
    found = _EXAMPLE.findall(docstring)
    examples = (Example(task.strip(), recipe.arguments_in(call)) for task, call in found)
    return replace(recipe, examples=tuple(examples))


def function_in(source: str) -> ast.FunctionDef:
    """The recipe's one function. Raises ValueError if the file holds any other code."""
    match [node for node in parse(source).body if not _is_preamble(node)]:
        case [ast.FunctionDef(decorator_list=[]) as function]:
            return function
    raise ValueError(
        "A recipe holds imports and one plain function, and nothing else. "
        "Put helpers and constants inside that function."
    )


def parse(source: str) -> ast.Module:
    """Parse Python, with any failure raised as a ValueError."""
    try:
        return templates.parse(source)
    except SyntaxError as error:
        place = f"Line {error.lineno}: " if error.lineno else ""
        raise ValueError(f"{place}SyntaxError: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError("It is nested too deeply.") from None


def recipe_in(program: str) -> str | None:
    """The name of the recipe that a checked program was made from, if any."""
    body = templates.parse(program).body if _HEADER.match(program) else []
    return next((node.name for node in body if isinstance(node, ast.FunctionDef)), None)


def recipe_call_in(program: str) -> tuple[Recipe, dict[str, Any]] | None:
    """The recipe and the arguments from which `Recipe.program` made a program, if it did."""
    source, _, call = program.rpartition("\n\n\nanswer(")
    try:
        recipe = parse_recipe(source)
        return recipe, recipe.arguments_in(call.removesuffix(")"))
    except ValueError:
        return None


def with_example(recipe: Recipe, example: Example) -> Recipe:
    """The recipe with one more example at the end of its docstring."""
    function = function_in(recipe.source)
    old, lines = function.body[0], recipe.source.encode().split(b"\n")  # Columns count bytes.
    margin = lines[old.lineno - 1][: old.col_offset].decode()
    if margin.strip():
        raise ValueError("Start the docstring on a line of its own.")
    added = f"Task: {' '.join(example.task.split())}\nCall: {recipe.call(example.args)}"
    text = f"{ast.get_docstring(function)}\n\n{added}"
    written = [f"{margin}{_escaped(line)}".rstrip() for line in text.split("\n")]
    docstring = f'{margin}"""' + "\n".join(written).lstrip() + f'\n{margin}"""'
    rest = lines[(old.end_lineno or 0) - 1][old.end_col_offset :]
    lines[old.lineno - 1 : old.end_lineno] = [docstring.encode() + rest]
    return parse_recipe(b"\n".join(lines).decode())


def _escaped(line: str) -> str:
    """Escape a line, so that it can neither end the docstring nor hide text from a reviewer."""
    line = line.replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _is_preamble(node: ast.stmt) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom)


def _whole(value: Any, schema: dict[str, Any]) -> Any:
    """Turn 4.0 into 4 for an integer parameter. JSON Schema accepts both, but `range` does not."""
    schema = schema.get("anyOf", [schema])[0]
    if isinstance(value, list):
        return [_whole(item, schema["items"]) for item in value]
    return int(value) if isinstance(value, float) and schema["type"] == "integer" else value
