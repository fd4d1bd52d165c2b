"""Gates, fan-outs, nesting, budgets, failures and kills, all at once and resumed in every way."""

import asyncio
import re
import threading
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import Command
from typing_extensions import TypedDict

from agentgraphs import Budget, create_program, create_rewoo
from agentgraphs.core.runtime import ledger
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True, scope="module")
def no_wait_for_the_killed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger, "SILENCE_SECONDS", 0)
        yield


KINDS = ["look", "pay", "fail", "look_each", "pay_each", "nested", "helper"]
NESTED = "#E1 = look[{0}.1]\n#E2 = look[{0}.2] after #E1\n#E3 = pay[{0}.3] after #E2"


class World(InMemorySaver):
    """A checkpointer and the tools' effects. Once killed, nothing more is saved or done."""

    def __init__(self):
        super().__init__()
        self.lock = threading.RLock()
        self.writes_left, self.control = None, RunControl()
        self.saved, self.approved, self.made, self.faults = set(), set(), [], []
        self.in_flight = self.peak = 0
        self.rereads = False
        """Whether the plan's own reads may be made again, as a program's are around an approval."""

    def revive(self, writes_left):
        self.writes_left, self.control = writes_left, RunControl()

    @property
    def repeats(self):
        return len(self.made) - len(set(self.made))

    def survives(self):
        if self.writes_left:
            self.writes_left -= 1
            return True
        if self.writes_left == 0:
            self.control.request_drain()
        return self.writes_left is None

    def put(self, config, *args):
        with self.lock:
            return super().put(config, *args) if self.survives() else config

    def get_tuple(self, config):
        """A write's claim is read back. A process that has been killed gets no further."""
        is_claim = config["configurable"].get("checkpoint_ns", "").startswith(ledger.NAMESPACE)
        if is_claim and self.control.drain_requested:
            raise GraphDrained("killed")
        return super().get_tuple(config)

    def put_writes(self, config, writes, *args):
        with self.lock:
            if self.survives():
                super().put_writes(config, writes, *args)
                self.saved |= {call for call in self.made if f"did <{call}>" in str(writes)}

    def do(self, call):
        with self.lock:
            is_reread = self.rereads and re.fullmatch(r"look \w+", call) and call in self.made
            if not (self.control.drain_requested or is_reread):
                if call in self.saved:
                    self.faults.append(f"{call} was saved, and ran again")
                self.made.append(call)
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
        threading.Event().wait(0.001)
        with self.lock:
            self.in_flight -= 1
        return f"did <{call}>"


def line(number, kind, after):
    tool, _, each = kind.partition("_")
    call = f"{tool}[{number}#item] for each #input.items" if each else f"{tool}[job{number}]"
    return f"#E{number} = {call}" + (f" after #E{after}" if 0 < after < number else "")


def program(steps):
    """The same calls as Python, which goes on after a failure or a rejection."""
    lines = []
    for number, (kind, _) in enumerate(steps, 1):
        tool, _, each = kind.partition("_")
        items = "inputs['items']" if each else "['job']"
        lines += [f"for item in {items}:", "  try:", f"    {tool}(item + '{number}')"]
        lines += ["  except OSError:", "    pass"]
    return "\n".join(["```python", *lines, "answer('done')", "```"])


class Outer(TypedDict, total=False):
    task: str
    inputs: dict
    usage: dict
    answer: str


def build(create, world, steps, limit, declared, as_node):
    def look(what: str):
        return world.do(f"look {what}")

    def pay(who: str):
        if who not in world.approved and not world.control.drain_requested:
            world.faults.append(f"{who} was paid unapproved")
        return world.do(f"pay {who}")

    def fail(what: str):
        raise OSError(world.do(f"fail {what}"))

    def plan(call):
        task = call.question.split("Task: ")[-1].split()[0]
        if call.question.endswith("All.") and create is create_program:
            return program(steps)
        lines = (line(number, *step) for number, step in enumerate(steps, 1))
        return "\n".join(lines) if task == "All." else NESTED.format(task)

    def helper(task: str):
        return nested.invoke({"task": task})["answer"]

    model = ScriptedModel({"planner": plan, "replan": lambda _: "", "solver": lambda _: "done"})
    options = {"read_only": ["look"]} if declared else {}
    nested = create_rewoo(model, [look, pay], name="nested", **options)
    options |= {"approve_tools": ["pay"], "budget": Budget(tool_calls=limit)}
    tools = [look, pay, fail, nested, helper]
    if not as_node:
        return create(model, tools, checkpointer=world, **options)
    outer = StateGraph(Outer).add_node("agent", create(model, tools, **options))
    return outer.add_edge(START, "agent").compile(checkpointer=world)


def resume(world, pauses, way, approves):
    """One way of going on. Only the call that the person saw and approved may then be made."""
    if way == "none" or not pauses:
        return None
    chosen = pauses if way == "all" else pauses[-1:]
    if approves:
        world.approved |= {pause.value["args"]["who"] for pause in chosen}
    decision = {"type": "approve" if approves else "reject"}
    if way == "no id" and len(pauses) == 1:
        return Command(resume=decision)
    return Command(resume={pause.id: decision for pause in chosen})


@pytest.mark.parametrize("create", [create_rewoo, create_program])
@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    steps=st.lists(st.tuples(st.sampled_from(KINDS), st.integers(0, 3)), min_size=2, max_size=5),
    limit=st.sampled_from([3, 5, 8, None]),
    workers=st.sampled_from([1, 4, 64]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    rounds=st.lists(
        st.tuples(
            st.sampled_from(["no id", "none", "one", "all"]),
            st.booleans(),
            st.none() | st.integers(0, 25),
        ),
        min_size=3,
        max_size=6,
    ),
)
def test_no_write_is_unapproved_or_repeated_and_no_limit_is_passed(
    create, steps, limit, workers, flags, rounds
):
    declared, as_node, awaited = flags
    world = World()
    world.rereads = declared and create is create_program
    graph = build(create, world, steps, limit, declared, as_node)
    config = {"configurable": {"thread_id": "one"}, "max_concurrency": workers}
    task = {"task": "All.", "inputs": {"items": ["a", "b", "c"]}}

    for way, approves, kill_after in [*rounds, *[("all", True, None)] * 20]:
        world.revive(None)
        state = graph.get_state(config)
        if state.values.get("answer") and not state.tasks:
            break
        assert len(state.interrupts) == len({pause.id for pause in state.interrupts})
        start = resume(world, state.interrupts, way, approves) if state.tasks else task
        world.revive(kill_after)
        options = {"durability": "sync", "control": world.control}
        with suppress(GraphDrained):
            if awaited:
                asyncio.run(graph.ainvoke(start, config, **options))
            else:
                graph.invoke(start, config, **options)

    assert (world.faults, state.values.get("answer")) == ([], "done")
    assert world.peak <= max(1, workers - 2)
    if all(kill_after is None for *_, kill_after in rounds):
        assert world.repeats == 0
    if limit:
        assert state.values["usage"]["tool_calls"] <= limit
        assert len(world.saved) <= limit
