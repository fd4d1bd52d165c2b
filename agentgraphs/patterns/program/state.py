"""The state of `program`, and what its nodes read from it."""

from typing import Annotated, Any

from langgraph.channels import EphemeralValue

from agentgraphs.core.old_programs import is_old_program
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.runtime.compiled import is_pattern
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import APPENDED, Input, Output, State
from agentgraphs.core.tool.question import can_wait_for_reply, is_ask_user
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.core.trust import Trust
from agentgraphs.errors import InputError
from agentgraphs.program.functions import Functions
from agentgraphs.program.replay import Round
from agentgraphs.program.report import progress


class ProgramInput(Input, total=False):
    """A task, with source or a recipe to run in place of planning, and values for its `inputs`."""

    saved_plan: Annotated[str, EphemeralValue]
    recipe: Annotated[str, EphemeralValue]
    inputs: Annotated[dict[str, Any], EphemeralValue]


class ProgramOutput(Output):
    rounds: Annotated[list[Round], APPENDED]
    """Each program that ran, with what it printed and any error."""


class ProgramState(State, ProgramOutput):
    _now: str
    _reads: list[str]
    """The tools that may start ahead. They fix the launch order, so a resumed run keeps them."""
    _trust: Trust | None
    """As the turn began. It outlasts a pause, so the guard cannot be dropped."""


def is_saved(state: ProgramState) -> bool:
    return not state["_turn"]["given"].keys().isdisjoint({"saved_plan", "recipe"})


def early_reads(run: Run) -> list[str]:
    """A gated tool never starts ahead, nor a pattern that may come to a gate."""
    gated = run.turn["approve_tools"]
    return [
        name
        for name, tool in run.tools.items()
        if tool.read_only and name not in gated and not (gated and is_pattern(tool.runnable))
    ]


def own_tools(tools: Toolbox) -> Toolbox:
    """Without `ask_user`, which every program has."""
    return {name: tool for name, tool in tools.items() if not is_ask_user(tool)}


def trust_of(state: ProgramState, run: Run) -> Trust | None:
    """The turn's own rules, with any tool that the graph has since come to distrust."""
    stored, given = state.get("_trust"), run.setup.trust
    if not (stored and given):
        return stored or given
    return stored | {"untrusted": sorted({*stored["untrusted"], *given["untrusted"]})}


def functions_of(state: ProgramState, run: Run) -> Functions:
    tools, can_ask = own_tools(run.tools), can_wait_for_reply(run)
    first = state["rounds"][0]["source"] if state["rounds"] else state["plan"]
    old_values = run.is_old_turn or is_old_program(first)
    trust = trust_of(state, run)
    return Functions(tools, state["_reads"], can_ask=can_ask, trust=trust, old_values=old_values)


def progress_of(state: ProgramState, run: Run) -> Evidence:
    return progress(state["rounds"], state["steps"], state["results"], functions_of(state, run))


def inputs_of(run: Run) -> dict[str, Any]:
    inputs = run.given.get("inputs", {})
    if not isinstance(inputs, dict):
        raise InputError(f"inputs must be a dict of names and values, not {type(inputs).__name__}.")
    return inputs
