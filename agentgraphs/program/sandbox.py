"""Monty, the one place where a model's code runs: a worker process with no files or network."""

import atexit
import functools
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from agentgraphs.errors import ConfigError
from agentgraphs.program.templates import with_own_builtins

if TYPE_CHECKING:
    from pydantic_monty import FunctionSnapshot, Monty, MountDir, SyncSnapshot

MAX_SECONDS = 30.0
"""Of computing, between one call of a tool and the next."""
MAX_MEMORY = 2**30
MAX_PRINTED = 100_000
SLEEP = "time.sleep"
_MAX_WORKERS = 1_024  # A waiting program holds one, so a low cap could deadlock nested programs.
_FOLDER = Path(__file__).parent
_starting = threading.Lock()


@dataclass(frozen=True)
class Call:
    """The program waits for a tool. In a scout, `args` is None if some are not known yet."""

    line: int
    name: str
    args: list[Any] | None
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class End:
    """The code has ended, perhaps by an error. After a `fatal` one its variables are lost."""

    error: str | None = None
    line: int = 0
    """Where in the code that was last started, or 0."""
    fatal: bool = False


_OUT_OF_TIME = End("TimeoutError: time limit exceeded", fatal=True)


@dataclass(frozen=True)
class World:
    """All that a program can see besides its tools. It is fixed, so that a replay agrees."""

    now: datetime
    seed: str
    inputs: dict[str, Any]
    seconds: float = MAX_SECONDS
    printed: int = MAX_PRINTED
    """How many printed characters are kept."""
    zone: str | None = None
    """The IANA name of the local time zone. Without one, the offset of `now` holds all year."""


class Sandbox:
    """One interpreter, whose variables last from one piece of code to the next. It blocks."""

    def __init__(self, world: World, **options: Any) -> None:
        self._world, self._printed, self._size, self._feeds = world, list[str](), 0, 0
        self._lock = threading.Lock()  # A cancelled run closes it from another thread.
        self._waiting: FunctionSnapshot | None = None
        self._deadline = 0.0
        limits = {"max_turn_duration_secs": world.seconds, "max_memory": MAX_MEMORY}
        policy = {"datetime": world.now, "random_start": {"seed": world.seed}, "sleep": "call_host"}
        policy |= {"timezone": world.zone} if world.zone else {}
        options["assert_message_annotations"] = False  # They would alter an assertion's message.
        options |= {"limits": limits | {"max_suspensions": 2**31 - 1}, "os_policy": policy}
        self._session = _workers()[0].checkout(**options).__enter__()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._session.__exit__(None, None, None)

    def start(self, code: str) -> Call | End:
        inputs = None if self._feeds else {"inputs": self._world.inputs}
        self._feeds += 1
        feed = functools.partial(self._session.feed_start, code, inputs=inputs, **self._access())
        return self._until_call(feed)

    def resume(self, value: Any = None, error: tuple[str, str] | None = None) -> Call | End:
        """Give the waiting call its value, or raise an exception there by type and message."""
        assert self._waiting
        reply: Any = (
            {"exc_type": error[0], "message": error[1]} if error else {"return_value": value}
        )
        return self._until_call(functools.partial(self._waiting.resume, reply))

    def refuse(self, error: TypeError) -> Call | End:
        """Raise at a call that cannot be made. The clock runs on, so a loop of those ends."""
        assert self._waiting
        if time.monotonic() > self._deadline:
            return _OUT_OF_TIME
        reply: Any = {"exc_type": "TypeError", "message": str(error)}
        return self._until_call(functools.partial(self._waiting.resume, reply), self._deadline)

    def copy_into(self, other: "Sandbox") -> Call | End:
        """Make a fresh sandbox wait at the same call, with copies of all the variables."""
        waiting = self._waiting
        assert waiting
        return other._until_call(
            lambda: other._session.load_snapshot(waiting.dump(), **other._access())
        )

    def take_printed(self) -> str:
        left_out = self._size - self._world.printed
        notice = f"\n[... {left_out} more characters left out ...]" if left_out > 0 else ""
        text, self._printed, self._size = "".join(self._printed), [], 0
        return text[: self._world.printed] + notice

    def _access(self) -> dict[str, Any]:
        return {"mount": _workers()[1], "print_callback": self._print}

    def _print(self, _: str, text: str) -> None:
        if self._size < self._world.printed:
            self._printed.append(text)
        self._size += len(text)

    def _until_call(self, go: Callable[[], "SyncSnapshot"], deadline: float = 0.0) -> Call | End:
        import pydantic_monty as monty

        # Monty's own clock starts again whenever the code leaves it, even to be refused.
        self._deadline = deadline or time.monotonic() + self._world.seconds
        try:
            with self._lock:
                snapshot = go()
                while not isinstance(snapshot, monty.MontyComplete):
                    if isinstance(snapshot, monty.FunctionSnapshot):
                        self._waiting = snapshot
                        if snapshot.function_name == "_call_":
                            return Call(*snapshot.args)
                        if snapshot.function_name == SLEEP:
                            return Call(0, SLEEP, list(snapshot.args), {})
                    if time.monotonic() > self._deadline:
                        return _OUT_OF_TIME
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


@functools.cache
def prelude(name: str) -> str:
    return with_own_builtins((_FOLDER / "preludes" / f"{name}.py").read_text(encoding="utf-8"))


def _workers() -> tuple["Monty", "MountDir"]:
    with _starting:
        process, pool, library = _start_workers()
    if process != os.getpid():  # Monty's own threads are gone, so it would wait for ever.
        raise ConfigError(
            "Programs cannot run in a process that was forked from one that had run any. "
            'Fork first, or start the process by "spawn" or "forkserver".'
        )
    return pool, library


@functools.cache
def _start_workers() -> tuple[int, "Monty", "MountDir"]:
    from pydantic_monty import Monty, MountDir

    process = os.getpid()
    pool = Monty(min_processes=3, max_processes=_MAX_WORKERS).__enter__()
    atexit.register(lambda: pool.__exit__(None, None, None) if os.getpid() == process else None)
    return (
        process,
        pool,
        MountDir(host_path=_FOLDER / "stdlib", virtual_path="/lib", mode="read-only"),
    )
