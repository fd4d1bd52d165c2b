"""Monty, the one place where a model's code runs: a process that reaches no real file or host."""

import functools
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from agentgraphs.core.files import content_of
from agentgraphs.program.templates import with_own_builtins
from agentgraphs.program.workers import Interpreter

if TYPE_CHECKING:
    from pydantic_monty import FunctionSnapshot, MontySession, SyncSnapshot

    from agentgraphs.program.disk import Disk

MAX_SECONDS = 30.0
"""How long a program may compute between one tool call and the next."""
MAX_MEMORY = 2**30
MAX_PRINTED = 100_000
SLEEP = "time.sleep"
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class PendingCall:
    """A call at which the code is suspended. In a lookahead, `args` is None if any is unknown."""

    line: int
    name: str
    args: list[Any] | None
    kwargs: dict[str, Any]
    missed: dict[str, Any] = field(default_factory=dict)
    """The keys that the program's calls of `.get` have not found so far. See `surprises.py`."""


@dataclass(frozen=True)
class End:
    """The code has ended, perhaps by an error. After a `fatal` one its variables are lost."""

    error: str | None = None
    line: int = 0
    """The error's line in the code that was last started, or 0."""
    fatal: bool = False


Event = PendingCall | End
"""Why running code has handed control back to the host."""
Raised = tuple[str, str]
"""An exception to raise in the sandbox: the name of its type, and its message."""
_OUT_OF_TIME = End("TimeoutError: time limit exceeded", fatal=True)


@dataclass(frozen=True)
class World:
    """A program's clock, random seed, inputs and limits. They are fixed, so replay is exact."""

    now: datetime
    seed: str
    inputs: dict[str, Any]
    seconds: float = MAX_SECONDS
    printed: int = MAX_PRINTED
    """How many printed characters are kept."""
    zone: str | None = None
    """The IANA name of the local time zone. Without one, the offset of `now` holds all year."""
    files: Mapping[str, Mapping[str, Any]] | None = None
    """The files to start with, by name. None if the program has no file system."""
    is_guess: bool = False
    """Whether this is a lookahead, which writes no table and takes a large one as unknown."""


EMPTY_WORLD = World(datetime(2000, 1, 1, tzinfo=UTC), "", {})


class _Printed:
    """Collects printed text. Monty keeps this alive, so a reference to the sandbox would leak."""

    def __init__(self, limit: int) -> None:
        self._limit, self.texts, self.size = limit, list[str](), 0

    def add(self, _stream: str, text: str) -> None:
        if self.size < self._limit:
            self.texts.append(text)
        self.size += len(text)

    def take(self) -> str:
        left_out = self.size - self._limit
        notice = f"\n[... {left_out} more characters left out ...]" if left_out > 0 else ""
        text, self.texts, self.size = "".join(self.texts), [], 0
        return text[: self._limit] + notice


