"""The real `langgraph dev`, which also fails any run that blocks its event loop."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk.errors import APIStatusError

from agentgraphs.patterns import PATTERNS
from tests.contract.cases import code_of, task_for
from tests.served_cases import case_reply
from tests.servers import langgraph_dev
from tests.standin import OpenAIStandIn

pytestmark = [pytest.mark.server, pytest.mark.timeout(300)]

TASK = {"task": task_for("alpha")}


@pytest.fixture(scope="module")
def models():
    with OpenAIStandIn(case_reply()) as server:
        yield server


@pytest.fixture(scope="module")
def client(project, models):
    with langgraph_dev(
        project,
        "--n-jobs-per-worker",
        10,
        OPENAI_BASE_URL=models.url,
        AGENTGRAPHS_MODEL="openai:rewoo",
        AGENTGRAPHS_ALLOWED_MODELS="openai:*",
        AGENTGRAPHS_ALLOWED_INPUTS="saved_plan",
        AGENTGRAPHS_TOOLS="own_tools.py:search,own_tools.py:stamp",
    ) as client:
        yield client


@pytest.fixture
def thread_id(client):
    return client.threads.create()["thread_id"]


@pytest.mark.parametrize("name", PATTERNS)
def test_every_graph_answers_in_chat_mode(client, thread_id, name):
    chat = {"messages": [{"type": "human", "content": [{"type": "text", "text": TASK["task"]}]}]}
    modes = ["values", "updates", "messages-tuple"]
    context = {"model": f"openai:{name}", "tools": ["search"]}
    events = [*client.runs.stream(thread_id, name, input=chat, context=context, stream_mode=modes)]
    assert not [event.data for event in events if event.event == "error"]
    output = [event.data for event in events if event.event == "values"][-1]
    first, *calls, last = [message["type"] for message in output["messages"]]
    assert (first, last, calls) == ("human", "ai", ["ai", "tool"] * (len(calls) // 2))
    assert code_of("alpha") in output["messages"][-1]["content"]
    assert client.threads.get_state(thread_id)["values"]["results"] == output["results"]


@pytest.mark.parametrize("name", PATTERNS)
def test_the_forms_are_small_and_the_graph_is_drawn(client, name):
    [assistant] = client.assistants.search(graph_id=name)
    schemas = client.assistants.get_schemas(assistant["assistant_id"])
    inputs = schemas["input_schema"]["properties"]
    assert {"task", "messages"} <= inputs.keys() and len(inputs) <= 7
    assert "answer" in schemas["output_schema"]["properties"]
    assert schemas["context_schema"]["properties"]["budget"]["description"]
    nodes = client.assistants.get_graph(assistant["assistant_id"], xray=True)["nodes"]
    assert "solver" in [node["id"] for node in nodes]


def test_pauses_and_their_resumes_and_then_another_turn(client, thread_id):
    context = {"review_plan": True, "approve_tools": ["search"]}
    output = client.runs.wait(thread_id, "rewoo", input=TASK, context=context)
    for kind in ("plan_review", "tool_approval"):
        assert output["__interrupt__"][0]["value"]["type"] == kind
        assert client.threads.get(thread_id)["status"] == "interrupted"
        output = client.runs.wait(thread_id, "rewoo", command={"resume": {"type": "approve"}})
    assert output["answer"] == code_of("alpha")
    assert (output["usage"]["model_calls"], output["usage"]["tool_calls"]) == (2, 1)
    output = client.runs.wait(thread_id, "rewoo", input={"task": task_for("beta")})
    assert (output["answer"], len(output["messages"])) == (code_of("beta"), 4)
    assert [step["args"] for step in output["steps"]] == [{"query": "beta"}]


def test_several_jobs_run_at_once(client, models, monkeypatch):
    words, reply = ["alpha", "beta", "gamma"], models.reply
    together = threading.Barrier(len(words), timeout=60)
    monkeypatch.setattr(models, "reply", lambda request: (together.wait(), reply(request))[1])

    def ask(word):
        return client.runs.wait(None, "rewoo", input={"task": task_for(word)})["answer"]

    with ThreadPoolExecutor(len(words)) as pool:
        assert [*pool.map(ask, words)] == [*map(code_of, words)]


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"model": "local:model.gguf"}, "is not allowed"),
        ({"tools": ["own_tools.py:search"]}, "Unknown tool"),
        ({"budget": {"model_calls": 10_000}}, "is not allowed"),
    ],
)
def test_the_caller_is_told_what_is_not_allowed(client, thread_id, context, message):
    with pytest.raises(Exception, match=message):
        client.runs.wait(thread_id, "rewoo", input=TASK, context=context)


def test_the_state_cannot_be_edited(client, thread_id):
    client.runs.wait(thread_id, "rewoo", input=TASK)
    with pytest.raises(Exception, match="AGENTGRAPHS_ALLOWED_INPUTS"):
        client.runs.wait(thread_id, "rewoo", command={"update": {"steps": []}, "goto": "tool"})
    with pytest.raises(APIStatusError):  # The server drops the connection after this error.
        client.threads.update_state(
            thread_id, {"answer": "Edited."}, headers={"Connection": "close"}
        )
    client.threads.update_state(thread_id, {"messages": [{"type": "ai", "content": "Also."}]})
    values = client.threads.get_state(thread_id)["values"]
    assert (values["answer"], len(values["messages"])) == (code_of("alpha"), 3)


def test_a_program_is_reviewed_asks_and_has_its_call_approved(client, thread_id):
    start = TASK | {"saved_plan": 'answer(search(query=ask_user("Which word?")))'}
    context = {"review_plan": True, "approve_tools": ["search"]}
    output = client.runs.wait(thread_id, "program", input=start, context=context)
    yes = {"type": "approve"}
    for kind, reply in [("plan_review", yes), ("question", "beta"), ("tool_approval", yes)]:
        assert output["__interrupt__"][0]["value"]["type"] == kind
        output = client.runs.wait(thread_id, "program", command={"resume": reply})
    assert code_of("beta") in output["answer"]
    assert (output["usage"]["model_calls"], output["usage"]["tool_calls"]) == (0, 1)


def test_writes_are_recorded_across_a_pause_and_a_rewind(client, thread_id, project):
    source = "[stamp(n) for n in range(25)]\nanswer(ask_user('Done?'))"
    client.runs.wait(thread_id, "program", input=TASK | {"saved_plan": source})
    output = client.runs.wait(thread_id, "program", command={"resume": "Yes."})
    assert [change["args"]["n"] for change in output["changes"]] == [*range(25)]
    history = client.threads.get_history(thread_id)
    [before] = [past for past in history if past["next"] == ["planner"]]
    client.runs.wait(thread_id, "program", checkpoint=before["checkpoint"])
    assert (project / "stamps.txt").read_text().split() == [*map(str, range(25))]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_files_come_in_last_through_the_thread_and_go_out(client, thread_id, models, monkeypatch):
    def turn(source, content, **more):
        monkeypatch.setattr(models, "reply", lambda _: f"```python\n{source}\n```")
        chat = {"messages": [{"type": "human", "content": content}], **more}
        return client.runs.wait(thread_id, "program", input=chat)

    # LangChain's JavaScript clients name a block's fields in their own way.
    attached = {"type": "file", "mimeType": "text/csv", "data": encoded("id\n008\n")}
    attached["metadata"] = {"filename": "attached.csv"}
    standard = {"type": "file", "mime_type": "text/csv", "base64": encoded("id\n009\n")}
    standard["extras"] = {"filename": "standard.csv"}
    output = turn(
        'rows = read_table("upload.csv") + read_table("attached.csv")\n'
        'rows += read_table("standard.csv")\n'
        'open("ids.txt", "w").write(" ".join(row["id"] for row in rows))\nanswer("Joined.")',
        [{"type": "text", "text": "Join them."}, attached, standard],
        files=[{"name": "upload.csv", "base64": encoded("id\n007\n")}],
    )
    written = {"mime_type": "text/plain", "base64": encoded("007 008 009")}
    assert output["files"] == [{"name": "ids.txt", **written}]
    assert output["messages"][-1]["content"] == [
        {"type": "text", "text": "Joined."},
        {"type": "file", **written, "extras": {"filename": "ids.txt"}},
    ]

    reading = 'answer("".join(open(n).read() for n in ["upload.csv", "attached.csv", "ids.txt"]))'
    output = turn(reading, "What do they hold?")
    assert (output["answer"], output["files"]) == ("id\n007\nid\n008\n007 008 009", [])


@pytest.mark.parametrize("file", ["own_tools.py", {"path": "own_tools.py"}])
def test_a_path_on_the_server_is_refused(client, thread_id, file):
    start = TASK | {"saved_plan": 'answer("Ran.")'}
    with pytest.raises(Exception, match="reads no path"):
        client.runs.wait(thread_id, "program", input=start | {"files": [file]})
    assert client.runs.wait(thread_id, "program", input=start)["answer"] == "Ran."
