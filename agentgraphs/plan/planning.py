"""Making a plan, and having a person review it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from langgraph.types import Overwrite

from agentgraphs.core.model.ask import ask
from agentgraphs.core.model.messages import input_lines
from agentgraphs.core.prompt.evidence import list_tools
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import State, Step, Update, pending
from agentgraphs.core.text import as_json
from agentgraphs.core.tool.approval import ask_review, plan_rejected
from agentgraphs.core.toolbox import calculator_in, reads_in, with_llm
from agentgraphs.errors import InputError
from agentgraphs.plan.parse import read_plan
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.validate import check_plan
from agentgraphs.plan.write import write_plan

Style = Literal["rewoo", "calls"]


def scope_of(state: State, run: Run, *, fallback: bool = False) -> Scope:
    """What a plan may use now: the tools, this turn's inputs and the steps that have ended."""
    inputs = run.given.get("inputs", {})
    if not isinstance(inputs, dict):
        raise InputError(f"inputs must be a dict of names and values, not {type(inputs).__name__}.")
    toolbox = with_llm(run.tools)
    tools = {name: tool.schema for name, tool in toolbox.items()}
    earlier, calculator = state["results"].keys(), calculator_in(run.tools)
    return Scope(tools, inputs.keys(), earlier, fallback, calculator, reads_in(toolbox))


def can_stream(state: State) -> bool:
    """Whether the next plan may start before it is whole: not if it is reviewed or was saved."""
    turn = state["_turn"]
    return not turn["review_plan"] and ("saved_plan" not in turn["given"] or bool(state["steps"]))


def saved_steps(run: Run, scope: Scope) -> list[Step] | None:
    """The caller's `saved_plan`, checked, if it is this turn's first plan."""
    is_due = "saved_plan" in run.given and not scope.earlier
    return check_plan(run.given["saved_plan"], scope) if is_due else None


async def make_plan(
    state: State,
    run: Run,
    prompt: Prompt[Any],
    scope: Scope | None = None,
    style: Style = "rewoo",
    /,
    **values: Any,
) -> Update:
    """The `plan` and `steps` that `prompt` gets from its model, repaired until they are valid.

    A `saved_plan` in the input takes the model's place. `{tools}` and `{inputs}` fill themselves.
    `scope` is what the plan may use, and `style` its notation.
    """
    scope = scope or scope_of(state, run)
    steps = saved_steps(run, scope)
    if steps is None:
        reading = prompt.giving(partial(read_plan, scope=scope))
        steps = await ask(run, reading, **planner_values(run, style), **values)
    return plan_update(steps, scope, style)


def planner_values(run: Run, style: Style) -> dict[str, Any]:
    """The `{tools}` and `{inputs}` of a planner's prompt."""
    lines = input_lines(run).removesuffix("\n")
    return {
        "tools": list_tools(with_llm(run.tools), "[]" if style == "rewoo" else "()")
        + order_notice(run, style),
        "inputs": lines and f"Refer to these inputs by name:\n{lines}",
    }


def order_notice(run: Run, style: Style) -> str:
    """What a planner must know of the order of steps, unless all its tools only read."""
    if all(tool.read_only for tool in run.tools.values()):
        return ""
    order = "Steps that change something run in the order written, and stop at the first failure."
    step = "#E2 = tool[input] after #E1" if style == "rewoo" else '2. tool(name="value") after $1'
    return f"\n{order} To run a step only once another has worked, write: {step}"


def plan_update(steps: Sequence[Step], scope: Scope, style: Style) -> Update:
    return {"plan": write_plan(steps, style, scope.tools), "steps": as_json(steps)}


async def review_plan(
    state: State, run: Run, check: Callable[[Any], list[Step]] | None = None, style: Style = "rewoo"
) -> Update:
    """The `review` node: a person approves, edits or rejects the steps that are yet to run.

    `check` is a pattern's own check of edited steps.
    """
    steps = pending(state)
    if not steps:
        return {}
    scope = scope_of(state, run)
    done = [step for step in state["steps"] if step["id"] in state["results"]]

    def read(decision: Any) -> Update:
        match decision:
            case {"type": "approve"}:
                return {}
            case {"type": "edit", "steps": edited}:
                update = plan_update(
                    check(edited) if check else check_plan(edited, scope), scope, style
                )
                return update | {"steps": Overwrite(done + update["steps"])}
            case {"type": "reject"}:
                return plan_rejected(decision)
        raise InputError(
            'A decision is {"type": "approve"}, {"type": "edit", "steps": [...]} '
            'or {"type": "reject"}.'
        )

    plan = state["plan"] or write_plan(steps, style, scope.tools)
    return ask_review({"plan": plan, "steps": steps}, "steps", read)
