"""Producing the final answer. Every run ends with one, even if its budget has run out."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage
from pydantic import BaseModel

from agentgraphs.core.model.answer_examples import SOLVED
from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.citations import with_citations
from agentgraphs.core.model.profiles import FULL_ANSWER
from agentgraphs.core.prompt.evidence import Evidence, observation
from agentgraphs.core.prompt.media import with_files
from agentgraphs.core.prompt.replies import read_answer
from agentgraphs.core.prompt.template import Prompt, Small
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Update
from agentgraphs.core.text import as_json, as_text, shorten

SOLVER = Prompt(
    "solver",
    system="Answer the task from the results of the calls that were made. Invent nothing, and "
    "claim no action that they do not show. Reply with 'Answer:' and your answer to the user. "
    f"{FULL_ANSWER} If you must work something out, do so first, after 'Thought:'.",
    user="Results:\n{results}\n\nTask: {task}",
    output=read_answer,
    offers=["plan"],
    answers=True,
    small=Small(
        system="Answer the task from the results. Some may be wrong, missing or beside the point. "
        "Reply with 'Thought:' and what the results show, then 'Answer:' and the answer itself.",
        examples=SOLVED,
    ),
)

FORMATTER = Prompt(
    "formatter",
    role="solver",
    system="Put the answer to the task into the required form. Add nothing to it.",
    user="Task: {task}\n\nAnswer: {answer}",
    needs_media=False,
)


async def answer(
    run: Run, prompt: Prompt[str], /, *, is_last: bool = True, **values: Any
) -> Update:
    """Ask for the final answer, in the caller's `response_format` if there is one.

    A chat streams the answer. Pass `is_last=False` if a later call may replace it.
    """
    schema = run.setup.response_format
    if schema is None:
        prompt = replace(prompt, answers=True) if is_last else prompt
        return {"answer": await ask(run, prompt, final=True, **values)}
    return as_output(await ask(run, prompt.giving(schema), final=True, **values))


def as_output(output: Any) -> Update:
    """The update that makes a value of `response_format` the run's `output` and `answer`."""
    output = as_json(
        output.model_dump(mode="json", by_alias=True) if isinstance(output, BaseModel) else output
    )
    return {"answer": as_text(output), "output": output}


async def answer_from_results(state: State, run: Run) -> Update:
    """The default solver node, which asks a model to answer from the steps' results."""
    results = Evidence.of(state["steps"], state["results"], run.tools)
    return await answer(run, SOLVER, results=results, plan=state["plan"])


async def best_answer(state: State, run: Run) -> Update:
    """Answer after an early stop, with the reserved model call, or else by listing results."""
    with suppress(BudgetExceeded):
        return await answer_from_results(state, run)
    found = [
        observation(result) for result in state["results"].values() if result["status"] == "ok"
    ]
    so_far = f" Found so far: {shorten(' | '.join(found), 2000)}" if found else ""
    return {"answer": f"The budget ran out before there was an answer.{so_far}"}


async def conclude(run: Run, update: Update, state: Mapping[str, Any]) -> Update:
    """Complete the answer's update with its `output`, citations, message and `stop_reason`.

    Any `response_metadata` or `attachments` in the update are moved to the answer's message.
    """
    stop_reason = update.get("stop_reason") or state["stop_reason"]
    wants_output = run.setup.options.get("response_format") is not None
    is_answer = stop_reason != "rejected" and not (
        state.get("_question") or run.given.get("dry_run")
    )
    if wants_output and "output" not in update and is_answer:
        with suppress(BudgetExceeded):
            formatted = await answer(run, FORMATTER, answer=update["answer"])
            update = update | {"output": formatted["output"]}
    if run.cites and "citations" not in update:
        update = with_citations(update, state)
    metadata = update.pop("response_metadata", {})
    content = with_files(update["answer"], update.pop("attachments", ()))
    return update | {
        "messages": [AIMessage(content, response_metadata=metadata)],
        "stop_reason": stop_reason or ("budget" if run.meter.exhausted else "done"),
    }
