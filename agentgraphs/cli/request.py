"""What `run` is asked to do, checked before anything is spent on it."""

import argparse
import mimetypes
import sys
from pathlib import Path
from typing import Any

from agentgraphs.cli.options import (
    MEDIA_PATTERN,
    PROGRAM_FLAGS,
    STEPS_PATTERN,
    default_pattern,
    names_in,
)
from agentgraphs.cli.reuse import inputs_in
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.trust import ONLY_PROGRAM
from agentgraphs.errors import ConfigError, InputError
from agentgraphs.files import decode
from agentgraphs.plan.files import load_plan
from agentgraphs.plan.references import known_start
from agentgraphs.specs import Pattern, read_value

NO_TASK = 'There is no task. Give one, as in: agentgraphs run "What is 15% of 80?"'


def check_flags(args: argparse.Namespace) -> None:
    for path in map(Path, filter(None, [args.report, args.save_plan])):
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise InputError(f"{path} cannot be written: {cause}.")
    if args.save_files:
        folder = Path(args.save_files).expanduser().absolute()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"Files cannot be saved in {args.save_files}: {nearest} is a file.")
    for path in [*args.file, *args.untrusted_file]:
        if not Path(path).expanduser().is_file():
            raise InputError(f"{path} does not exist, or is not a file.")
    if args.jobs < 1:
        raise ConfigError("--jobs must be at least 1.")
    if args.recipe and (args.plan or not args.recipes):
        raise ConfigError("--recipe needs its folder as --recipes, and cannot go with --plan.")
    if args.recipes and args.inputs and not args.recipe:
        raise ConfigError("With --inputs, name the one of --recipes to run, as --recipe NAME.")
    for flag in ("thread", "review", "approve", "report"):
        if args.inputs and getattr(args, flag):
            raise ConfigError(f"--{flag} is for a single run, so it cannot go with --inputs.")


def read_request(args: argparse.Namespace, *, may_resume: bool = False) -> dict[str, Any]:
    """The graph's input. It has no task if none was given."""
    request = load_plan(args.plan) if args.plan else {}
    if args.recipe:
        request = {"task": f"Run the recipe {args.recipe}.", "recipe": args.recipe}
    if args.task == "-" or (args.task is None and not (request or may_resume or _is_typed())):
        request["task"] = decode(sys.stdin.buffer.read(), "Standard input").strip()
        if not request["task"]:
            raise InputError(NO_TASK)
    elif args.task is not None:
        request["task"] = args.task
    if args.input:
        request["inputs"] = {name: as_input(value) for name, value in args.input}
    if files := [*args.file, *({"path": path, "untrusted": True} for path in args.untrusted_file)]:
        request["files"] = files
    if args.dry_run:
        request["dry_run"] = True
    return request


def as_input(value: Any) -> Any:
    """Text stays as it was typed, since tools convert it, unless it is a JSON list or object."""
    return read_value(value) if isinstance(value, str) and value.startswith(("[", "{")) else value


def pattern_for(request: dict[str, Any], args: argparse.Namespace, last: str | None = None) -> str:
    """The flag's pattern, or else the thread's `last` one. A saved plan must be of its kind."""
    usual = _pattern_for_files(args, last) if args.file else last
    pattern: str = args.pattern or usual or default_pattern(args)
    is_source = isinstance(request.get("saved_plan"), str)
    if args.plan and is_source != _is_program(pattern):
        for_steps = MEDIA_PATTERN if args.file else STEPS_PATTERN
        kind, fitting = ("a program", "program") if is_source else ("steps", for_steps)
        if args.pattern:
            raise ConfigError(
                f"{args.plan} holds {kind}, which the pattern {pattern} cannot run. "
                f"Try --pattern {fitting}."
            )
        pattern = fitting
    if (args.untrusted or args.allow_untrusted) and not _is_program(pattern):
        raise ConfigError(f"The pattern {pattern} takes no --untrusted. {ONLY_PROGRAM}")
    for flag in (flag for flag in PROGRAM_FLAGS if getattr(args, flag)):
        if not _is_program(pattern):
            name = flag.replace("_", "-")
            raise ConfigError(f"The pattern {pattern} takes no --{name}. Try --pattern program.")
    return pattern


def _pattern_for_files(args: argparse.Namespace, last: str | None) -> str:
    """The thread's `last` pattern if it takes files, or else the one that suits these files."""
    if last and Pattern.parse(last).name in ("program", MEDIA_PATTERN):
        return last
    if any(getattr(args, flag) for flag in PROGRAM_FLAGS):
        return "program"
    kinds = {(mimetypes.guess_type(path)[0] or "").partition("/")[0] for path in args.file}
    is_media = kinds <= {"image", "audio", "video"} or "vision" in names_in(args.tools)
    return MEDIA_PATTERN if is_media else "program"


def _is_program(pattern: str) -> bool:
    return Pattern.parse(pattern).name == "program"


def check_request(request: dict[str, Any], graph: Graph, args: argparse.Namespace) -> None:
    """LangGraph would silently drop an input that a pattern does not take."""
    wanted = {
        "saved_plan": args.plan or args.save_plan or args.inputs,
        "inputs": args.input or args.inputs,
    }
    for key, is_wanted in wanted.items():
        if is_wanted and key not in graph.builder.input_schema.__annotations__:
            raise ConfigError(
                f"{graph.name} makes no plan that can be saved or given inputs. "
                "Try --pattern program or rewoo."
            )
    if args.file and "files" not in graph.builder.input_schema.__annotations__:
        raise ConfigError(f"{graph.name} takes no --file. Try --pattern program, or --docs.")
    for name in inputs_in(request["task"], request.get("saved_plan"), optional=False):
        may_be_a_file = args.file and graph.name == MEDIA_PATTERN  # It names files as inputs.
        if not (known_start(name, request.get("inputs", {})) or may_be_a_file):
            raise InputError(f"#input.{name} has no value. Give it with --input {name}=VALUE.")


def _is_typed() -> bool:
    return sys.stdin is None or sys.stdin.isatty()
