"""Asking the planner for the next program."""

import json
from typing import Any

from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.replies import json_schema, read_whole
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.prompt.unfinished import MARK_ANSWER, unmarked
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Update
from agentgraphs.errors import PlanError
from agentgraphs.patterns.program.prompts import untrusted_rules
from agentgraphs.patterns.program.screen import is_hidden, planners_run, screened_record
from agentgraphs.patterns.program.state import ProgramState, functions_of, inputs_of
from agentgraphs.program import shapes
from agentgraphs.program.check import check_program
from agentgraphs.program.execution import programs_after
from agentgraphs.program.reply import find_program


async def write_program(
    prompt: Prompt[str], state: ProgramState, run: Run, **values: Any
) -> Update:
    """Ask for the next program until it passes the check. A reply in words is the answer."""
    functions = functions_of(state, run)

    def read(reply: str) -> Update:
        source = find_program(read_whole(reply), functions)
        if source is None:
            return {"answer": unmarked(reply) if run.answer_stream else reply}
        return {"plan": checked(source, state, run)}

    seen: dict[str, list[Any]] = {function.tool.name: [] for function in functions.values()}
    results = screened_record(state, run)["results"]
    for step in state["steps"]:
        if (result := results[step["id"]])["status"] == "ok" and not is_hidden(result):
            seen[step["tool"]].append(functions.value_of(step["tool"], result))
    tools = shapes.once_each({f.name: f.describe(seen[f.tool.name]) for f in functions.given})
    schema = run.setup.response_format
    wanted = (
        f"- Give answer a value that fits: {json.dumps(json_schema(schema))}\n" if schema else ""
    )
    wanted += f"- If you reply in words: {MARK_ANSWER}\n" if run.answer_stream else ""
    given = functions.inputs_from(inputs_of(run), run.turn.get("input_types"))
    inputs = "".join(_show_input(name, value) for name, value in given.items())
    if run.cites:
        wanted += "- Print or quote a search result only together with its source.\n"
    wanted += untrusted_rules(functions)
    values |= {"tools": tools or "(none)", "answer_format": wanted, "inputs": inputs}
    return await ask(planners_run(state, run), prompt.giving(read), **values)


def checked(source: Any, state: ProgramState, run: Run) -> str:
    """Return `source` if it can run after the turn's earlier programs, or else raise PlanError."""
    if not isinstance(source, str):
        raise PlanError(f"The plan of a program is Python source, not a {type(source).__name__}.")
    check_program(programs_after(state["rounds"], source, functions_of(state, run)))
    return source


def _show_input(name: str, value: Any) -> str:
    shown = repr(value)
    detail = f" = {shown}" if len(shown) <= 200 else f": {shapes.of_values([value])}"
    return f"inputs[{name!r}]{detail}  # Use it by this name. The task may call it #input.{name}\n"
