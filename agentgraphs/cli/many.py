"""`agentgraphs run --inputs`: one plan, run for each row of a table."""

import argparse
import sys
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.runtime import RunControl

from agentgraphs.cli import FAILED, options, say
from agentgraphs.cli.inputs import read_arguments, read_inputs
from agentgraphs.cli.once import as_json_line
from agentgraphs.cli.outcome import program_errors, shortfalls, writes_made
from agentgraphs.cli.request import NO_TASK, check_request, pattern_for, read_request
from agentgraphs.cli.reuse import Plan, inputs_in, keep_plan, misfits, plan_to_reuse, steps_to_reuse
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.runtime.cancel import CANCELLED
from agentgraphs.core.text import as_text, describe
from agentgraphs.core.tool.changes import read_changes
from agentgraphs.core.usage import Tally, to_tally, to_usage
from agentgraphs.display.wording import counted, one_line, printable, usage_parts
from agentgraphs.errors import InputError, ModelError, PlanError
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
    graph = options.build_graph(pattern, args, options.load_tools(args), checkpointer=saver)
    check_request(requests[0], graph, args)
    options.start_local_models(args)

    used, failures, number = Tally(), 0, 0
    try:
        with closing(_outputs(graph, requests, rows[0], args)) as outputs:
            for row, output in zip(rows, outputs, strict=True):
                troubles = _troubles(graph, output)
                line = (
                    as_json_line({"inputs": row, **output})
                    if args.json
                    else _line(row, output, troubles)
                )
                print(line, file=results, flush=True)
                number += 1
                used.update(to_tally(output["usage"]) if "usage" in output else {})
                if troubles:
                    failures += 1
                    say(f"error: row {number} is not complete: {'; '.join(troubles)}")
                if "error" in output:
                    _tell_of_writes(graph, number)
                saver.delete_thread(str(number))
    finally:
        for unreported in range(number + 1, len(rows) + 1):
            _tell_of_writes(graph, unreported)
    if not args.quiet:
        totals = [counted(len(rows), "row"), f"{failures} failed", *usage_parts(to_usage(used))]
        print(", ".join(totals), file=sys.stderr)
    return FAILED if failures else 0


def _outputs(
    graph: Graph,
    requests: list[dict[str, Any]],
    first_row: dict[str, Any],
    args: argparse.Namespace,
) -> Generator[dict[str, Any], None, None]:
    """Each row's output. With no saved plan or recipe, the first row's plan serves the rest."""
    numbered = dict(enumerate(requests, 1))
    if not (args.plan or args.recipe):
        output = _run_row(graph, 1, numbered.pop(1))
        plan = _plan_for_all(graph.get_name(), requests[0]["task"], first_row, output, args)
        numbered = {number: later | {"saved_plan": plan} for number, later in numbered.items()}
        yield output
    yield from _run_all(graph, numbered, args.jobs)


def _thread(number: int) -> RunnableConfig:
    return {"configurable": {"thread_id": str(number)}}


def _tell_of_writes(graph: Graph, number: int) -> None:
    if made := writes_made(read_changes(graph, _thread(number))):
        say(f"warning: row {number} had already made these writes: {made}")


def _rows_for_plan(args: argparse.Namespace, request: dict[str, Any]) -> list[dict[str, Any]]:
    used = inputs_in(request["task"], request.get("saved_plan"))
    if not (names := [name for name in used if name not in request.get("inputs", {})]):
        raise InputError("Every row would be the same. Name a column in the task, as #input.NAME.")
    return read_inputs(Path(args.inputs), names, args.decimal)


def _plan_for_all(
    pattern: str, task: str, row: dict[str, Any], output: dict[str, Any], args: argparse.Namespace
) -> Plan:
    """The first row's plan, if it fits the others."""
    try:
        plan = plan_to_reuse(pattern, output)
    except PlanError as error:
        outcome = one_line(output.get("error") or output["answer"])
        raise PlanError(f"Only the first row was run, as {error}. It gave: {outcome}") from None
    if args.save_plan:
        keep_plan(pattern, task, output, {}, args.save_plan)
    if found := misfits(task, plan, row, "of the plan"):
        raise PlanError(
            f"{found[0]}, so it fits only the first row, which has been run. "
            "Save it with --save-plan, edit it, and run it with --plan."
        )
    return plan


def _run_row(graph: Graph, number: int, request: dict[str, Any], **options: Any) -> dict[str, Any]:
    output = dict(graph.invoke(request, _thread(number), **options))
    if pauses := output.pop("__interrupt__", None):
        match pauses[0].value:
            case {"question": asked} | {"type": "tool_approval", "description": asked} | asked:
                output["error"] = f"It stopped to ask: {as_text(asked)}"
    return output


def _run_all(
    graph: Graph, requests: dict[int, dict[str, Any]], jobs: int
) -> Iterator[dict[str, Any]]:
    """Outputs in the order of the rows. A model's failure costs only its own row."""
    control = RunControl()

    def run_row(number: int, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return _run_row(graph, number, request, control=control)
        except ModelError as error:
            return {"error": describe(error)}

    with ThreadPoolExecutor(jobs) as pool:
        try:
            yield from pool.map(run_row, requests, requests.values())
        finally:
            control.request_drain(CANCELLED)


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
