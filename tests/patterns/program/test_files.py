"""A thread's files: where they come from, what a program can reach, and what goes back."""

import base64
from typing import TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import Command

from agentgraphs import InputError, PlanError, create_program, create_rewoo
from agentgraphs.core import files as limits
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, REJECT, code

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
CSV = b"id,total\n007,1.10\n008,2.20\n"
ORDERS = {"name": "orders.csv", "content": CSV}
NOTE = "open('note.txt', 'w').write('Paid.')"


class Office:
    def __init__(self, invoke):
        self._invoke, self.saver, self.sent = invoke, InMemorySaver(), []

    def send(self, attachment: bytes) -> str:
        """Send a file."""
        self.sent.append(attachment)
        return "Sent."

    def export(self) -> bytes:
        """The orders, as a file."""
        return CSV

    def build(self, *sources, **options):
        """A new graph on the same thread, as another worker would have."""
        self.model = ScriptedModel([*map(code, sources), "In words."])
        options = {"checkpointer": self.saver, "read_only": ["export"]} | options
        self.graph = create_program(self.model, [self.send, self.export], **options)
        return self

    def invoke(self, given):
        return self._invoke(self.graph, given, THREAD)

    def run(self, *sources, **given):
        return self.build(*sources).invoke({"task": "Go.", **given})

    def names(self):
        return self.run("import os\nanswer(' '.join(sorted(os.listdir())))")["answer"].split()


@pytest.fixture
def office(invoke):
    return Office(invoke)


def written(output):
    return {file["name"]: base64.b64decode(file["base64"]) for file in output["files"]}


def test_a_table_is_described_to_the_planner_and_read_exactly(office, tmp_path):
    (path := tmp_path / "orders.csv").write_bytes(CSV)
    source = "rows = read_table('orders.csv')\n"
    source += "answer(f\"{rows[0]['id']} {sum(r['total'] for r in rows)}\")"
    output = office.run(source, files=[path])
    assert (output["answer"], output["files"]) == ("007 3.30", [])
    prompt = office.model.calls[0].text
    assert "orders.csv" in prompt and "total" in prompt and "1.10" not in prompt


def test_an_attached_table_is_a_file_and_is_not_left_out(office):
    block = {"type": "file", "mimeType": "text/csv", "data": base64.b64encode(CSV).decode()}
    block["metadata"] = {"filename": "orders.csv"}
    asking = HumanMessage([{"type": "text", "text": "How many?"}, block])
    output = office.build("answer(len(read_table('orders.csv')))").invoke({"messages": [asking]})
    assert output["messages"][-1].text == "2" and "left out" not in office.model.calls[0].text


@pytest.mark.parametrize("given", [{"task": "Go."}, {"messages": "Go."}])
def test_what_a_turn_wrote_is_in_its_output_and_on_its_last_message(office, given):
    output = office.build(f"{NOTE}\nanswer('Here.')").invoke(given | {"files": [ORDERS]})
    [file], (text, block) = output["files"], output["messages"][-1].content_blocks
    assert (written(output), file["mime_type"]) == ({"note.txt": b"Paid."}, "text/plain")
    assert (text["text"], block["base64"]) == ("Here.", file["base64"])
    assert block["extras"] == {"filename": "note.txt"}


def test_files_last_through_the_thread_and_no_further(office):
    office.run(f"{NOTE}\nanswer('Here.')", files=[ORDERS])
    source = (
        "from pathlib import Path\nPath('orders.csv').unlink()\nanswer(open('note.txt').read())"
    )
    output = office.run(source)
    assert (output["answer"], output["files"], office.names()) == ("Paid.", [], ["note.txt"])
    assert "Paid." not in office.model.calls[0].question
    office.saver = InMemorySaver()
    assert office.names() == []


def test_a_later_program_and_a_resume_do_not_append_twice(office):
    append = "with open('log.txt', 'a') as log:\n    log.write('x')\n"
    office.build(
        f"{append}print(1)", f"{append}send(b'')\n{append}answer(1)", approve_tools=["send"]
    )
    office.invoke({"task": "Go."})
    output = office.build(approve_tools=["send"]).invoke(Command(resume=APPROVE))
    assert written(output) == {"log.txt": b"xxx"}


def test_files_pass_to_and_from_tools(office):
    source = "write_table('out.xlsx', read_table(export()))\nsend(open('out.xlsx', 'rb').read())"
    output = office.run(f"{source}\nanswer(read_table('out.xlsx')[0]['id'])")
    assert (output["answer"], office.sent) == ("007", [written(output)["out.xlsx"]])


def test_text_is_read_in_the_encoding_that_it_was_saved_in(office):
    file = {"name": "a.txt", "content": "Grüße aus Köln".encode("utf-16")}
    assert office.run("answer(open('a.txt').read())", files=[file])["answer"] == "Grüße aus Köln"


@pytest.mark.parametrize("path", ["/etc/passwd", "../etc/passwd", "/shims/re.py", __file__])
def test_a_program_reaches_nothing_of_the_hosts(office, path):
    source = f"import re\ntry:\n    open({path!r})\nexcept FileNotFoundError:\n    answer('None.')"
    assert office.run(source)["answer"] == "None."


