"""The `agentgraphs` command.

Each command is a module with `add_arguments(parser)` and `run(args) -> int`. It imports anything
heavy inside `run`, so that `--help` appears at once.
"""

import argparse
import importlib
import io
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

COMMANDS = {
    "run": "Carry out a task, and watch the steps as they happen.",
    "changes": "List the writes that a thread has made.",
    "undo": "Reverse a thread's writes, with the undo that each tool declares.",
    "learn": "Turn a good run of the pattern program into a recipe.",
    "replay": "Run a stored run again with no tool or model, and compare its writes.",
    "patterns": "List the patterns, or describe one.",
    "draw": "Draw a pattern's graph.",
    "eval": "Compare patterns on your own questions.",
    "check": "Try a model in a few cheap calls, and say what to set.",
}

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # An answer is worth more than its accents.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _load_environment(args.env_file)
        with _showing_warnings(args.debug):
            return int(importlib.import_module(f"{__name__}.{args.command}").run(args))
    except KeyboardInterrupt as error:
        say(f"stopped. {error}")
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception as error:
        if args.debug:
            raise
        from agentgraphs.core.text import describe

        say(f"error: {describe(error)}")
        return FAILED


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"error: {message} (see {self.prog} --help)")
        self.exit(MISUSED)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="agentgraphs", description="Planning patterns for LLM agents.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        importlib.import_module(f"{__name__}.{name}").add_arguments(command)
        other = command.add_argument_group("other")
        other.add_argument("--env-file", metavar="FILE", help="variables to set (default: .env)")
        other.add_argument("--debug", action="store_true", help="show an error's traceback")
    return parser


def _load_environment(path: str | None) -> None:
    """Variables that are already set win over the file's."""
    if path or os.path.isfile(".env"):  # noqa: PTH113
        from dotenv import load_dotenv

        from agentgraphs.files import read_text

        load_dotenv(stream=io.StringIO(read_text(path or ".env")))


@contextmanager
def _showing_warnings(debug: bool) -> Iterator[None]:
    """Show Python's warnings and the library's log, even if a tool has set logging up otherwise."""
    logger, handler = logging.getLogger("agentgraphs"), _LogLines(debug)
    level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), logging.WARNING))
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _LogLines(logging.Handler):
    """Prints each logged warning as one line, or with `--debug` with its traceback."""

    def __init__(self, debug: bool) -> None:
        super().__init__(logging.WARNING)
        self._debug = debug

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        cause = f" ({type(error).__name__}: {error})" if error else ""
        _show_warning(record.getMessage() + cause)
        if error and self._debug:
            traceback.print_exception(error)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


def say(text: str) -> None:
    """Print one line on standard error, with no character that could control the terminal."""
    line = "".join(char if char.isprintable() else " " for char in text)
    print("agentgraphs:", *line.split(), file=sys.stderr)
