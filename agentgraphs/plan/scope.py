"""What a plan may use: tools with their parameters, inputs and earlier steps."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agentgraphs.errors import PlanError
from agentgraphs.plan.error_text import brief, listed

Schema = dict[str, Any]
Signatures = Mapping[str, Schema]
"""Each tool's name, with the JSON Schema of its arguments in parameter order."""


@dataclass(frozen=True)
class Scope:
    """The names that a plan is checked against."""

    tools: Signatures
    inputs: Collection[str] = ()
    """The names allowed in `#input.NAME`."""
    earlier: Collection[str] = ()
    """The ids of steps from earlier rounds."""
    fallback: bool = False
    """Whether a step whose tool is missing goes to `llm`."""
    calculator: str | None = None
    """The tool that declares itself a calculator, which gets a step of bare arithmetic."""
    read_only: Collection[str] = ()
    """The tools that only read. Any other is taken to write."""
    failed: Collection[str] = ()
    """Those of the `earlier` steps that did not work, and that a plan may not depend on."""

    def writes(self, written: str) -> bool:
        """Whether the tool that a name means may change something."""
        tool = self.find_tool(written) or ("llm" if self.fallback else written)
        return tool != "llm" and tool not in self.read_only

    def find_tool(self, written: str) -> str | None:
        """The tool that a name means, whatever its letter case and separators."""
        return written if written in self.tools else self._by_spelling.get(_spelling(written))

    def require_tool(self, written: str) -> str:
        """The tool that a name means, or an error that lists the tools."""
        if tool := self.find_tool(written):
            return tool
        raise PlanError(f"Unknown tool '{brief(written)}'. Use one of: {listed(self.tools)}.")

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return _by_spelling(self.tools)


def parameters(schema: Schema) -> dict[str, Any]:
    """A tool's parameters in order, each with its own schema."""
    return dict(schema.get("properties", {}))


def takes_any_argument(schema: Schema) -> bool:
    """Whether a tool accepts names that its schema does not list."""
    return schema.get("additionalProperties", "properties" not in schema) is not False


def check_arguments(tool: str, args: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The arguments under the tool's own spelling, with none unknown and none missing."""
    names = parameters(schema)
    by_spelling = _by_spelling(names)
    checked: dict[str, Any] = {}
    for written, value in args.items():
        name = written if written in names else by_spelling.get(_spelling(written), written)
        if name not in names and not takes_any_argument(schema):
            raise PlanError(f"Unknown argument '{brief(name)}'. {tool} takes: {listed(names)}.")
        if name in checked:
            raise PlanError(f"The argument '{name}' is given twice.")
        checked[name] = value
    if missing := [name for name in schema.get("required", ()) if name not in checked]:
        raise PlanError(f"Missing required argument of {tool}: {listed(missing)}.")
    return checked


def _by_spelling(names: Collection[str]) -> dict[str, str]:
    """A spelling that two names share means neither."""
    counts = Counter(map(_spelling, names))
    return {_spelling(name): name for name in names if counts[_spelling(name)] == 1}


def _spelling(name: str) -> str:
    return re.sub(r"[ _.-]", "", name).casefold()
