"""The one loop that steps a program from call to call.

A session makes no call itself. Its host gives it each result: the graph, the lookahead, or the
replay of a recipe. Where the host has none yet, the session waits until it is asked again.
"""

import builtins
import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from agentgraphs.core.state import Outcome
from agentgraphs.core.stored import stored_exception
from agentgraphs.program.functions import Request
from agentgraphs.program.placeholders import COMPUTED, needed_by
from agentgraphs.program.programs import Programs
from agentgraphs.program.sandbox import End, Event, PendingCall, Raised, Sandbox, World
from agentgraphs.program.variables import loading_code, text_of

Host = Callable[[Request], Outcome | None]
"""Gives the outcome of a call, or None to leave the program waiting at that call."""

_MOST_CALLS_TO_UNWIND = 10_000
_STOP = "KeyboardInterrupt", ""  # `except Exception` does not catch it.
# The exception types that Monty has and a tool may raise. Subclasses come before their bases.
_IN_SANDBOX = (
    *(KeyError, IndexError, LookupError, OverflowError, ZeroDivisionError, ArithmeticError),
    *(FileExistsError, FileNotFoundError, PermissionError, TimeoutError, OSError),
    *(AssertionError, AttributeError, NotImplementedError, TypeError, ValueError),
)


class Session(AbstractContextManager["Session"]):
    """Programs that run one after another and share their variables. Its methods block."""

    def __init__(self, programs: Programs, world: World) -> None:
        self.sandbox = Sandbox(world)
        self.waiting: Request | None = None
        """The call that the program is stopped at."""
        self.answer: Request | None = None
        """The program's call of `answer`, if it has reached one."""
        self.end: End | None = None
        """How the program ended, if not by `answer`. Its `line` is in the model's source, or 0."""
        self.was_held = False
        """Whether the program was stopped before a held write."""
        self.has_placeholders = False
        """Whether the program has been given a placeholder for a write that was not made."""
        self.missed: dict[str, Any] = {}
        """The keys that the program's calls of `.get` had not found, as of its latest call."""
        self.programs, self._functions = programs, programs.functions
        self._lines: dict[int, int] = {}

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the sandbox."""
        self.sandbox.close()

    def copy(self, seconds: float | None = None) -> "Session":
        """An independent copy, at the same call. `seconds` is a new time limit between calls."""
        other = copy.copy(self)
        other.sandbox = self.sandbox.copy(seconds)
        return other

    def start(self, index: int = 0, set_up: str = "") -> None:
        """Run `set_up`, then this program up to its first call. Earlier ones must have run."""
        code, self._lines = self.programs.code(index)
        self.stop()
        if index == 0:
            self.sandbox.start(self.programs.prelude())
            if kept := self.programs.kept:
                texts = {name: text_of(one) for name, one in kept.items()}
                self.sandbox.start(loading_code(kept), _stored_=texts)
        if set_up or index:
            self.sandbox.start(f"_missed_.clear()\n{set_up}")
        self.sandbox.take_printed()
        self.was_held, self.missed = False, {}
        self._come_to(self.sandbox.start(code))

    def advance(self, host: Host) -> None:
        """Go on until the program ends, or comes to a call that the host has no outcome for."""
        while (request := self.waiting) and (outcome := host(request)):
            self.give(outcome)

    def give(self, outcome: Outcome | None) -> None:
        """Give the waiting call its outcome, and run to the next. None means not known yet."""
        request, functions = self.waiting, self._functions
        assert request
        if outcome is None:
            self._come_to(self.sandbox.resume(...))
        elif "placeholder" in outcome:
            self.has_placeholders = True
            self._come_to(self.sandbox.resume(self.programs.placeholder(outcome["placeholder"])))
        elif "held" in outcome:
            self.stop(outcome["error"])
            self.was_held = True
        else:
            # Return a tool's error result, and do not raise it, to a program that release 0.2
            # stored. Such a program checks the result itself.
            is_data = functions.old_values and "returned" in outcome.get("raised", ())
            value = functions.value_of(request.tool, outcome)
            self._come_to(self.sandbox.resume(value, None if is_data else raised_by(outcome)))

    def stop(self, reason: str | None = None) -> None:
        """End the program at the call or the `answer` that it waits at, and keep its variables.

        A bare `except` or a `finally` may go on to further calls. None of them is made.
        """
        if request := self.waiting or self.answer:
            events = (self.sandbox.resume(None, _STOP) for _ in range(_MOST_CALLS_TO_UNWIND))
            last = next((event for event in events if isinstance(event, End)), End(fatal=True))
            self.waiting = self.answer = None
            self.end = End(reason, request.line, last.fatal)

    def _come_to(self, event: Event) -> None:
        self.waiting = self.answer = self.end = None
        while isinstance(event, PendingCall):
            self.missed = event.missed or self.missed
            try:
                request = self._functions.request(event)
            except TypeError as error:  # The arguments do not fit, so the call is never made.
                event = self.sandbox.refuse(error)
                continue
            if self.has_placeholders and request.kind == "read" and needed_by(request.args):
                event = self.sandbox.resume(self.programs.placeholder(COMPUTED))
                continue
            if request.kind == "answer":
                self.answer = request
            else:
                self.waiting = request
            return
        error_text = None if event.error == "SystemExit" else event.error
        line = self._lines.get(event.line, 0) if error_text else 0
        self.end = End(error_text, line, event.fatal)


def raised_by(outcome: Outcome) -> Raised | None:
    """The exception that a call raises in the program: the nearest to the tool's that Monty has."""
    if outcome["status"] == "ok":
        return None
    if "held" in outcome:
        return _STOP
    raised = outcome.get("raised") or stored_exception(outcome)
    own = getattr(builtins, raised["type"], Exception)
    kind = next((kind for kind in _IN_SANDBOX if issubclass(own, kind)), RuntimeError)
    return kind.__name__, raised["message"]
