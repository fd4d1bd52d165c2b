"""`agentgraphs patterns`: list the patterns, or describe one."""

import argparse
import json

from agentgraphs.cli.options import DEFAULT_PATTERN
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.specs import Pattern, settings_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="show its settings and roles")


def run(args: argparse.Namespace) -> int:
    if args.name:
        print(_describe(Pattern.parse(args.name).name))
        return 0
    width = max(map(len, PATTERNS))
    for name, summary in PATTERNS.items():
        print(f"{name:{width}}  {summary}{' (default)' if name == DEFAULT_PATTERN else ''}")
    return 0


def _describe(name: str) -> str:
    import inspect

    create = factory(name)
    blueprint = create().builder.blueprint
    # A setting whose default is a function can be changed only from Python.
    defaults = {key: value for key, value in settings_of(name).items() if not callable(value)}
    facts = {
        "Settings": [
            f"{key}={value if isinstance(value, str) else json.dumps(value)}"
            for key, value in defaults.items()
        ],
        "Roles": sorted({*blueprint.roles, *(prompt.role for prompt in blueprint.prompts)}),
        "Prompts": [prompt.name for prompt in blueprint.prompts],
    }
    lines = [f"{heading}: {', '.join(items) or 'none'}" for heading, items in facts.items()]
    return "\n".join([f"{name}: {inspect.getdoc(create)}", "", *lines])
