"""Ready evaluators, for the `evaluator` setting of the reflection and search patterns."""

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from agentgraphs.core.prompt.fences import BLOCK
from agentgraphs.core.prompt.replies import Schema, check_schema, reader_for
from agentgraphs.core.text import describe
from agentgraphs.errors import ConfigError
from agentgraphs.patterns.shared.judge import Score

__all__ = ["command_evaluator", "schema_evaluator"]

_OUTPUT_BYTES = 2_000
# The attempt's code can print its environment into the feedback, so that holds no keys.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "SYSTEMROOT", "VIRTUAL_ENV")
_CODE_BLOCK = re.compile(BLOCK, re.MULTILINE)


def schema_evaluator(schema: Schema) -> Callable[[str], Score]:
    """Pass an answer whose JSON fits a Pydantic model, validators included, or a JSON Schema."""
    check_schema(schema, "schema")
    read = reader_for(schema)

    def fits_schema(answer: str) -> Score:
        try:
            read(answer)
        except ValueError as error:
            return Score(0, False, describe(error).removeprefix("ValueError: "))
        return Score(1, True)

    return fits_schema


def command_evaluator(
    command: str | Sequence[str],
    *,
    filename: str = "answer.txt",
    folder: str | os.PathLike[str] | None = None,
    seconds: float = 30,
    env: Mapping[str, str] | None = None,
    extract_code: bool = True,
) -> Callable[[str], Score]:
    """Pass an answer if `command` exits with 0 within `seconds`. Its output is the feedback.

    It runs in a fresh copy of `folder`, with the answer in `filename` and on its standard input.
    With `extract_code`, an answer that has code blocks is cut down to the longest.

    This is no sandbox: code that a model wrote runs with all of your rights.
    """
    words = _words_of(command)
    source = None if folder is None else Path(folder).resolve()
    if source and not source.is_dir():
        raise ConfigError(f"folder must be a folder, and {str(folder)!r} is not.")
    if not Path(filename).name or Path(filename).anchor or ".." in Path(filename).parts:
        raise ConfigError(f"filename must be a path inside the folder, not {filename!r}.")
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise ConfigError(f"seconds must be a number above zero, not {seconds!r}.")

    def passes_command(answer: str) -> Score:
        blocks = [block["code"] for block in _CODE_BLOCK.finditer(answer)] if extract_code else []
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            place = Path(temporary).resolve()
            if source:
                shutil.copytree(source, place, dirs_exist_ok=True)
            file = place / filename
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(max(blocks, key=len, default=answer).encode(errors="replace"))
            status, output = _run(words, place, file, {**inherited, **(env or {})}, seconds)
        output = output.replace(f"{place}{os.sep}", "")
        if status is None:
            return Score(0, False, f"{output}\nTimed out after {seconds:g} seconds.".strip())
        if status:
            return Score(0, False, output or f"The command exited with status {status}.")
        return Score(1, True, output)

    return passes_command


def _words_of(command: str | Sequence[str]) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
    except (TypeError, ValueError) as error:
        raise ConfigError(f"The command {command!r} cannot be read: {error}") from None
    if not words:
        raise ConfigError('The command is empty. Give one such as ["pytest", "-q"].')
    return words


def _run(
    words: list[str], place: Path, file: Path, env: dict[str, str], seconds: float
) -> tuple[int | None, str]:
    """The exit status, or None after a time-out, and the end of the output."""
    try:
        with file.open("rb") as answer:
            process = subprocess.Popen(
                words,
                cwd=place,
                env=env,
                stdin=answer,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
    except OSError as error:
        raise ConfigError(f"Cannot run the command {words[0]!r}: {error.strerror}.") from None
    kill = weakref.finalize(process, _kill_group, process.pid)  # Also runs if Python exits first.
    tail = bytearray()
    reader = threading.Thread(target=_keep_tail, args=(process.stdout, tail), daemon=True)
    reader.start()
    try:
        status = process.wait(seconds)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        kill()
        process.wait()
    reader.join(1)  # A child that left the group may hold the pipe open.
    return status, tail.decode(errors="replace").strip()


def _keep_tail(pipe: BufferedReader, tail: bytearray) -> None:
    """Code that prints without end must not fill the memory."""
    with pipe:
        while chunk := pipe.read1():
            tail[:] = (tail + chunk)[-_OUTPUT_BYTES:]


def _kill_group(pid: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)
