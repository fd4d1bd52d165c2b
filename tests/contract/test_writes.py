"""In every pattern, a write runs alone: after the calls before it, and before those after it."""

import threading

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import ConfigError, ProgramMiddleware, declare
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.contract.cases import code_of, task_for
from tests.standin import as_asked

pytestmark = pytest.mark.sample(2)

TASK = {"task": "Delete row 7, and list what is left."}
CHAT = {"messages": TASK["task"]}
CALLS = [("list_rows", "a"), ("list_rows", "b"), ("delete", "7"), ("list_rows", "c")]
PLAN = "\n".join(f'#E{n} = {tool}[key="{key}"]' for n, (tool, key) in enumerate(CALLS, 1)) + "\n"
PLANNING = ["rewoo", "llm_compiler", "adaptive", "hugginggpt"]
ACTING = ["react", "plan_execute", "babyagi", "reflexion"]
PROGRAM = "```python\nanswer([" + ", ".join(f"{tool}({key!r})" for tool, key in CALLS) + "])\n```"
HINT = {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}


def script(call):
    match call.prompt:
        case "agent" if call.messages[-1].type != "tool":
            return tool_calls(*((tool, {"key": key}) for tool, key in CALLS))
        case "planner" if "sequential Python" in call.text:
            return as_asked(call.tools, PROGRAM)
        case "planner":
            return PLAN if "list_rows[" in call.text or "list_rows(" in call.text else "1. Do it."
        case "judge":
            return "Verdict: pass"
    return "Answer: done"


class Table:
    """The first two reads must overlap. Each call then lingers, in case a later one may start."""

    def __init__(self):
        self.events, self.both_reading = [], threading.Barrier(2, timeout=10)

    def tools(self, reads=None, writes=None):
        def list_rows(key: str):
            """List rows."""
            if key != "c":
                self.both_reading.wait()
            self.use(key)

        def delete(key: str):
            """Delete a row."""
            self.use(key)

        pairs = (list_rows, reads), (delete, writes)
        return [StructuredTool.from_function(work, metadata=said) for work, said in pairs]

    def use(self, key):
        self.events.append(f"start {key}")
        threading.Event().wait(0.02)
        self.events.append(f"end {key}")


def build(name, tools, **options):
    if name == "middleware":
        source = "\n".join(f"print({tool}(key={key!r}))" for tool, key in CALLS)
        replies = [tool_calls(("run_python", {"code": source})), "Done."]
        return create_agent(
            ScriptedModel(replies, tool_calling=True),
            tools,
            middleware=[ProgramMiddleware(read_only=options.get("read_only"))],
        )
    if name == "reflexion":  # It may try the task again, so it takes no other kind of write.
        tools = [declare(tool, safe_to_repeat=True) for tool in tools]
    return factory(name)(ScriptedModel(script, tool_calling=True), tools, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*PLANNING, *ACTING, "middleware"])
@pytest.mark.parametrize(
    ("metadata", "read_only"),
    [
        ({}, ["list_rows"]),
        ({"reads": {"read_only": True}}, None),
        ({"reads": HINT}, None),
        ({"writes": HINT}, ["list_rows"]),
    ],
    ids=["argument", "metadata", "mcp", "argument over mcp"],
)
def test_a_write_runs_alone_and_in_its_place(invoke, name, metadata, read_only):
    table = Table()
    graph = build(name, table.tools(**metadata), read_only=read_only)
    invoke(graph, CHAT if name == "middleware" else TASK)
    assert table.events[4:] == ["start 7", "end 7", "start c", "end c"]


@pytest.mark.parametrize("reads", [{"read_only": True}, HINT])
def test_a_programs_write_runs_alone_between_its_declared_reads(invoke, reads):
    table = Table()
    invoke(build("program", table.tools(reads)), TASK)
    assert table.events[4:] == ["start 7", "end 7", "start c", "end c"]


@pytest.mark.parametrize("name", [*PLANNING, *ACTING, "program"])
def test_later_steps_wait_while_a_person_decides(invoke, name, thread):
    table, gate = Table(), {"approve_tools": ["delete"], "checkpointer": InMemorySaver()}
    graph = build(name, table.tools(), read_only=["list_rows"], **gate)
    invoke(graph, TASK, thread)
    assert len(table.events) == (6 if name == "program" else 4)  # A rehearsal reads on.
    assert "start 7" not in table.events
    invoke(graph, Command(resume={"type": "approve"}), thread)
    assert table.events[-4:] == ["start 7", "end 7", "start c", "end c"]


@pytest.mark.parametrize("name", PLANNING + ACTING)
def test_tools_that_declare_nothing_run_one_at_a_time_and_are_recorded(name):
    table = Table()
    table.both_reading.wait = lambda: None
    changes = build(name, table.tools()).invoke(TASK)["changes"]
    assert table.events == [f"{edge} {key}" for _, key in CALLS for edge in ("start", "end")]
    assert [(change["tool"], change["args"]["key"]) for change in changes] == CALLS


@pytest.mark.parametrize("name", PLANNING + ACTING)
def test_tools_that_only_read_run_at_once_and_are_not_recorded(name):
    table, everyone = Table(), threading.Barrier(4, timeout=10)
    table.use = lambda key: table.events.append(everyone.wait())
    assert build(name, table.tools(), read_only=True).invoke(TASK)["changes"] == []
    assert sorted(table.events) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["lats", "reflexion"])
def test_a_pattern_that_tries_again_refuses_a_write_that_it_could_repeat(name):
    with pytest.raises(ConfigError, match="could repeat a change that delete makes"):
        factory(name)(ScriptedModel([]), Table().tools(), read_only=["list_rows"])


@pytest.mark.parametrize("name", PLANNING)
def test_the_planner_is_told_how_steps_are_ordered(name):
    def system_prompt(**options):
        model = ScriptedModel(lambda call: "[]" if call.prompt == "planner" else "Answer: done")
        factory(name)(model, Table().tools(), **options).invoke(TASK)
        return model.calls[0].messages[0].text

    assert "in the order written" in system_prompt()
    assert "in the order written" not in system_prompt(read_only=True)
    assert "after #E1" in system_prompt() or "after $1" in system_prompt()


def test_every_pattern_takes_read_only(pattern):
    output = pattern.build(read_only=["search"]).invoke({"task": task_for("alpha")})
    assert code_of("alpha") in output["answer"]


def test_an_unknown_name_is_refused(searching):
    with pytest.raises(ConfigError, match=r"read_only: 'serach'.*search"):
        searching.build(read_only=["serach"])
