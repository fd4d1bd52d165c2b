"""ReWOO, written from public names alone, is ours in all that it does."""

import threading
from typing import Literal

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_rewoo, declare, parse_plan
from agentgraphs.authoring import (
    WORKER,
    Blueprint,
    PlanInput,
    Prompt,
    answer_from_results,
    make_plan,
    review_plan,
    run_plan,
    worked_plans,
)
from agentgraphs.testing import ScriptedModel

PLANNER = Prompt(
    "planner",
    system="Write the steps as: #E1 = tool[input]. The tools:\n{tools}",
    user="Task: {task}\n{inputs}",
    examples=worked_plans,
)
PLAN = "#E1 = weigh[#input.item]\n#E2 = weigh[box]\n#E3 = llm[Add #E1 and #E2]"
TASK = {"task": "What does the parcel weigh?", "inputs": {"item": "flour"}}


def create_own_rewoo(model, tools, **options):
    async def planner(state, run):
        return await make_plan(state, run, PLANNER)

    def after_planning(state) -> Literal["tool", "solver"]:
        return "tool" if state["steps"] else "solver"

    graph = Blueprint("own_rewoo", [PLANNER, WORKER], input=PlanInput)
    graph.add("planner", planner, then=after_planning)
    graph.add("tool", run_plan, then="solver", review=review_plan)
    graph.add("solver", answer_from_results)
    return graph.compile(model, tools, options)


def scales():
    both = threading.Barrier(2, timeout=10)

    @declare(read_only=True)
    def weigh(item: str):
        """Weigh an item."""
        both.wait()
        return len(item)

    return weigh


def model_for(*plans):
    return ScriptedModel({"planner": plans, "worker": ["8"], "solver": ["Answer: 8 kg"]})


def test_it_repairs_its_plan_runs_steps_together_and_answers_as_ours_does(invoke):
    def outcome(create):
        with model_for("#E1 = guess[parcel]", PLAN) as model:
            output = invoke(create(model, [scales()]), TASK)
        values = {key: result["value"] for key, result in output["results"].items()}
        return values, output["answer"], output["plan"], output["steps"]

    own = outcome(create_own_rewoo)
    assert own[:2] == ({"E1": 5, "E2": 3, "E3": "8"}, "8 kg")
    assert own == outcome(create_rewoo)


def test_it_takes_a_saved_plan_and_pauses_for_review(invoke, thread):
    tools = [scales()]
    graph = create_own_rewoo(model_for(), tools, review_plan=True, checkpointer=InMemorySaver())
    paused = invoke(graph, TASK | {"saved_plan": parse_plan(PLAN, tools)}, thread)
    assert len(paused["__interrupt__"][0].value["steps"]) == 3
    assert invoke(graph, Command(resume={"type": "approve"}), thread)["answer"] == "8 kg"
