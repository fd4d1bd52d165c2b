"""Two Aegra workers on PostgreSQL and Redis, behind the authentication of `docs/serving.md`.

Aegra needs Python 3.12. AGENTGRAPHS_TEST_AEGRA names the Python of an environment that has it.
"""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import APIStatusError, AuthenticationError, NotFoundError

from agentgraphs.patterns import PATTERNS
from tests.contract.cases import code_of, task_for
from tests.served_cases import case_reply
from tests.servers import (
    ROOT,
    clean_environment,
    free_port,
    listens,
    postgresql,
    redis,
    serving,
    wait_until,
)
from tests.standin import OpenAIStandIn

PYTHON = os.environ.get("AGENTGRAPHS_TEST_AEGRA")
TOKENS = {"ada": "token-of-ada", "bob": "token-of-bob"}
TASK = {"task": task_for("alpha")}

pytestmark = [
    pytest.mark.server,
    pytest.mark.timeout(400),
    pytest.mark.skipif(not PYTHON, reason="AGENTGRAPHS_TEST_AEGRA names no Python with Aegra"),
]

NOTING_TOOL = '''
import os, time
from pathlib import Path

def note(text: str):
    """Note a text, and say who did. "hold" waits until it is released."""
    with Path("notes.txt").open("a") as notes:
        notes.write(f"{text} {os.getpid()}\\n")
    while text.startswith("hold") and not Path("released").exists():
        time.sleep(0.05)
    return os.getpid()
'''
# Beside a second tool, STORM must be told which one searches.
DECLARING_SEARCH = """
from langchain_core.tools import tool

search = tool(search)
search.metadata = {"role": "search"}
"""


@pytest.fixture(scope="module")
def models():
    with OpenAIStandIn(case_reply()) as server:
        yield server


@pytest.fixture(scope="module")
def start_worker(project, models):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.S)
    (project / "auth.py").write_text(next(block for block in blocks if "Auth()" in block))
    (project / "noting.py").write_text(NOTING_TOOL)
    with (project / "own_tools.py").open("a") as tools:
        tools.write(DECLARING_SEARCH)
    config = json.loads((project / "langgraph.json").read_text())
    (project / "langgraph.json").write_text(
        json.dumps(config | {"auth": {"path": "./auth.py:auth"}})
    )

    with ExitStack() as running:
        environment = clean_environment(
            DATABASE_URL=running.enter_context(postgresql()),
            REDIS_URL=running.enter_context(redis(project)),
            REDIS_BROKER_ENABLED="true",
            WORKER_COUNT=1,
            N_JOBS_PER_WORKER=2,
            LEASE_DURATION_SECONDS=6,
            HEARTBEAT_INTERVAL_SECONDS=1,
            REAPER_INTERVAL_SECONDS=1,
            API_TOKENS=json.dumps(TOKENS),
            OPENAI_BASE_URL=models.url,
            AGENTGRAPHS_MODEL="openai:rewoo",
            AGENTGRAPHS_ALLOWED_MODELS="openai:*",
            AGENTGRAPHS_ALLOWED_INPUTS="saved_plan",
            AGENTGRAPHS_TOOLS="own_tools.py:search,noting.py:note",
        )

        def start():
            port = free_port()
            command = [PYTHON, "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1"]
            server = serving(
                [*command, "--port", port], lambda: listens(port), project, env=environment
            )
            worker = running.enter_context(server)
            worker.url = f"http://127.0.0.1:{port}"
            worker.client = running.enter_context(client_of(worker, TOKENS["ada"]))
            return worker

        yield start


@pytest.fixture(scope="module")
def pool():
    return []


@pytest.fixture
def workers(start_worker, pool):
    """Two live workers, whichever an earlier test has killed."""
    pool[:] = [worker for worker in pool if worker.poll() is None]
    pool += [start_worker() for _ in range(2 - len(pool))]
    return {worker.pid: worker for worker in pool}


def client_of(worker, token):
    headers = {"Authorization": f"Bearer {token}"}
    return get_sync_client(url=worker.url, api_key=None, headers=headers)


def chain(*texts):
    """The input for a plan that searches, and then notes each text in turn."""
    steps = [{"id": "E1", "tool": "search", "args": {"query": "alpha"}}]
    for number, text in enumerate(texts, 2):
        after = [f"E{number - 1}"]
        steps.append({"id": f"E{number}", "tool": "note", "args": {"text": text}, "after": after})
    return {**TASK, "saved_plan": steps}


def noted(project, text):
    """The process id behind each call of `note(text)`."""
    notes = project / "notes.txt"
    return (
        [*map(int, re.findall(rf"^{text} (\d+)$", notes.read_text(), re.M))]
        if notes.exists()
        else []
    )


