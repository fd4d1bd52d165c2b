"""Asking the planner for the next program."""

import json
import re
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from agentgraphs.core.model.ask import converse
from agentgraphs.core.model.complete import has_tool_calls
from agentgraphs.core.model.messages import write_messages
from agentgraphs.core.model.native_calls import as_record
from agentgraphs.core.model.profiles import is_small, worded
from agentgraphs.core.model.reply import Reply
from agentgraphs.core.prompt.conversation import is_abridged
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.replies import json_schema, read_whole
from agentgraphs.core.prompt.template import Prompt, fill, placeholders
from agentgraphs.core.prompt.unfinished import unmarked
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Update
from agentgraphs.errors import PlanError
from agentgraphs.patterns.program import prompts
from agentgraphs.patterns.program.catalog import Catalog
from agentgraphs.patterns.program.conversation import in_form, opening, this_turn
from agentgraphs.patterns.program.files import listing
from agentgraphs.patterns.program.memory import earlier_variables, functions_defined, programs_of
from agentgraphs.patterns.program.prompts import PLANNER, REPLANNER
from agentgraphs.patterns.program.screen import planners_run, screened_report
from agentgraphs.patterns.program.state import ProgramState, functions_of, inputs_of
from agentgraphs.program import shapes
from agentgraphs.program.check import check_program
from agentgraphs.program.functions import Functions
from agentgraphs.program.reply import find_program, with_last_value_printed
from agentgraphs.program.report import listed


async def write_program(state: ProgramState, run: Run) -> Update:
    """Ask for the next program until it passes the check. A reply in words is the answer."""
    functions, is_native = functions_of(state, run), await _calls_natively(run)
    run, opened = planners_run(state, run), Update()
    files = listing(state, run) if functions.has_files else ""
    # A small model is told of files only if there are some, since it would use them for no reason.
    tells_of_files = bool(files) or (functions.has_files and not await is_small(run, PLANNER.role))
    values = _values(functions, run, is_native=is_native, tells_of_files=tells_of_files)
    values["inputs"] += files
    catalog = Catalog(functions)
    values["tools"] = await run.driver.offload(catalog.listing)

    async def write(room: int) -> list[BaseMessage]:
        messages = await _with_shortlist(await _start(state, run, values, room), catalog, run)
        if not state["rounds"]:
            opened.update(opening(state, run, messages[-1].text.rpartition(run.task)[0]))
        reports = await _reports(state, run, values, room)
        return in_form([*messages, *this_turn(state, run, reports)], is_native=is_native)

    def read(reply: Reply) -> Update:
        text = reply.text if reply.calls else read_whole(reply.text)
        defined = () if reply.calls else functions_defined(state, run)
        source = find_program(text, reply.calls, functions, is_native=is_native, defined=defined)
        if source is None:
            return {"answer": unmarked(text)}
        source = with_last_value_printed(source, functions)
        try:
            checked(source, state, run)
        except PlanError as error:
            lines = [int(line) for line in re.findall(r"(?m)^Line (\d+):", str(error))]
            if signatures := Catalog(functions, run.hidden_tools).corrections(source, lines):
                error.add_note(signatures)
            raise
        ids = [digest(run.turn["id"], source, n, length=9) for n in range(len(reply.calls))]
        fields = as_record(reply.message, ids) if reply.calls else {}
        return {"plan": source, "_reply": {"source": source, "fields": fields}}

    prompt = REPLANNER if state["rounds"] else PLANNER
    return await converse(run, prompt, write, read, runs_code=is_native) | opened


def checked(source: Any, state: ProgramState, run: Run) -> str:
    """Return `source` if it can run after the turn's earlier programs, or else raise PlanError."""
    if not isinstance(source, str):
        raise PlanError(f"The plan of a program is Python source, not a {type(source).__name__}.")
    check_program(programs_of(state, run, source))
    return source


