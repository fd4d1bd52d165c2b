"""Handing a task to another agent: one of our patterns, or any other runnable."""

from typing import Any

from langchain_core.runnables import Runnable

from agentgraphs.core.model.citations import passages_in
from agentgraphs.core.prompt.conversation import hand_over
from agentgraphs.core.prompt.evidence import show_call
from agentgraphs.core.runtime.compiled import is_pattern
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Change, Outcome, Result
from agentgraphs.core.text import as_text, shorten
from agentgraphs.core.tool.adapters import invoke_foreign
from agentgraphs.core.tool.approval import Rejected, task_id
from agentgraphs.core.tool.artifacts import gathered, stored
from agentgraphs.core.tool.changes import left_undone
from agentgraphs.core.tool.failures import ends_the_run, failure, log_if_unexpected
from agentgraphs.core.tool.messages import ReportedError
from agentgraphs.core.tool.question import is_ask_user
from agentgraphs.core.tool.writes import Write
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import ToolError


class AgentFailed(ReportedError):
    """A pattern that was called as a tool did not do its task."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome["error"])
        self.outcome = outcome


async def delegate(run: Run, agent: Runnable[Any, Any], task: str) -> dict[str, Any]:
    """Give a task to a pattern or any other runnable, and get its output in the shape of ours."""
    # An executor gets the conversation, since it works for the user. A tool gets only its task.
    is_tool = any(tool.runnable is agent for tool in run.tools.values())
    messages = [] if is_tool else hand_over(run.state["messages"], run.turn, task)
    if not is_pattern(agent):
        return as_output(await invoke_foreign(run, agent, task, messages))
    with run.apart() as own:
        given = {"messages": messages} if messages else {"task": task}
        output: dict[str, Any] = await run.driver.invoke(agent, given)
    # If the agent had ended before a crash, none of its nodes ran now, so count its saved usage.
    own.meter.restore(output["usage"])
    if run.retrieved is not None:
        run.retrieved += passages_in([output["results"], output.get("citations")])
    run.custom.changes |= output.pop("_changes", {})
    return output | {"missed_write": _missed_write(run, agent, output)}


def as_output(answer: Any) -> dict[str, Any]:
    """The answer of another library's agent, in the shape of a pattern's output."""
    return {"answer": answer, "stop_reason": "done", "output": None, "steps": [], "results": {}}


def _missed_write(run: Run, agent: Any, output: dict[str, Any]) -> Change | Result | None:
    """An unsuccessful write among the agent's last ones, which no later write put right."""
    return left_undone(run, output.get("changes") or ()) or failed_last_write(agent, output)


def failed_last_write(agent: Any, output: dict[str, Any]) -> Result | None:
    """The result of the agent's last step that writes, if it did not succeed.

    The ledger may lack it, since a write that had bad arguments, or was skipped, is not recorded.
    """
    tools, results = agent.builder.setup.tools, output["results"]
    writing = {name for name, tool in tools.items() if not (tool.read_only or is_ask_user(tool))}
    ended = [
        results[s["id"]] for s in output["steps"] if s["tool"] in writing and s["id"] in results
    ]
    return next(
        (last for last in ended[-1:] if last["status"] != "ok" and "held" not in last), None
    )


async def delegate_as_write(run: Run, agent: Tool, step: str, brief: str) -> Outcome:
    """Hand a step to another library's agent, as one write, since its own calls cannot be seen."""
    args = {"task": step}
    write = Write(run, agent, args)
    if settled := await write.earlier_outcome():
        return settled
    assert agent.runnable
    run = await write.begin(run, agent, args, task_id(), None)
    try:
        answer = (await delegate(run, agent.runnable, brief))["answer"]
        outcome = Outcome(status="ok", value=answer, error=None)
    except GeneratorExit:
        raise
    except BaseException as error:
        log_if_unexpected(agent, error)
        write.note_error(agent, error)
        if ends_the_run(error):
            await write.interrupted(error)
            raise
        outcome = failure(error)
    return await write.end(outcome, [])


async def call_agent(run: Run, agent: Runnable[Any, Any], task: str) -> Outcome:
    """Call a pattern as a tool. Raises `AgentFailed` unless it did the task."""
    outcome = outcome_of_agent(await delegate(run, agent, task))
    if outcome["status"] != "ok":
        raise AgentFailed(outcome)
    return outcome


def outcome_of_agent(output: dict[str, Any], error: Exception | None = None) -> Outcome:
    """An agent's output as the outcome of the step that called it.

    The step fails if one of the agent's last writes did, however cheerful its answer is. Otherwise
    the outer plan would go on as if the change had been made. `error` is any other known failure.
    """
    said, changes = as_text(output["answer"]), output.get("changes") or []
    undone = output.get("missed_write")
    if not error and output["stop_reason"] in ("rejected", "failed"):
        error = (Rejected if output["stop_reason"] == "rejected" else ToolError)(said)
    if not error and undone:
        kind = Rejected if undone["status"] == "rejected" else ToolError
        error = kind(f"A change did not go through: {undone['error']} The agent said: {said}")
    value = output["answer"] if output["output"] is None else output["output"]
    outcome = failure(error) if error else Outcome(status="ok", value=value, error=None)
    if error:
        outcome["error"] = calls_that_stand(output) + (outcome["error"] or "")
    if undone:
        outcome["missed_write"] = True
        outcome["status"] = "unknown" if undone["status"] == "unknown" else outcome["status"]
    if changes:
        outcome["changes"] = [change["id"] for change in changes]
    if notes := [one["overruled"] for one in output["results"].values() if "overruled" in one]:
        outcome["overruled"] = " ".join(notes)
    outcome.update(stored(gathered(output["results"].values())))
    return outcome


def calls_that_stand(output: dict[str, Any]) -> str:
    """A sentence on the writes that a failed agent made, so that a retry does not repeat them."""
    made = [
        f"{shorten(show_call(change['tool'], change['args']), 120)} gave "
        + shorten(change["error"] or as_text(change["value"]), 60)
        for change in output.get("changes") or ()
        if change["status"] in ("ok", "unknown")
    ]
    return f"These calls were made, and still stand: {'; '.join(made)}. " if made else ""