def kill(worker):
    worker.send_signal(signal.SIGKILL)
    worker.wait()


def test_only_a_known_token_gets_in_and_sees_its_own_threads(workers):
    first, second = workers.values()
    thread_id = first.client.threads.create()["thread_id"]
    assert second.client.threads.get(thread_id)["thread_id"] == thread_id
    with client_of(second, "wrong") as stranger, pytest.raises(AuthenticationError):
        stranger.threads.create()
    with client_of(second, TOKENS["bob"]) as bob, pytest.raises(NotFoundError):
        bob.threads.get(thread_id)


def test_every_graph_answers(workers):
    client = next(iter(workers.values())).client

    def ask(name):
        thread_id, context = client.threads.create()["thread_id"], {"model": f"openai:{name}"}
        context["tools"] = ["search"]  # The patterns that retry would refuse `note`.
        return name, client.runs.wait(thread_id, name, input=TASK, context=context)

    with ThreadPoolExecutor(4) as threads:
        for name, output in threads.map(ask, PATTERNS):
            assert code_of("alpha") in output["answer"], name


def test_the_state_cannot_be_edited(workers):
    client = next(iter(workers.values())).client
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "rewoo", input=TASK)
    with pytest.raises(APIStatusError, match="AGENTGRAPHS_ALLOWED_INPUTS"):
        client.threads.update_state(thread_id, {"answer": "Edited."})


def test_a_thread_outlasts_keep_latest(workers, project):
    client = next(iter(workers.values())).client
    thread_id = client.threads.create(ttl={"ttl": 0.0001, "strategy": "keep_latest"})["thread_id"]

    def prune():
        client.http.post("/threads/prune", json=None)
        return len(client.threads.get_history(thread_id)) == 1

    client.runs.wait(thread_id, "rewoo", input=TASK)
    wait_until(prune)
    client.runs.wait(thread_id, "rewoo", input=chain("kept"), context={"approve_tools": ["note"]})
    wait_until(prune)
    output = client.runs.wait(thread_id, "rewoo", command={"resume": {"type": "approve"}})
    assert (output["answer"], len(output["messages"])) == (code_of("alpha"), 4)
    assert len(noted(project, "kept")) == 1


def test_runs_spread_over_both_workers(workers, project):
    client = next(iter(workers.values())).client
    threads = [client.threads.create()["thread_id"] for _ in range(4)]
    runs = [client.runs.create(thread, "rewoo", input=chain("hold-many")) for thread in threads]
    wait_until(lambda: len(noted(project, "hold-many")) == 4)
    (project / "released").touch()
    outputs = [client.runs.join(run["thread_id"], run["run_id"]) for run in runs]
    (project / "released").unlink()
    assert {output["results"]["E2"]["value"] for output in outputs} == workers.keys()
    assert {output["answer"] for output in outputs} == {code_of("alpha")}


def test_a_pause_made_on_one_worker_resumes_on_the_other(workers, project):
    client = next(iter(workers.values())).client
    thread_id, approve = client.threads.create()["thread_id"], {"resume": {"type": "approve"}}
    context = {"approve_tools": ["note"]}
    client.runs.wait(thread_id, "rewoo", input=chain("before", "after"), context=context)
    client.runs.wait(thread_id, "rewoo", command=approve)
    [pauser] = noted(project, "before")
    assert client.threads.get(thread_id)["status"] == "interrupted"
    kill(workers.pop(pauser))

    [other] = workers.values()
    output = other.client.runs.wait(thread_id, "rewoo", command=approve)
    assert output["answer"] == code_of("alpha")
    assert (noted(project, "before"), noted(project, "after")) == ([pauser], [other.pid])


def test_the_run_of_a_worker_killed_in_mid_plan_is_finished_by_the_other(workers, project):
    client = next(iter(workers.values())).client
    thread_id = client.threads.create()["thread_id"]
    run = client.runs.create(thread_id, "rewoo", input=chain("first", "second", "hold-one", "last"))
    wait_until(lambda: noted(project, "hold-one"))
    [victim] = noted(project, "hold-one")
    kill(workers.pop(victim))
    (project / "released").touch()

    [other] = workers.values()
    wait_until(lambda: other.client.runs.get(thread_id, run["run_id"])["status"] == "success")
    (project / "released").unlink()
    output = other.client.threads.get_state(thread_id)["values"]
    assert (output["answer"], len(output["messages"])) == (code_of("alpha"), 2)
    # The write in flight is not made again, and the one that counted on it is not made at all.
    assert [noted(project, text) for text in ("first", "hold-one", "last")] == [[victim]] * 2 + [[]]
    assert [change["status"] for change in output["changes"]] == ["ok", "ok", "unknown"]
