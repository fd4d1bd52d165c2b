"""Tools as a program sees them: functions with Python names, and what kind of call each makes."""

import builtins
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import pydantic_core

from agentgraphs.core.exact import Types, as_old_value, decode, encode
from agentgraphs.core.prompt.replies import check_schema
from agentgraphs.core.text import as_json, as_text, nearest, parse_json, python_names
from agentgraphs.core.tool.arguments import types_in
from agentgraphs.core.tool.messages import TEXT_BLOCKS
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.core.trust import Trust
from agentgraphs.errors import ConfigError
from agentgraphs.program import shapes
from agentgraphs.program.sandbox import SLEEP, PendingCall

Kind = Literal["read", "write", "answer", "question", "sleep"]
"""How a call is scheduled. A read that needs approval is a `write`, so it is not prefetched."""


def _own(name: str, first: str, kind: str | None, **optional: Any) -> Tool:
    properties = {first: {"type": kind} if kind else {}, **optional}
    return Tool(name, "", {"type": "object", "properties": properties, "required": [first]})


TABLES = ("read_table", "write_table")
"""The functions of `preludes/tables.py`. They make no call, so they are not `Functions`."""
LLM = _own("llm", "prompt", "string", schema={"type": "object"}, instructed={"type": "boolean"})
_INSTRUCTED_LLM = _own("llm", "prompt", "string", schema={"type": "object"})
"""The `llm` of programs that an earlier release stored, which always gets the instructions."""
_OWN: dict[Kind, Tool] = {
    "read": LLM,
    "answer": _own("answer", "value", None),
    "question": _own("ask_user", "question", "string"),
    "sleep": _own(SLEEP, "seconds", "number"),
}


@dataclass(frozen=True)
class Request:
    """A call that a program makes, under the real names of the tool and of its parameters."""

    kind: Kind
    tool: str
    args: dict[str, Any]
    line: int = 0
    types: Types = None
    """The types of the `args` that plain JSON cannot hold, such as a Decimal."""

    @property
    def is_known(self) -> bool:
        """False for a call that a lookahead meets before it can work out the arguments."""
        return bool(self.tool)

    @property
    def exact_args(self) -> dict[str, Any]:
        """The arguments with their original types restored."""
        return dict(decode(self.args, self.types))

    @cached_property
    def identity(self) -> str:
        """A key that is equal for calls of the same tool with the same arguments."""
        return json.dumps([self.tool, self.args], sort_keys=True)