def test_a_dry_run_and_a_rejected_review_leave_the_files_as_they_were(office):
    programs = f"{NOTE}\nprint(1)", "open('orders.csv', 'w').close()\nsend(b'')\nanswer(1)"
    assert office.run(*programs, files=[ORDERS], dry_run=True)["files"] == []
    office.build(*programs, review_changes=True).invoke({"task": "Again."})
    assert office.invoke(Command(resume=REJECT))["files"] == []
    assert office.names() == ["orders.csv"]
    assert office.run("answer(len(read_table('orders.csv')))")["answer"] == "2"


def test_the_same_task_with_another_file_is_another_job(office):
    job = {"task": "Send.", "saved_plan": "send(open('a', 'rb').read())\nask_user('More?')"}
    for content in (b"one", b"two"):
        office.build().invoke(job | {"files": [{"name": "a", "content": content}]})
    assert office.sent == [b"one", b"two"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("orders.csv", "must be a list"),
        (["missing.csv"], "missing.csv cannot be read"),
        ([{"name": "../a", "content": ""}], "cannot be a file's name"),
        ([{"name": "a", "base64": "?"}], "base64 of a"),
        ([{"name": "a", "text": ""}], "no key 'text'"),
        ([ORDERS, ORDERS | {"content": b""}], "Two files are named"),
        ([{"name": str(n), "content": ""} for n in range(limits.MAX_FILES + 1)], "1,000 files"),
    ],
)
def test_a_file_that_cannot_be_taken_is_refused_with_the_cause(files, cause):
    with pytest.raises(InputError, match=cause):
        create_program(ScriptedModel([])).invoke({"task": "Go.", "files": files})


def test_a_program_cannot_write_past_the_limit():
    source = "for n in range(2_000):\n    open(str(n), 'w').close()"
    output = create_program(ScriptedModel(["No."])).invoke({"task": "Go.", "saved_plan": source})
    assert "1,000 files" in output["rounds"][0]["error"]


def test_a_served_graph_takes_an_upload_and_never_a_path():
    graph, served = create_program(ScriptedModel(["Hello."])), {"configurable": {"graph_id": "g"}}
    with pytest.raises(InputError, match="reads no path"):
        graph.invoke({"task": "Go.", "files": [__file__]}, served)
    assert graph.invoke({"task": "Go.", "files": [ORDERS]}, served)["answer"] == "Hello."


def test_a_pattern_with_no_files_refuses_them():
    with pytest.raises(InputError, match="takes no files"):
        create_rewoo(ScriptedModel([])).invoke({"task": "Go.", "files": [ORDERS]})


def test_an_applications_own_key_named_files_stays_its_own():
    class State(TypedDict):
        files: dict

    graph = create_program(ScriptedModel(["Hello."]), state_schema=State)
    assert graph.invoke({"task": "Go.", "files": {"a": 1}})["files"] == {"a": 1}
    with pytest.raises(PlanError, match="no open"):
        graph.invoke({"task": "Go.", "saved_plan": NOTE})


def test_a_program_can_say_how_a_table_writes_its_dates(office):
    file = {"name": "a.csv", "content": "id,due\n1,01/02/2030\n"}
    output = office.run("answer(read_table('a.csv', day_first=True)[0]['due'])", files=[file])
    assert output["answer"] == "2030-02-01"


def test_a_file_that_was_refused_does_not_block_the_thread(office):
    with pytest.raises(InputError):
        office.run(files=["missing.csv"])
    assert office.names() == []


@pytest.mark.slow
def test_a_large_table_comes_and_goes_whole(office):
    source = "write_table('a.csv', [{'n': n} for n in range(12_345)])\n"
    source += "answer([row['n'] for row in read_table('a.csv')] == list(range(12_345)))"
    assert office.run(source)["answer"] == "true"


@pytest.mark.parametrize("own", [{}, {"/notes.txt": "Kept."}])
@pytest.mark.parametrize("create", [create_program, create_rewoo])
def test_a_pattern_as_a_node_leaves_the_outer_graphs_dict_of_files_alone(create, own, invoke):
    class Outer(TypedDict):
        task: str
        answer: str
        files: dict

    plan = code(f"{NOTE}\nanswer(2)") if create is create_program else "#E1 = llm[Add.]"
    graph = StateGraph(Outer).add_node("agent", create(ScriptedModel([plan, "2", "2"])))
    output = invoke(graph.set_entry_point("agent").compile(), {"task": "Add.", "files": own})
    assert (output["answer"], output["files"]) == ("2", own)


def test_a_subagent_that_is_called_with_its_own_config_returns_no_files():
    inner = create_program(ScriptedModel([code("answer(2)")]))

    def call(state):
        return inner.invoke(state, {"configurable": {"kind": "subagent"}})

    outer = StateGraph(dict).add_node(call).set_entry_point("call").compile()
    output = outer.invoke({"task": "Add.", "files": {"/notes.txt": "Kept."}})
    assert output["answer"] == "2" and "files" not in output