async def _calls_natively(run: Run) -> bool:
    """A small model does better with a code block, and a user's own prompt may ask for one."""
    prefers_blocks = _is_own(run, PLANNER) or _is_own(run, REPLANNER)
    if run.setup.options.get("tool_calling") is None and (
        prefers_blocks or await is_small(run, PLANNER.role)
    ):
        return False
    return await has_tool_calls(run, PLANNER.role)


def _is_own(run: Run, prompt: Prompt[Any]) -> bool:
    """Whether the user has given this prompt their own system text or examples."""
    given = run.setup.prompts[prompt.name]
    return (given.system, given.examples) != (prompt.system, prompt.examples)


async def _start(
    state: ProgramState, run: Run, values: dict[str, Any], room: int
) -> list[BaseMessage]:
    """The prompt up to and with the task. It is the same for every program of a turn."""
    messages = await write_messages(run, PLANNER, values, room)
    if is_abridged(state["messages"], messages):
        # The programs that made some of the variables are no longer shown.
        types = {name: one["type"] for name, one in earlier_variables(state, run).items()}
        note = f"Variables from earlier turns:\n{listed(types)}\n" if types else ""
        values = values | {"inputs": note + values["inputs"]}
        messages = await write_messages(run, PLANNER, values, room)
    if state["rounds"] and _is_own(run, REPLANNER):
        *own, _ = await write_messages(run, REPLANNER, values | {"progress": Evidence([])}, room)
        return [*own, messages[-1]]
    name = REPLANNER.name if state["rounds"] else PLANNER.name
    return [SystemMessage(messages[0].content, id=name), *messages[1:]]


async def _with_shortlist(
    messages: list[BaseMessage], catalog: Catalog, run: Run
) -> list[BaseMessage]:
    """Start the task's message with the likeliest tools, if the prompt lists the tools briefly."""
    prompt, (*earlier, task) = await worded(run, PLANNER), messages
    if "tools" not in placeholders(prompt.system + prompt.user):
        return messages
    shortlist = await run.driver.offload(lambda: catalog.shortlist(run.task, earlier))
    return [*earlier, HumanMessage(shortlist + task.text)] if shortlist else messages


async def _reports(state: ProgramState, run: Run, values: dict[str, Any], room: int) -> list[str]:
    """What the planner is told of each program of this turn."""
    report, count = screened_report(state, run), len(state["rounds"])
    template = (await worded(run, REPLANNER)).user
    share = room >> (count - 1).bit_length() if count else 0  # It changes rarely, for the cache.
    texts = (report.of_round(number).render(share) for number in range(1, count + 1))
    return [fill(template, values | {"task": run.task, "progress": text}) for text in texts]


def _values(
    functions: Functions, run: Run, *, is_native: bool, tells_of_files: bool
) -> dict[str, Any]:
    """The placeholders' values. Only `inputs` differs from one turn to the next."""
    rules = [prompts.ASK_USER] if functions["ask_user"].kind == "question" else []
    rules += [prompts.FILES] if tells_of_files else []
    has_system_text = any(message.type == "system" for message in run.state["messages"])
    rules += (
        [prompts.INSTRUCTED] if has_system_text or run.setup.options.get("instructions") else []
    )
    if schema := run.setup.response_format:
        rules.append(f"- Give answer a value that fits: {json.dumps(json_schema(schema))}\n")
    rules += [prompts.CITING] if run.cites else []
    rules.append(prompts.untrusted_rules(functions, tells_of_files=tells_of_files))
    given = functions.inputs_from(inputs_of(run), run.turn.get("input_types"))
    return {
        "means": prompts.BY_CALL if is_native else prompts.BY_BLOCK,
        "answer_format": "".join(rules),
        "inputs": "".join(_show_input(name, value) for name, value in given.items()),
    }


def _show_input(name: str, value: Any) -> str:
    shown = repr(value)
    detail = f" = {shown}" if len(shown) <= 200 else f": {shapes.of_values([value])}"
    return f"inputs[{name!r}]{detail}  # Use it by this name. The task may call it #input.{name}\n"