@dataclass(frozen=True)
class Function:
    """A tool under the Python name by which a program calls it."""

    name: str
    tool: Tool
    kind: Kind
    old_values: bool = False

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The tool's parameters by their Python names, the required ones first."""
        required = self.tool.schema.get("required", ())
        return python_names(sorted(self.tool.parameters, key=lambda name: name not in required))

    def bind(self, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Match a call's arguments to the tool's parameters, or raise TypeError as Python would."""
        names, schema = self.parameters, self.tool.schema
        takes = f"{self.name}() takes: {', '.join(names) or 'no arguments'}."
        if len(args) > len(names):
            raise TypeError(f"There are too many arguments. {takes}")
        bound = dict(zip(names.values(), args, strict=False))
        # Accept both keywords: the manual says `answer(value)`, and the prompt `answer(text)`.
        if self.tool is _OWN["answer"]:
            names = names | {"text": "value"}
        for written, value in kwargs.items():
            name = names.get(written, written)
            if name not in self.tool.parameters and not schema.get("additionalProperties"):
                hint = nearest(written, names)
                raise TypeError(f"There is no argument {written!r}.{hint} {takes}")
            if name in bound:
                raise TypeError(f"The argument {written!r} is given twice. {takes}")
            bound[name] = value
        if missing := [name for name in schema.get("required", ()) if name not in bound]:
            raise TypeError(f"The argument {missing[0]!r} is missing. {takes}")
        return bound

    def describe(self, explained: Collection[str] = ()) -> str:
        """The function's signature and description, without those of `explained` parameters."""
        tool, parameters, notes = self.tool, [], []
        for name, real in self.parameters.items():
            schema = tool.parameters[real] if isinstance(tool.parameters[real], dict) else {}
            shape = shapes.of_schema(schema, tool.schema).replace("str (binary)", "bytes")
            default = f" = {schema['default']!r}" if "default" in schema else " = ..."
            optional = "" if real in tool.schema.get("required", ()) else default
            parameters.append(f"{name}: {shape}{optional}".replace(": Any", ""))
            notes += (
                [f"{name}: {note}"] if (note := self.note(name)) and name not in explained else []
            )
        result = self.result_type()
        signature = f"{self.name}({', '.join(parameters)})" + (f" -> {result}" if result else "")
        return f"{signature}\n  {' '.join(' '.join([tool.description, *notes]).split())}"

    def note(self, parameter: str) -> str:
        """A parameter's description, on one line."""
        schema = self.tool.parameters[self.parameters[parameter]]
        return (
            " ".join(str(schema.get("description") or "").split())
            if isinstance(schema, dict)
            else ""
        )

    def result_type(self) -> str | None:
        """The type that the tool declares for its result, as a planner is told it."""
        declared = shapes.declared_result(self.tool, exact=not self.old_values)
        # Say that JSON text arrives parsed, or the planner would call `json.loads` on a dict.
        may_be_parsed = declared and "str" in declared.split(" | ") and not self.old_values
        return f"{declared} (parsed if JSON)" if may_be_parsed else declared


class Functions(dict[str, Function]):
    """The functions that one turn's programs can call, by their Python names.

    `reads` names the tools that may be prefetched. If the run cannot pause (`can_ask` is false),
    `ask_user` ends it with the question as the answer. `old_values` is for a stored program that
    expects plain JSON values: a Decimal as text, and JSON text unparsed. `lookups` are the
    functions that search and describe the tools, if those are many.
    """

    def __init__(
        self,
        tools: Toolbox,
        reads: Collection[str],
        *,
        can_ask: bool,
        trust: Trust | None = None,
        old_values: bool = False,
        lookups: Toolbox | None = None,
    ) -> None:
        self.lookups = lookups or {}
        self.trust, self.old_values = trust, old_values
        self.has_files = False
        """Whether programs have a file system."""
        self.rehearses = False
        """Whether programs may be rehearsed, and so must be ready for placeholders."""
        self.must_wait: Callable[[Function, int], bool] | None = None
        """Whether a read on a given line may need approval, and so must not be prefetched."""
        for name, real in python_names(tools, {"answer", "inputs", *vars(builtins)}).items():
            kind: Kind = "read" if real in reads else "write"
            self[name] = Function(name, tools[real], kind, old_values)
        self.given = list(self.values())
        for kind, tool in _OWN.items():
            acts_as: Kind = kind if can_ask or kind != "question" else "answer"
            self.setdefault(tool.name, Function(tool.name, tool, acts_as))
        for name, tool in self.lookups.items():
            self.setdefault(name, Function(name, tool, "read"))
        self.toolbox = {LLM.name: _INSTRUCTED_LLM if old_values else LLM} | self.lookups | tools
        self._names = {function.tool.name: name for name, function in self.items()}

    def listing(self) -> str:
        """The tools for a prompt. A parameter's description that they share is given only once."""
        notes = defaultdict[str, list[str]](list)
        for function in self.given:
            for name in function.parameters:
                notes[name].append(function.note(name))
        shared = {
            n: said[0] for n, said in notes.items() if said[1:] and said[0] and len({*said}) == 1
        }
        entries = shapes.once_each({f.name: f.describe(shared) for f in self.given})
        lines = [f"In all of them, {name}: {note}" for name, note in shared.items()]
        return "\n".join([entries, *lines]) or "(none)"

    def name_of(self, tool: str) -> str:
        """The name by which programs call a tool."""
        return self._names.get(tool, tool)

    def of_kind(self, *kinds: Kind) -> set[str]:
        """The names of the functions of these kinds."""
        return {name for name, function in self.items() if function.kind in kinds}

    def kind_of(self, call: PendingCall) -> Kind:
        """The function's kind, except that a read which may need approval counts as a write."""
        function = self[call.name]
        waits = function.kind == "read" and self.must_wait and self.must_wait(function, call.line)
        return "write" if waits else function.kind

    def definitions(self) -> str:
        """The code that defines these functions in the sandbox."""
        return "\n".join(f"{name} = _tool_({name!r})" for name in self if name != SLEEP)

    def request(self, call: PendingCall) -> Request:
        """Convert a call from the sandbox. Raises TypeError if its arguments do not fit."""
        if call.args is None:
            # The lookahead does not know the arguments yet. If the name is empty too, it has
            # skipped code that may read.
            return Request(self.kind_of(call) if call.name else "read", "", {}, call.line)
        function = self[call.name]
        bound = function.bind(call.args, call.kwargs)
        is_own = function.tool in _OWN.values()
        try:
            if self.old_values:
                args, types = pydantic_core.to_jsonable_python(bound, fallback=_fields), None
            else:
                args, types = encode(_as_data(bound, for_reading=is_own))
            args = as_json(args)
            if function.tool is LLM and args.get("schema") is not None:
                check_schema(args["schema"], "schema")
        except (ValueError, ConfigError) as error:
            raise TypeError(f"{call.name}() cannot take these arguments. {error}") from None
        if not is_own:
            _require_text_where_due(function, args)
        return Request(self.kind_of(call), function.tool.name, args, call.line, types)

    def value_of(self, tool: str, result: Mapping[str, Any]) -> Any:
        """What a call of this tool returns to the program, given the call's stored result."""
        value, types = result["value"], result.get("types")
        if self.old_values:
            return as_old_value(value, types)
        if self.toolbox.get(tool, LLM) is LLM:  # What a model or the user wrote stays text.
            return value
        if types == TEXT_BLOCKS and isinstance(value, list):
            return _from_blocks(value)
        return parse_json(decode(value, types))

    def inputs_from(self, inputs: dict[str, Any], types: Types) -> dict[str, Any]:
        """The program's variable `inputs`, given the turn's stored inputs and their types."""
        if self.old_values:
            return dict(as_json(decode(as_old_value(inputs, types), types)))
        return dict(decode(inputs, types))


def _from_blocks(texts: list[Any]) -> Any:
    """Join a result's text blocks into one value, or list them if each is a JSON record."""
    records = [parse_json(text) for text in texts]
    if all(isinstance(record, list | dict) for record in records):
        return records
    return parse_json("\n".join(map(as_text, texts)))


def _as_data(value: Any, for_reading: bool) -> Any:
    """A value from the sandbox in the classes that `encode` takes. Dates become ISO text."""
    match value:
        case None | str() | int() | float() | Decimal() | bytes():
            return value
        case dict():
            keys = [key if isinstance(key, tuple) else _as_data(key, for_reading) for key in value]
            return dict(zip(keys, _as_data(list(value.values()), for_reading), strict=True))
        case list() | tuple() | set() | frozenset():
            return [_as_data(item, for_reading) for item in value]
        case timedelta() if for_reading:
            # Write a duration for a reader as "424 days", where ISO would give P1Y59D.
            text = str(abs(value)).removesuffix(", 0:00:00")
            return f"-{text}" if value < timedelta() else text
    if getattr(value, "is_dataclass", False):
        return _as_data(value.attributes, for_reading)
    return pydantic_core.to_jsonable_python(value, fallback=_fields)


def _require_text_where_due(function: Function, args: dict[str, Any]) -> None:
    """Refuse a list or dict for a str parameter. It is a mistake, like `row` for `row["id"]`."""
    for name, value in args.items():
        types = types_in(function.tool.parameters.get(name, True))
        if isinstance(value, list | dict) and types - {"null"} == {"string"}:
            kind = type(value).__name__
            raise TypeError(f"{function.name}() takes a str for {name}, not a {kind}.")


def _fields(value: Any) -> Any:
    if not getattr(value, "is_dataclass", False):
        raise ValueError(f"{getattr(value, 'name', 'An object')} is not plain data.")
    return value.attributes
