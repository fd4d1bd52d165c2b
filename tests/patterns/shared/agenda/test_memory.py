"""Recall in long runs, with BM25 and with a vector store."""

import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest
from langchain_core.embeddings import Embeddings
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs import create_babyagi, create_plan_execute
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

NEEDLE = "Ask for the vault combination"


class WordCounts(Embeddings):
    def __init__(self):
        self.embedded = []

    def embed_query(self, text):
        places = [zlib.crc32(word.encode()) % 128 for word in text.lower().split()]
        return [places.count(place) for place in range(128)]

    def embed_documents(self, texts):
        self.embedded += texts
        return list(map(self.embed_query, texts))


class BareStore(InMemoryVectorStore):
    """One with only the methods that every store must have."""

    get_by_ids, delete = VectorStore.get_by_ids, VectorStore.delete


STORES = {
    "bm25": lambda: None,
    "vectors": lambda: InMemoryVectorStore(WordCounts()),
    "bare": lambda: BareStore(WordCounts()),
}


def script(length):
    chores = [f"Count the crates on shelf {n}" for n in range(length - 2)]
    steps = [chores[0], NEEDLE, *chores[1:], "Open the vault"]
    plan = "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))
    quiet = dict.fromkeys(["replan", "prioritise"], lambda _: "Continue")
    return {"planner": lambda _: plan, **quiet, "solver": lambda call: "Answer: open"}


def work(brief):
    """The combination is the first word of the job, backwards."""
    job = brief.rpartition("The job: ")[2].split()[0]
    return f"It is {job[::-1]}." if brief.endswith(NEEDLE) else "There are twelve."


def build(store, briefs, length=14, before_step=lambda brief: None, **options):
    def execute(brief):
        before_step(brief)
        briefs.append(brief)
        return work(brief)

    model, executor = ScriptedModel(script(length)), RunnableLambda(execute)
    return create_plan_execute(model, executors=executor, vector_store=store, **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bm25", "vectors"])
def test_the_prompt_at_step_100_is_no_bigger_and_holds_a_fact_from_step_2(kind):
    model = ScriptedModel(script(100) | {"agent": lambda call: work(call.question)})
    output = create_plan_execute(model, vector_store=STORES[kind]()).invoke({"task": "alpha"})
    prompts = [call.text for call in model.calls if call.prompt == "agent"]
    assert (len(prompts), output["stop_reason"]) == (100, "done")
    assert len(prompts[99]) <= 1.5 * len(prompts[9])
    assert "It is ahpla." in prompts[99]
    assert "shelf 97" in prompts[99]
    assert "It is ahpla." not in prompts[98]


@pytest.mark.parametrize("kind", STORES)
def test_babyagi_recalls_results_too(kind, invoke):
    briefs = []
    executor = RunnableLambda(lambda brief: briefs.append(brief) or work(brief))
    model = ScriptedModel(script(10))
    invoke(create_babyagi(model, executor=executor, vector_store=STORES[kind]()), {"task": "alpha"})
    assert "It is ahpla." in briefs[-1]
    assert briefs[-1].count("</result>") == 5


@pytest.mark.slow
@pytest.mark.parametrize("kind", STORES)
def test_concurrent_runs_recall_only_their_own(kind):
    briefs, barrier = [], threading.Barrier(4, timeout=30)
    graph = build(STORES[kind](), briefs, before_step=lambda _: barrier.wait(), recall=2)
    jobs = ["alpha", "gamma", "delta", "kappa"]
    graph.batch([{"task": job} for job in jobs], {"max_concurrency": 8})
    last = [brief for brief in briefs if brief.endswith("Open the vault")]
    assert sorted([job for job in jobs if job[::-1] in brief] for brief in last) == sorted(
        [job] for job in jobs
    )
    assert all(job[::-1] in brief for job in jobs for brief in last if job in brief)


@pytest.mark.parametrize("kind", STORES)
def test_a_later_turn_recalls_nothing_of_the_last(kind, thread):
    briefs = []
    graph = build(STORES[kind](), briefs, checkpointer=InMemorySaver())
    graph.invoke({"task": "alpha"}, thread)
    briefs.clear()
    graph.invoke({"task": "gamma"}, thread)
    # The notice of the last turn's changes comes before the task, and does hold its results.
    assert "ahpla" not in "".join(brief.partition("gamma")[2] for brief in briefs)
    assert "ammag" in briefs[-1]


def test_a_result_is_embedded_once_and_the_store_is_left_as_it_was():
    store, briefs = STORES["vectors"](), []
    own = store.add_texts(["Open the vault with the user's own key"] * 30)
    store.embedding.embedded.clear()
    build(store, briefs).invoke({"task": "alpha"})
    assert len(store.embedding.embedded) == len(set(store.embedding.embedded)) > 0
    assert "ahpla" in briefs[-1]
    assert "own key" not in "".join(briefs)
    assert list(store.store) == own


def with_own_executor(saver, before_step):
    """The default executor changes nothing here, so a step that a crash cut short runs again."""

    def act(call):
        before_step(call.question)
        return work(call.question)

    model = ScriptedModel(script(14) | {"agent": act})
    return create_plan_execute(model, vector_store=STORES["vectors"](), checkpointer=saver)


START = """
import os, sys
from tests.patterns.shared.agenda.test_memory import SqliteSaver, with_own_executor

with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    graph = with_own_executor(saver, lambda brief: brief.endswith("shelf 10") and os._exit(9))
    graph.invoke({"task": "alpha"}, {"configurable": {"thread_id": "one"}}, durability="sync")
"""


@pytest.mark.slow
def test_memory_survives_a_crash_even_if_the_store_does_not(tmp_path, thread):
    path, briefs = str(tmp_path / "runs.db"), []
    crashed = subprocess.run([sys.executable, "-c", START, path], cwd=Path(__file__).parents[4])
    assert crashed.returncode == 9
    with SqliteSaver.from_conn_string(path) as saver:
        with_own_executor(saver, briefs.append).invoke(None, thread)
    assert len(briefs) == 3
    assert "It is ahpla." in briefs[-1]


def test_long_results_crowd_out_weak_matches_but_not_the_best_or_the_last():
    briefs = []

    def execute(brief):
        briefs.append(brief)
        return work(brief) + " Also this." * (300 if len(briefs) > 8 else 1)

    model = ScriptedModel(script(20))
    create_plan_execute(model, executors=RunnableLambda(execute)).invoke({"task": "alpha"})
    assert "It is ahpla." in briefs[-1]
    assert "shelf 17" in briefs[-1]
    assert len(briefs[-1]) < 1.1 * len(briefs[9])
