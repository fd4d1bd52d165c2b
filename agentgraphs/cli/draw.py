"""`agentgraphs draw`: a pattern's nodes and edges."""

import argparse

from agentgraphs.cli.options import PATTERN_METAVAR
from agentgraphs.patterns import factory
from agentgraphs.specs import Pattern


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pattern", metavar=PATTERN_METAVAR)
    parser.add_argument("--format", choices=["text", "mermaid", "svg"], default="text")
    parser.add_argument("--review", action="store_true", help="with the node that reviews a plan")


def run(args: argparse.Namespace) -> int:
    from agentgraphs.display.diagrams import draw, draw_text

    pattern = Pattern.parse(args.pattern)
    graph = factory(pattern.name)(review_plan=args.review, **pattern.settings)
    if args.format == "mermaid":
        print(graph.get_graph().draw_mermaid())
    else:
        print(draw(graph) if args.format == "svg" else draw_text(graph))
    return 0
