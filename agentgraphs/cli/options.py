"""The flags that commands share, and the loaders that turn them into a graph."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agentgraphs.errors import ConfigError
from agentgraphs.patterns import factory
from agentgraphs.specs import Pattern

if TYPE_CHECKING:
    from agentgraphs.core.graph.blueprint import Graph
    from agentgraphs.core.runtime.budget import Budget

DEFAULT_PATTERN = "program"
STEPS_PATTERN = "rewoo"
"""Runs a plan file that holds steps, and is the default for a small model."""
MEDIA_PATTERN = "hugginggpt"
"""Takes files as `program` does, and is the default for pictures, sound and video."""
DEFAULT_DATABASE = ".agentgraphs/threads.sqlite"
PATTERN_METAVAR = "NAME[:KEY=VALUE,...]"
PROGRAM_FLAGS = (
    "untrusted",
    "allow_untrusted",
    "untrusted_file",
    "save_files",
    "recipes",
    "dry_run",
    "rule",
)
"""No pattern but `program` takes these."""

_LIMITS = {
    "model_calls": (int, "calls of a model"),
    "tool_calls": (int, "calls of tools"),
    "steps": (int, "steps"),
    "tokens": (int, "tokens read and written"),
    "cost_usd": (float, "US dollars spent on models"),
    "seconds": (float, "seconds for the task"),
    "step_seconds": (float, "seconds for one tool call"),
}


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("models")
    group.add_argument(
        "--model",
        help="such as openai:gpt-5.4-mini, local, local:smollm3 or local:FILE.gguf "
        "(default: $AGENTGRAPHS_MODEL, else OpenAI if its key is set, else local)",
    )
    group.add_argument(
        "--role",
        action="append",
        default=[],
        type=name_and_value,
        metavar="ROLE=MODEL",
        help="another model for one role, such as planner; repeatable",
    )
    group.add_argument(
        "--profile",
        choices=["small", "large"],
        help="the prompts' wording (default: small for a local model or a tiny context)",
    )
    group.add_argument(
        "--evidence-chars",
        type=int,
        metavar="N",
        help="room for results in a prompt (default: follows the model's context)",
    )
    group.add_argument("--instructions", metavar="TEXT", help="text to add to every prompt")
    group.add_argument("--prompts", metavar="FOLDER", help="replace prompts with NAME.md files")


def add_tool_arguments(parser: argparse.ArgumentParser, *, for_a_run: bool = True) -> None:
    group = parser.add_argument_group(
        "tools",
        "The calculator, and the web and Wikipedia unless you give --docs, --tools or --mcp. "
        "Each repeats.",
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument("--docs", metavar="PATH", help="search this file or folder", **repeated)
    group.add_argument(
        "--tools",
        metavar="NAME,...",
        help="your own, as module:name or FILE.py:name; or just these built-in ones: "
        "calculator, web_search, wikipedia, vision, none",
        **repeated,
    )
    group.add_argument("--mcp", metavar="FILE", help="an mcpServers JSON file", **repeated)
    if not for_a_run:
        return
    group.add_argument(
        "--read-only",
        metavar="TOOL,...",
        help="tools that change nothing, and so may run at once; the others count as writes",
        **repeated,
    )
    group.add_argument(
        "--untrusted",
        metavar="TOOL,...",
        help="tools whose results strangers can write: the planner never sees those, and a write "
        "that takes them needs approval; it picks --pattern program",
        **repeated,
    )
    group.add_argument(
        "--allow-untrusted",
        metavar="TOOL.ARGUMENT,...",
        help="arguments that may take such results with no approval",
        **repeated,
    )


def add_budget_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("budget", "At a limit, the run gives its best answer so far.")
    for name, (kind, meaning) in _LIMITS.items():
        group.add_argument(f"--max-{name.replace('_', '-')}", type=kind, metavar="N", help=meaning)


def add_database_argument(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--db", default=DEFAULT_DATABASE, metavar="FILE", help="for threads (default: %(default)s)"
    )


def name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def names_in(flags: Sequence[str]) -> list[str]:
    """The names of a flag that repeats, and takes commas."""
    return [name.strip() for given in flags for name in given.split(",")]


def default_pattern(args: argparse.Namespace) -> str:
    """`program`, unless a small model must plan: its programs make up answers, and call no tool."""
    from agentgraphs.models.choice import is_local

    if any(getattr(args, flag, None) for flag in PROGRAM_FLAGS):
        return DEFAULT_PATTERN
    is_small = args.profile == "small"
    if not args.profile:
        with suppress(ConfigError):  # If there is no model, its first call will say so.
            is_small = is_local(dict(args.role).get("planner", args.model))
    return STEPS_PATTERN if is_small else DEFAULT_PATTERN


def load_read_only(args: argparse.Namespace) -> list[str] | None:
    return sorted(set(names_in(args.read_only))) or None


def load_trust(args: argparse.Namespace) -> dict[str, Any]:
    """Only the keywords that were given, since other patterns refuse them."""
    from agentgraphs.core.trust import arguments_by_tool

    keywords = {
        "untrusted": sorted(set(names_in(args.untrusted))),
        "allow_untrusted": arguments_by_tool(names_in(args.allow_untrusted), "--allow-untrusted"),
    }
    return {keyword: value for keyword, value in keywords.items() if value}


def load_budget(args: argparse.Namespace) -> Budget:
    from agentgraphs.core.runtime.budget import Budget

    return Budget(**{name: getattr(args, f"max_{name}") for name in _LIMITS})


def load_tools(args: argparse.Namespace, pattern: Pattern | None = None) -> list[Any]:
    from agentgraphs.tools.choice import choose_tools
    from agentgraphs.tools.mcp import mcp_tools

    served = [tool for path in args.mcp for tool in mcp_tools(path)]
    names = names_in(args.tools)
    if pattern and pattern.name == MEDIA_PATTERN and args.file and not (args.docs or args.mcp):
        names = names or ["vision"]
    return choose_tools(names, args.docs, served)


def load_options(args: argparse.Namespace) -> dict[str, Any]:
    """The factory keywords that the shared flags stand for."""
    return {
        "models": dict(args.role),
        "profile": args.profile,
        "evidence_chars": args.evidence_chars,
        "instructions": args.instructions,
        "prompts": args.prompts,
        "budget": load_budget(args),
        "read_only": load_read_only(args),
        **load_trust(args),
    }


def start_local_models(args: argparse.Namespace, graph: Graph) -> None:
    """A first start shows progress bars, which a live view would garble and a run would time."""
    from agentgraphs.models.choice import is_local, resolve_model

    if graph.get_name() == "program" and (args.recipe or args.plan):
        return  # It may need no model, and so none is downloaded for it.
    for spec in [args.model, *dict(args.role).values()]:
        with suppress(ConfigError):  # If this model is needed, its first call will say so.
            if is_local(spec):
                resolve_model(spec)


def build_graph(
    pattern: Pattern, args: argparse.Namespace, tools: Sequence[Any], **options: Any
) -> Graph:
    if twice := pattern.settings.keys() & load_trust(args):  # One would silently be dropped.
        raise ConfigError(f"{min(twice)} is given both as a flag and in --pattern. Give it once.")
    keywords = load_options(args) | pattern.settings | options
    if pattern.name == MEDIA_PATTERN and getattr(args, "file", None):
        keywords["read_from"] = args.file
    if getattr(args, "recipes", None):
        keywords["recipes"] = args.recipes
    graph: Graph = factory(pattern.name)(args.model, tools, **keywords)
    return graph