class Sandbox(AbstractContextManager["Sandbox"]):
    """One interpreter, whose variables last from one piece of code to the next. Methods block."""

    def __init__(self, world: World, **options: Any) -> None:
        self.world, self._printed, self._feeds = world, _Printed(world.printed), 0
        self._deadline = 0.0
        self.disk: Disk | None = None
        """The program's files. None until it first reaches for one."""
        limits = {"max_turn_duration_secs": world.seconds, "max_memory": MAX_MEMORY}
        policy = {"datetime": world.now, "random_start": {"seed": world.seed}, "sleep": "call_host"}
        policy |= {"timezone": world.zone} if world.zone else {}
        # Turn off Monty's annotations, which would alter the message of a failed `assert`.
        options["assert_message_annotations"] = False
        options |= {"limits": limits | {"max_suspensions": 2**31 - 1}, "os_policy": policy}
        self._interpreter = Interpreter(options, self._printed.add)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the worker process, and drop all variables."""
        self._interpreter.close()

    def start(self, code: str, **names: Any) -> Event:
        """Run code, with values for any `names`, until it calls a tool or ends."""
        inputs = names if self._feeds else names | {"inputs": self.world.inputs}
        self._feeds += 1
        access = self._interpreter.access
        return self._until_call(lambda session: session.feed_start(code, inputs=inputs, **access))

    def evaluate(self, expression: str, set_up: str = "") -> Any:
        """The value of our own expression, or None if the sandbox fails. No code may be waiting."""
        call = self.start(f"{set_up}\n_call_(0, '', [{expression}], {{}})")
        if not (isinstance(call, PendingCall) and call.args):
            return None
        self.resume()
        return call.args[0]

    def resume(self, value: Any = None, error: Raised | None = None) -> Event:
        """Give the waiting call its value, or raise an exception there by type and message."""
        return self._until_call(lambda _: self._reply(value, error))

    def refuse(self, error: TypeError) -> Event:
        """Raise `error` at the waiting call. The time limit is not reset, so a retry loop ends."""
        if time.monotonic() > self._deadline:
            return _OUT_OF_TIME
        raised = "TypeError", str(error)
        return self._until_call(lambda _: self._reply(None, raised), self._deadline)

    def copy(self, seconds: float | None = None) -> "Sandbox":
        """A sandbox with the same variables, at the same call. `seconds` is a new time limit."""
        other = Sandbox(replace(self.world, seconds=seconds or self.world.seconds))
        other._feeds, other.disk = self._feeds, self.disk and self.disk.copy()
        other._printed.texts, other._printed.size = self._printed.texts.copy(), self._printed.size
        self._interpreter.copy_into(other._interpreter)
        return other

    def take_printed(self) -> str:
        """The text that has been printed since this was last called."""
        return self._printed.take()

    def _reply(self, value: Any, error: Raised | None) -> "SyncSnapshot":
        assert self._interpreter.waiting
        reply = {"exc_type": error[0], "message": error[1]} if error else {"return_value": value}
        return self._interpreter.waiting.resume(cast(Any, reply))

    def _use_disk(self, call: "FunctionSnapshot") -> "SyncSnapshot":
        from agentgraphs.program.disk import Disk

        reply: dict[str, Any] = {}
        try:
            if self.world.files is None:
                raise PermissionError("There are no files here.")
            if not self.disk:
                self.disk = Disk({name: content_of(f) for name, f in self.world.files.items()})
            is_skipped = self.world.is_guess and self.disk.is_costly(call.function_name, call.args)
            answer = functools.partial(self.disk.answer, call.function_name, call.args, call.kwargs)
            reply["return_value"] = ... if is_skipped else answer()
        except (OSError, ValueError, TypeError, NotImplementedError) as error:
            reply["exception"] = error
        return call.resume(cast(Any, reply))

    def _until_call(self, go: "Callable[[MontySession], SyncSnapshot]", until: float = 0) -> Event:
        import pydantic_monty as monty

        interpreter = self._interpreter
        try:
            with interpreter.awake() as session:
                # We keep our own deadline, since Monty resets its own even at a refused call.
                self._deadline = until or time.monotonic() + self.world.seconds
                try:
                    snapshot = go(session)
                finally:
                    interpreter.waiting = None
                while not isinstance(snapshot, monty.MontyComplete):
                    match snapshot:  # Monty answers any other call itself, such as an import.
                        case monty.FunctionSnapshot(function_name="_call_"):
                            interpreter.waiting = snapshot
                            return PendingCall(*snapshot.args)
                        case monty.FunctionSnapshot(function_name=name) if name == SLEEP:
                            interpreter.waiting = snapshot
                            return PendingCall(0, SLEEP, list(snapshot.args), {})
                    if time.monotonic() > self._deadline:
                        return _OUT_OF_TIME
                    match snapshot:
                        case monty.FunctionSnapshot(function_name=name) if _is_about_files(name):
                            snapshot = self._use_disk(snapshot)
                        case _:
                            snapshot = snapshot.resume_auto()
            return End()
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            latest = f"<python-input-{self._feeds - 1}>"
            lines = [frame.line for frame in error.traceback() if frame.filename == latest]
            text = error.display("type-msg")
            is_limit = text.startswith(("TimeoutError: turn time limit", "MemoryError"))
            return End(text, lines[-1] if lines else 0, fatal=is_limit)
        except monty.MontyError as error:
            return End(str(error), fatal=True)


def _is_about_files(function: str) -> bool:
    return function in ("open", "_table_") or function.startswith("Path.")


@functools.cache
def prelude(name: str) -> str:
    """The source of a file in `preludes/`, ready to run in the sandbox."""
    return with_own_builtins((_FOLDER / "preludes" / f"{name}.py").read_text(encoding="utf-8"))
