"""`agentgraphs eval`: compare patterns on a file of questions or tasks."""

from __future__ import annotations

import argparse
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentgraphs.cli import options
from agentgraphs.errors import ConfigError

if TYPE_CHECKING:
    from agentgraphs.evaluation import Question, Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "file", nargs="?", metavar="FILE", help="questions: JSON Lines, JSON, CSV, TSV or xlsx"
    )
    source.add_argument("--report", metavar="RESULTS", help="show a results file; nothing is run")
    parser.add_argument(
        "--pattern",
        action="append",
        metavar=options.PATTERN_METAVAR,
        help="a pattern to compare, or create_agent; repeatable "
        "(default: react, and the default of `agentgraphs run`)",
    )

    add = parser.add_argument_group("questions").add_argument
    add("--question-column", metavar="NAME", help="(default: question, task or input)")
    add("--answer-column", metavar="NAME", help="(default: answer)")
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N")
    add("--limit", type=int, metavar="N", help="then take only N")

    add = parser.add_argument_group("scoring").add_argument
    add(
        "--environment",
        metavar="FILE.py:NAME",
        help="a function that gives each run fresh tools, and a check of what they changed",
    )
    add(
        "--scorer",
        action="append",
        metavar="NAME,...",
        help="contains (default), exact, f1, number, judge, or your own as module:name; "
        "repeatable, and the first is the main one",
    )
    add("--judge-model", metavar="MODEL", help="the model of the scorer judge (default: --model)")

    add = parser.add_argument_group("running").add_argument
    add("--repeats", type=int, default=1, metavar="K", help="run each question K times")
    add(
        "--concurrency",
        type=int,
        metavar="N",
        help="runs at once (default: 4; local model or --environment: 1)",
    )
    add("--fail-tools", type=float, default=0.0, metavar="P", help="chance that a tool call fails")
    add("--seed", type=int, default=0, help="chooses which tool calls fail")

    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="keep results as JSON Lines; the same command carries on")
    add("--plot", type=Path, metavar="FILE", help="draw accuracy by tokens and time: png, svg, pdf")
    add("--export", type=Path, metavar="FILE", help="write every answer to a csv or xlsx file")

    options.add_model_arguments(parser)
    options.add_tool_arguments(parser)
    options.add_budget_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from rich.console import Console

    from agentgraphs.evaluation import read_report
    from agentgraphs.evaluation.exports import check_plot, check_sheet

    # These are checked first, so that a slip does not show only after hours of runs.
    if args.plot:
        check_plot(args.plot)
    if args.export:
        check_sheet(args.export)
    paths = [Path(p).resolve() for p in (args.file, args.report, args.out, args.export) if p]
    if len(set(paths)) < len(paths):
        raise ConfigError("The questions, the results and --export each need a file of their own.")

    if args.environment and (args.scorer or args.answer_column):
        raise ConfigError("With --environment, its check is the only scorer, and needs no answers.")

    chosen = {"skip": args.skip, "limit": args.limit}
    if args.scorer:
        chosen["scorers"] = _load_scorers(args)
    if args.report:
        report = read_report(args.report, patterns=args.pattern, **chosen)
    else:
        report = _evaluate(args, chosen)

    console = Console()
    if not console.is_terminal:
        console.width = 140
    console.print(report)
    if args.plot:
        report.plot(args.plot)
    if args.export:
        report.export(args.export)
    return int(not args.report and all(record["error"] for record in report.records))


def _evaluate(args: argparse.Namespace, chosen: dict[str, Any]) -> Report:
    from agentgraphs.evaluation import evaluate, read_questions
    from agentgraphs.evaluation.cases import read_cases

    questions: Sequence[Question]
    if args.environment:
        questions = read_cases(args.file, args.question_column)
        chosen["environment"] = _load_environment(args.environment)
        args.tools = [*args.tools, "none"]  # No built-in tool is added unasked.
    else:
        questions = read_questions(
            args.file, question_column=args.question_column, answer_column=args.answer_column
        )
    tools = options.load_tools(args)
    usual = [*([] if args.untrusted else ["react"]), options.default_pattern(args)]
    given = {"docs": args.docs, "prompt_files": [args.prompts] if args.prompts else []}
    try:
        return evaluate(
            questions,
            model=args.model,
            tools=tools,
            repeats=args.repeats,
            out=args.out,
            concurrency=args.concurrency,
            fail_tools=args.fail_tools,
            seed=args.seed,
            settings={name: _digest(paths) for name, paths in given.items() if paths},
            patterns=args.pattern or usual,
            **chosen,
            **options.load_options(args),
        )
    except KeyboardInterrupt:
        advice = "The same command carries on." if args.out else "With --out, results are kept."
        raise KeyboardInterrupt(advice) from None


def _load_environment(reference: str) -> Any:
    from agentgraphs.tools.choice import load_object

    if ":" not in reference:
        raise ConfigError(f"--environment names a function, as in {reference}:NAME.")
    return load_object(reference, "--environment")


def _load_scorers(args: argparse.Namespace) -> list[Any]:
    from agentgraphs.evaluation import judge
    from agentgraphs.tools.choice import load_object

    def load(name: str) -> Any:
        if name == "judge":
            return judge(args.judge_model or args.model)
        return load_object(name, "--scorer") if ":" in name else name

    return [load(name) for name in options.names_in(args.scorer)]


def _digest(paths: list[str]) -> str:
    """Documents are known by their content, as they may be edited or moved between two runs."""
    from agentgraphs.tools.formats import READERS

    digests = []
    for root in (Path(path).expanduser() for path in paths):
        for file in root.rglob("*") if root.is_dir() else [root]:
            hidden = any(part.startswith(".") for part in file.relative_to(root).parts)
            if file.suffix.lower() in READERS and file.is_file() and not hidden:
                digests.append(hashlib.sha256(file.read_bytes()).hexdigest())
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()[:12]
