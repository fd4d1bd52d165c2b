"""A turn's programs as code for the sandbox, and the one loop that steps such code."""

import ast
import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agentgraphs.core.state import Result
from agentgraphs.core.stored import stored_exception
from agentgraphs.program.analysis import Facts
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.lowering import lower, with_lines
from agentgraphs.program.sandbox import Call, End, Sandbox, prelude
from agentgraphs.program.templates import parse

_MOST_CALLS_TO_UNWIND = 10_000
# Monty's exceptions that a tool may raise. Each comes before any class that it inherits from.
_IN_SANDBOX = (
    *(KeyError, IndexError, LookupError, OverflowError, ZeroDivisionError, ArithmeticError),
    *(FileExistsError, FileNotFoundError, PermissionError, TimeoutError, OSError),
    *(AssertionError, AttributeError, NotImplementedError, TypeError, ValueError),
)


@dataclass(frozen=True)
class Programs:
    """The sources whose variables are kept, in order. The last is the one to run now."""

    sources: Sequence[str]
    functions: Functions

    def lowered(self, index: int) -> ast.Module:
        """A fresh tree. It depends on no later program, so each is replayed as it first ran."""
        trees = [parse(source) for source in self.sources[: index + 1]]
        return lower(trees[-1], Facts(trees, self.functions), self.functions.of_kind("write"))

    def code(self, index: int) -> tuple[str, dict[int, int]]:
        marked = [*self.functions, *(["print"] if self.functions.trust else [])]
        return with_lines(self.lowered(index), marked)

    def prelude(self) -> str:
        names = [
            "tools",
            "lowered",
            "lazy",
            *(["watching"] if self.functions.trust else []),
        ]
        return "\n".join([*map(prelude, names), self.functions.definitions()])


def next_request(sandbox: Sandbox, functions: Functions, event: Call | End) -> Request | End:
    """A call whose arguments do not bind raises in the program, and is never made."""
    while isinstance(event, Call):
        try:
            return functions.request(event)
        except TypeError as error:
            event = sandbox.refuse(error)
    return End() if event.error == "SystemExit" else event


def reply_to(tool: str, result: Result, functions: Functions) -> tuple[Any, tuple[str, str] | None]:
    """What a call gives the program: its value, and the exception to raise in its place, if any."""
    # A program that was stored by release 0.2 looks for errors in a tool's result itself.
    is_data = functions.old_values and "returned" in result.get("raised", ())
    return functions.value_of(tool, result), None if is_data else raised_by(result)


def raised_by(result: Result) -> tuple[str, str] | None:
    """The exception that a call raises in the program: the nearest to the tool's that Monty has."""
    if result["status"] == "ok":
        return None
    if "held" in result:
        return "KeyboardInterrupt", ""  # `except Exception` does not catch it.
    raised = result.get("raised") or stored_exception(result)
    own = getattr(builtins, raised["type"], Exception)
    kind = next((kind for kind in _IN_SANDBOX if issubclass(own, kind)), RuntimeError)
    return kind.__name__, raised["message"]


def unwind(sandbox: Sandbox) -> End:
    """End a program at the call that it waits for, and keep its variables.

    A bare `except` or a `finally` may go on to further calls. None of them is made.
    """
    for _ in range(_MOST_CALLS_TO_UNWIND):
        if isinstance(event := sandbox.resume(None, ("KeyboardInterrupt", "")), End):
            return event
    return End(fatal=True)
