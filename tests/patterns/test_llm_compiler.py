import threading

import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import PlanError, create_llm_compiler, declare
from agentgraphs.testing import ScriptedModel

TASK = {"task": "Find things."}


class Finder:
    def __init__(self):
        self.calls, self.called = [], threading.Event()

        @declare(read_only=True)
        def find(name: str):
            self.calls.append(name)
            self.called.set()
            if name == "a":
                raise KeyError("no such name")
            return f"found {name}"

        self.tool = find


@pytest.fixture
def finder():
    return Finder()


def test_a_step_starts_while_the_planner_is_still_writing(invoke, finder):
    class Slow(ScriptedModel):
        def _stream(self, *_, **__):
            yield ChatGenerationChunk(message=AIMessageChunk(content='1. find(name="b")\n'))
            assert finder.called.wait(10)
            yield ChatGenerationChunk(
                message=AIMessageChunk(content='2. find(name="$1")\n3. join()')
            )

    output = invoke(create_llm_compiler(Slow(["Answer: ok"]), [finder.tool]), TASK)
    assert output["results"]["E2"]["value"] == "found found b"


def test_independent_calls_meet_at_a_barrier(invoke):
    barrier = threading.Barrier(2, timeout=10)

    @declare(read_only=True)
    def meet(name: str):
        return barrier.wait()

    model = ScriptedModel(['1. meet(name="a")\n2. meet(name="costs $1.50")', "ok"])
    output = invoke(create_llm_compiler(model, [meet]), TASK)
    assert sorted(result["value"] for result in output["results"].values()) == [0, 1]
    assert output["steps"][1]["args"] == {"name": "costs $1.50"}


@pytest.mark.parametrize("stream", [True, False])
def test_the_replanner_sees_each_result_and_can_use_it(invoke, finder, stream):
    script = {
        "planner": ['1. find("a")\n2. find("b")'],
        "joiner": ["Thought: One is missing.\nReplan: try c", "Answer: done"],
        "replan": ['3. find("c and $2")'],
    }
    with ScriptedModel(script) as model:
        output = invoke(create_llm_compiler(model, [finder.tool], stream=stream), TASK)
    asked = model.calls[2].question
    assert "#E1 = find[a]\n<result>FAILED: KeyError" in asked
    assert "#E2 = find[b]\n<result>found b" in asked
    assert "try c" in asked
    assert sorted(finder.calls) == ["a", "b", "c and found b"]
    assert (output["answer"], output["rounds"], len(output["steps"])) == ("done", 2, 3)


def test_the_last_round_must_answer(finder):
    script = {"planner": ['1. find("b")'], "joiner": ["Replan: more"], "replan": ['1. find("c")']}
    with ScriptedModel(script | {"solver": ["Answer: enough"]}) as model:
        output = create_llm_compiler(model, [finder.tool], max_rounds=2).invoke(TASK)
    assert (output["answer"], list(output["results"])) == ("enough", ["E1", "E2"])


@pytest.mark.parametrize("reply", ["It is twelve.", "Thought: Hm.\nAction: Finish(It is twelve.)"])
def test_a_joiner_may_answer_in_its_own_way(reply):
    assert create_llm_compiler(ScriptedModel(["", reply])).invoke(TASK)["answer"] == "It is twelve."


def test_a_started_step_stays_on_record_when_the_rest_is_invalid(invoke, finder):
    script = {"planner": ['1. find("b")\n2. teleport("x")\n'], "replan": ['2. find("$1")']}
    with ScriptedModel(script | {"joiner": ["ok"]}) as model:
        output = invoke(create_llm_compiler(model, [finder.tool]), TASK)
    assert "teleport" in model.calls[1].question
    assert finder.calls == ["b", "found b"]
    assert list(output["results"]) == ["E1", "E2"]


def test_a_planner_that_never_gives_a_valid_step_is_an_error(finder):
    with (
        ScriptedModel(['1. teleport("x")'] * 3) as model,
        pytest.raises(PlanError, match="teleport"),
    ):
        create_llm_compiler(model, [finder.tool]).invoke(TASK)


def test_with_review_nothing_starts_early_in_any_round(finder, thread):
    model = ScriptedModel(['1. find("b")\n', "Replan: more", '2. find("c")\n', "ok"])
    graph = create_llm_compiler(
        model, [finder.tool], review_plan=True, checkpointer=InMemorySaver()
    )
    graph.invoke(TASK, thread)
    assert finder.calls == []
    paused = graph.invoke(Command(resume={"type": "approve"}), thread)
    assert finder.calls == ["b"]
    assert [step["id"] for step in paused["__interrupt__"][0].value["steps"]] == ["E2"]
    assert graph.invoke(Command(resume={"type": "approve"}), thread)["answer"] == "ok"
