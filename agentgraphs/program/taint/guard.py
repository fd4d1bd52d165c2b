"""Keeping untrusted data out of a program's writes, and out of what its planner is shown."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from agentgraphs.core.text import shorten
from agentgraphs.core.toolbox import reaches_open_web
from agentgraphs.core.trust import ANY_FILE, Marks, untrusted_sources
from agentgraphs.program.functions import Function, Request
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import Round, first_kept
from agentgraphs.program.sandbox import MAX_PRINTED, Sandbox
from agentgraphs.program.taint.flows import OTHERS, Flows, trace
from agentgraphs.program.variables import holder_of

_MAX_VARIABLES = 40
_LEFT_OUT = "What was printed under the control of untrusted data is left out."
_UNFOLLOWED = (
    "All of this program's data counts as untrusted, since it is too hard to follow. That comes of "
    "methods in a class, recursion, getattr, pathlib, os, and a method such as append that is "
    "passed on."
)


class TaintGuard:
    """Applies the taint analysis to the last of the `programs`, if a tool or file is untrusted."""

    def __init__(self, rounds: Sequence[Round], programs: Programs) -> None:
        self._rounds, self._programs = rounds[first_kept(rounds) :], programs
        self._trust = programs.functions.trust or {"untrusted": [], "allowed": {}}
        self.is_on = bool(programs.functions.trust)
        lost = rounds[: first_kept(rounds)]
        self._marks = lost[-1].get("marks", {}) if lost else self._trust.get("files", {})

    @cached_property
    def flows(self) -> Flows:
        """The analysis's result. It takes milliseconds, so it is computed only when needed."""
        programs = self._programs
        failed = [False] * programs.first + [bool(one["error"]) for one in self._rounds]
        kept = {holder_of(name): frozenset(one["sources"]) for name, one in programs.kept.items()}
        return trace(programs.sources, failed, programs.functions, kept, self._marks)

    def marks(self) -> Marks:
        """Which files are untrusted, once the program has ended."""
        names = [name for name, tools in self.flows.written.items() if self._untrusted(tools)]
        names += self._marks if ANY_FILE in names else ()
        return self._marks | dict.fromkeys(names, True)

    def opens_untrusted_file(self) -> bool:
        """Whether the programs may have opened a file that was untrusted then."""
        return bool(self._untrusted(self.flows.read))

    def sources_of(self, variable: str) -> list[str]:
        """The tools whose results may have flowed into a variable, once the program has ended."""
        return sorted(self.flows.variables.get(variable, self.flows.everything))

    def is_untrusted(self, variable: str) -> bool:
        """Whether a variable may hold untrusted data, once the program has ended."""
        return self.is_on and bool(self._untrusted(self.sources_of(variable)))

    def tainted_arguments(self, request: Request) -> list[str]:
        """The arguments that may hold untrusted data, and so make this call need approval."""
        tool = self._programs.functions.toolbox.get(request.tool) if self.is_on else None
        if not (tool and tool.runnable) or (tool.read_only and not reaches_open_web(tool)):
            return []
        allowed = self._trust["allowed"].get(tool.name, ())
        sources = self.flows.into(request).items()
        return [name for name, tools in sources if self._untrusted(tools) and name not in allowed]

    def may_need_approval(self, function: Function, line: int) -> bool:
        """Whether a call on this line may need approval, before its arguments are known."""
        tool = function.tool
        names = [*tool.parameters, *([OTHERS] if tool.schema.get("additionalProperties") else [])]
        any_call = Request(function.kind, tool.name, dict.fromkeys(names), line)
        return bool(self.tainted_arguments(any_call))

    def approval_details(self, request: Request) -> dict[str, Any]:
        """What a person who approves a call is told, besides its arguments."""
        about: dict[str, Any] = {"sources": self.flows.into(request)}
        if stopped := self.tainted_arguments(request):
            description = f"The agent asks to call {request.tool}. {self.reason(request)}"
            about |= {"untrusted": stopped, "description": description}
        return about

    def reason(self, request: Request) -> str:
        """A sentence that says which untrusted tools may taint which arguments."""
        stopped, sources = self.tainted_arguments(request), self.flows.into(request)
        tools = self._untrusted(tool for name in stopped for tool in sources[name])
        return f"Untrusted data from {', '.join(tools)} may be in: {', '.join(stopped)}."

    def redaction_code(self) -> str:
        """Code that tells the sandbox's `print` which values are safe to show to the planner."""
        trusted = {
            site.line: {place: not self._untrusted(tools) for place, tools in places.items()}
            for site, places in self.flows.calls.items()
            if site.name == "print"
        }
        return f"_watch_({trusted!r})"

    def redacted_output(self, sandbox: Sandbox) -> str:
        """After the program ends: its redacted prints, and the types of its tainted variables."""
        names = sorted(
            n
            for n, tools in self.flows.variables.items()
            if self._untrusted(tools) and not n.startswith("_kept_")
        )
        look_ups = (
            f"try:\n    _types_[{name!r}] = _kind_({name})\nexcept NameError:\n    pass\n"
            for name in names[:_MAX_VARIABLES]
        )
        found = sandbox.evaluate("[_copy_, _types_]", f"_types_ = {{}}\n{''.join(look_ups)}")
        copy, kinds = found or ([], {})
        # Repeats of a redacted line are shown once, since their count could leak untrusted data.
        runs = groupby(copy)
        printed = "".join(text * (len(list(same)) if whole else 1) for (text, whole), same in runs)
        types = ", ".join(f"{name}: {kind}" for name, kind in kinds.items())
        notes = [_LEFT_OUT] if any(not (text or whole) for text, whole in copy) else []
        notes += [types and f"Variables with untrusted data: {types}"]
        notes += [] if self.flows.is_followed else [_UNFOLLOWED]
        return "\n".join(filter(None, [shorten(printed.strip(), MAX_PRINTED), *notes]))

    def _untrusted(self, tools: Iterable[str]) -> list[str]:
        return sorted(set(tools).intersection(untrusted_sources(self._programs.functions.trust)))
