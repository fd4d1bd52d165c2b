"""Running one program for an agent, as a small graph inside the tool `run_python`.

    start -> tool (again, for each further stage)

Its `tool` node is that of the pattern `program`, so the same rules hold. The graph stores only its
own updates. It reads the rest from the agent's state, which does not change while a tool runs.
"""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, cast

from langgraph.config import get_config
from langgraph.constants import END, START, TAG_NOSTREAM
from langgraph.graph import StateGraph
from typing_extensions import TypedDict

from agentgraphs.core.custom_state import CustomState
from agentgraphs.core.graph.nodes import Node, open_run, run_node
from agentgraphs.core.graph.turn import start_turn, storable_input
from agentgraphs.core.middleware.offers import offer_without_a_call
from agentgraphs.core.runtime.compiled import PatternGraph
from agentgraphs.core.runtime.drivers import Driver, DualRunnable
from agentgraphs.core.runtime.invocation import current_invocation
from agentgraphs.core.runtime.options import Setup
from agentgraphs.core.runtime.place import digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.slots import MAX_CONCURRENCY
from agentgraphs.core.state import APPENDED, MERGED, Update
from agentgraphs.core.toolbox import Toolbox
from agentgraphs.errors import PlanError
from agentgraphs.middleware.history import as_guards_see
from agentgraphs.middleware.state import NAMES, memory_in, task_of
from agentgraphs.patterns.program.memory import as_turn_starts
from agentgraphs.patterns.program.planning import checked
from agentgraphs.patterns.program.running import run_program
from agentgraphs.patterns.program.state import MODEL_CALLS, ProgramState, early_reads, functions_of
from agentgraphs.program.recipes.file import recipe_in
from agentgraphs.program.reply import with_last_value_printed

_AGENT_STATE = "__agentgraphs_agent_state"
_LEDGER_KEYS = ("scope", "ledger_start", "ledger_told", "earlier_changes")
_CHANNELS = StateGraph(ProgramState).channels


class Progress(TypedDict, total=False):
    """The state of the graph: what its nodes have changed."""

    source: str
    updates: Annotated[list[Update], APPENDED]
    """The updates to the state of `program`."""
    custom: Annotated[dict[str, Update], MERGED]
    """The updates that tools and guards have made to the agent's state."""


class _Builder(StateGraph[Any, Any, Any, Any]):
    storable_input = staticmethod(storable_input)


class Runner:
    """Runs programs over the tools and guards of one agent."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        keys: Any = cast(Any, TypedDict)("Keys", setup.custom_hints)
        self.channels = {key: StateGraph(keys).channels[key] for key in setup.custom_hints}
        builder = _Builder(Progress)
        builder.add_node("start", DualRunnable("start", self._start))
        builder.add_node("tool", DualRunnable("tool", partial(self._run, run_program)))
        builder.add_edge(START, "start")
        builder.add_conditional_edges("start", DualRunnable("route", _after_start), ["tool", END])
        builder.add_conditional_edges("tool", DualRunnable("route", _after_stage), ["tool", END])
        self._graph = builder.compile(name="program")
        self._graph.__class__ = PatternGraph

    async def run(self, driver: Driver, agent_state: Mapping[str, Any], source: str) -> Progress:
        """Run a program, or go on with it after a pause or a crash."""
        settings = get_config()["configurable"] | {_AGENT_STATE: agent_state}
        config: Any = {"configurable": settings, "max_concurrency": MAX_CONCURRENCY}
        config["tags"] = [TAG_NOSTREAM]  # A reply of `llm` is not the agent's answer.
        return cast(Progress, await driver.invoke(self._graph, {"source": source}, config))

    async def _start(self, driver: Driver, progress: Progress) -> Progress:
        agent = get_config()["configurable"][_AGENT_STATE]
        memory, source = memory_in(agent), progress["source"]
        new = await driver.offload(partial(start_turn, {"task": task_of(agent)}, self.setup, ()))
        # The rules, such as which calls need approval, come from the setup and never the state.
        place = {key: value for key, value in memory["turn"].items() if key in _LEDGER_KEYS}
        turn = new["_turn"] | place | {"keeps_variables": True}
        opening: Update = {"_turn": turn, "usage": new["usage"], "_now": turn["now"]}
        # The program's number tells it from an identical one that came earlier in the turn.
        name = f"{turn['scope']}/{digest(memory['programs'], source)}"
        opening |= {"plan": source, "_unfinished": name}
        done = await self._run(_check, driver, progress | {"updates": [opening]})
        return Progress(updates=[opening, *done["updates"]], custom=done["custom"])

    async def _run(self, node: Node, driver: Driver, progress: Progress) -> Progress:
        agent = get_config()["configurable"][_AGENT_STATE]
        state = state_after(agent, progress)
        if ledger := agent.get("program_ledger"):
            current_invocation().ledger = ledger
        run = await open_run(state, self.setup, driver, MODEL_CALLS)
        earlier = memory_in(agent).get("earlier")
        start = {**agent, "_calls": earlier["reads"] if earlier else {}}
        run.custom = CustomState(self.channels, start, changes=dict(progress.get("custom", {})))
        update = await run_node(node, state, run, solves=False)
        update["_told"] = run.ledger.next_position
        return {"updates": [update], "custom": run.custom.changes}


def state_after(agent: Mapping[str, Any], progress: Progress) -> ProgramState:
    """The state of `program` that the agent's state and a run's updates amount to."""
    memory = memory_in(agent)
    # A recipe may be in an older format, which holds for all the rounds of a turn.
    earlier: Any = {} if recipe_in(progress["source"]) else memory.get("earlier") or {}
    start = {
        "answer": "",
        "stop_reason": "",
        "_seconds": 0.0,
        **{key: earlier.get(key, []) for key in ("rounds", "steps", "changes")},
        "results": earlier.get("results", {}),
        "messages": as_guards_see(agent["messages"], NAMES),
        "_thread_variables": agent.get("program_variables") or {},
        "_thread_exchanges": {"earlier": {"surprises": memory.get("surprises", [])}},
    }
    updates = dict(enumerate(progress["updates"]))
    channels = {**_CHANNELS, "_told": _CHANNELS["plan"], "_fault": _CHANNELS["plan"]}
    return cast(ProgramState, CustomState(channels, start, changes=cast(Any, updates)).values)


def callable_in(tools: Toolbox) -> set[str]:
    """The tools that a program may call. One with `return_direct` has to end the agent's run."""
    return {
        name for name, one in tools.items() if not getattr(one.runnable, "return_direct", False)
    }


async def _check(state: ProgramState, run: Run) -> Update:
    """Fix what must not change on resume, and check the program."""
    offered = get_config()["configurable"][_AGENT_STATE].get("program_tools", ())
    await offer_without_a_call(run, state["messages"], callable_in(run.tools) & {*offered})
    fixed: Any = {"_reads": early_reads(run)}
    state = {**state, **fixed}
    source = with_last_value_printed(state["plan"], functions_of(state, run))
    try:
        fixed["plan"] = await run.driver.offload(partial(checked, source, state, run))
    except PlanError as error:
        return {"_fault": str(error)}
    return cast(Update, fixed | as_turn_starts(state, run))


async def _after_start(_: Driver, progress: Progress) -> Literal["tool", "__end__"]:
    return "__end__" if "_fault" in progress["updates"][-1] else "tool"


async def _after_stage(_: Driver, progress: Progress) -> Literal["tool", "__end__"]:
    last = progress["updates"][-1]
    return "tool" if last.get("_unfinished") and "stop_reason" not in last else "__end__"
