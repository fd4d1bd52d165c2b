"""`agentgraphs run --inputs`: one plan, run for each row of a table."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs.cli import FAILED, options, say
from agentgraphs.cli.batch import Batch, thread_of
from agentgraphs.cli.inputs import read_arguments, read_inputs
from agentgraphs.cli.once import as_json_line
from agentgraphs.cli.outcome import program_errors, shortfalls, writes_made
from agentgraphs.cli.request import NO_TASK, check_request, pattern_for, read_request
from agentgraphs.cli.reuse import inputs_in, steps_to_reuse
from agentgraphs.cli.reviewing import foreseen_refusal, print_planned, wants_review
from agentgraphs.cli.saving import save_files
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.changes import read_changes
from agentgraphs.core.usage import Tally, to_tally, to_usage
from agentgraphs.display.wording import counted, one_line, printable, usage_parts
from agentgraphs.errors import InputError
from agentgraphs.program.recipes.folder import Recipes
from agentgraphs.specs import Pattern


def run_many(args: argparse.Namespace, results: TextIO) -> int:
    request = read_request(args)
    if "task" not in request:
        raise InputError(NO_TASK)
    fixed = request.get("inputs", {})
    if args.recipe:
        recipe = Recipes(args.recipes).named(args.recipe)
        rows = read_arguments(Path(args.inputs), recipe, fixed, args.decimal)
    else:
        rows = _rows_for_plan(args, request)
    requests = [request | {"inputs": fixed | row} for row in rows]
    pattern = Pattern.parse(pattern_for(request, args))
    # A checkpointer keeps each row's writes. Without one, a question would also pass for an answer.
    saver = InMemorySaver()
    keywords: dict[str, Any] = {"checkpointer": saver}
    asks = wants_review(args, pattern)
    if pattern.name == "program":  # `Batch` applies the rule itself, to all the rows at once.
        keywords["review_changes"] = asks or bool(args.rule)
    graph = options.build_graph(pattern, args, options.load_tools(args, pattern), **keywords)
    batch = Batch(graph, args, always_asks=asks)
    check_request(requests[0], graph, args)
    options.start_local_models(args, graph)

    used, failures, number = Tally(), 0, 0
    planned: dict[int, list[Any]] = {}
    try:
        with closing(batch.outputs(requests, rows[0])) as outputs:
            for row, output in zip(rows, outputs, strict=True):
                troubles = _troubles(graph, output)
                if pattern.name == "program":
                    troubles += save_files(output, request["task"], args, f"Row {number + 1}: ")
                line = (
                    as_json_line({"inputs": row, **output})
                    if args.json
                    else _line(row, output, troubles)
                )
                print(line, file=results, flush=True)
                number += 1
                used.update(to_tally(output["usage"]) if "usage" in output else {})
                if args.dry_run:
                    planned[number] = output.get("changes", [])
                if troubles:
                    failures += 1
                    say(f"error: row {number} is not complete: {'; '.join(troubles)}")
                if "error" in output:
                    _tell_of_writes(graph, number)
                saver.delete_thread(str(number))
    finally:
        for unreported in range(number + 1, len(rows) + 1):
            _tell_of_writes(graph, unreported)
    if not args.json:
        print_planned(planned, results)
    refusals = foreseen_refusal(args, graph, [one for some in planned.values() for one in some])
    for refusal in refusals:
        say(f"error: {refusal}")
    if not args.quiet:
        totals = [counted(len(rows), "row"), f"{failures} failed", *usage_parts(to_usage(used))]
        print(", ".join(totals), file=sys.stderr)
    return FAILED if failures or refusals else 0


def _tell_of_writes(graph: Graph, number: int) -> None:
    if made := writes_made(read_changes(graph, thread_of(number))):
        say(f"warning: row {number} had already made these writes: {made}")


def _rows_for_plan(args: argparse.Namespace, request: dict[str, Any]) -> list[dict[str, Any]]:
    used = inputs_in(request["task"], request.get("saved_plan"))
    if not (names := [name for name in used if name not in request.get("inputs", {})]):
        raise InputError("Every row would be the same. Name a column in the task, as #input.NAME.")
    return read_inputs(Path(args.inputs), names, args.decimal)


def _line(row: dict[str, Any], output: dict[str, Any], troubles: list[str]) -> str:
    given = ", ".join(f"{name}={one_line(as_text(value), 60)}" for name, value in row.items())
    if "error" in output:
        return f"{given}: ERROR: {troubles[0]}"
    answer = " ".join(printable(output["answer"]).split())
    return f"{given}: {answer}" + (f" ({', '.join(troubles)})" if troubles else "")


def _troubles(graph: Graph, output: dict[str, Any]) -> list[str]:
    """Why a row failed. No model repairs a saved plan, so a read that failed counts as well."""
    if "error" in output:
        return [one_line(output["error"], 1000)]
    troubles = program_errors(graph, output)
    if graph.get_name() != "program":
        statuses = {key: result["status"] for key, result in output["results"].items()}
        ids = [step["id"] for step in steps_to_reuse(output) if statuses.get(step["id"]) != "ok"]
        troubles = [f"{key} {statuses.get(key, 'not run')}" for key in ids]
    return list(dict.fromkeys([*troubles, *shortfalls(graph, output)]))
