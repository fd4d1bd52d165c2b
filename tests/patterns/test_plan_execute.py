import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from agentgraphs import (
    Budget,
    ConfigError,
    PlanError,
    create_plan_execute,
    create_react,
    create_rewoo,
)
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Use ledger Q7; total it"}
DONE = {"solver": lambda _: "Answer: done"}


def step_in(brief):
    return brief.rpartition("this step: ")[2]


class Worker(RunnableLambda):
    """An executor that notes its briefs, and has a set reply or error for some steps."""

    def __init__(self, **replies):
        self.briefs = []

        def work(brief):
            self.briefs.append(brief)
            reply = replies.get(step_in(brief), f"did {step_in(brief)}")
            if isinstance(reply, Exception):
                raise reply
            return reply

        super().__init__(work)

    @property
    def did(self):
        return list(map(step_in, self.briefs))


def statuses(output):
    return [(s["args"]["task"], output["results"][s["id"]]["status"]) for s in output["steps"]]


def read_ledger(name: str):
    """Read a ledger."""
    if name != "Q7":
        raise KeyError(name)
    return [40, 2]


def test_a_step_sees_the_task_and_earlier_results_and_planning_once_costs_one_call(invoke):
    worker = Worker(read="PIN 4417")
    with ScriptedModel({"planner": ["1. read\n2. total"], **DONE}) as model:
        output = invoke(create_plan_execute(model, executors=worker, replan="never"), TASK)
    assert "PIN 4417" in worker.briefs[1]
    assert TASK["task"] in worker.briefs[1]
    assert [call.prompt for call in model.calls] == ["planner", "solver"]
    assert output["plan"] == "1. read\n2. total"
    assert output["steps"][0] == {
        "id": "E1",
        "purpose": "read",
        "tool": "executor",
        "args": {"task": "read"},
        "after": [],
    }


def test_an_obstacle_replaces_the_remaining_steps(invoke):
    worker = Worker(look="The road is shut.")
    script = {"planner": ["1. look\n2. drive"], "replan": ["1. sail", "Answer: arrived"]}
    with ScriptedModel(script) as model:
        output = invoke(create_plan_execute(model, executors=worker), TASK)
    assert worker.did == ["look", "sail"]
    assert "The road is shut." in model.calls[1].question
    assert "drive" in model.calls[1].question
    assert (output["answer"], output["replans"]) == ("arrived", 1)
    assert [step["id"] for step in output["steps"]] == ["E1", "E3"]


@pytest.mark.parametrize("reply", ["Continue", "1. Two.", "1. one\n2. two", "All is well.", ""])
def test_a_replanner_can_keep_the_plan_in_many_ways(reply):
    worker = Worker()
    model = ScriptedModel({"planner": ["1. one\n2. two"], "replan": [reply, "It is twelve."]})
    output = create_plan_execute(model, executors=worker).invoke(TASK)
    assert (worker.did, output["replans"], output["answer"]) == (["one", "two"], 0, "It is twelve.")


@pytest.mark.parametrize("reply", ["", "Continue.", '{"steps": []}', "1. one"])
def test_an_empty_new_plan_leads_to_the_solver(reply):
    model = ScriptedModel({"planner": ["1. one"], "replan": [reply], **DONE})
    assert create_plan_execute(model, executors=Worker()).invoke(TASK)["answer"] == "done"


def test_an_early_answer_drops_the_steps_left():
    model = ScriptedModel({"planner": ["1. one\n2. two"], "replan": ["Answer:\n1. a\n2. b"]})
    output = create_plan_execute(model, executors=Worker()).invoke(TASK)
    assert (statuses(output), output["answer"]) == ([("one", "ok")], "1. a\n2. b")


def test_no_steps_means_a_direct_answer():
    model = ScriptedModel({"planner": ["No steps are needed."], **DONE})
    output = create_plan_execute(model, [read_ledger]).invoke(TASK)
    assert (output["answer"], output["steps"]) == ("done", [])


@pytest.mark.parametrize("failure", ["FAILED: no a", "**Failed:** no a", OSError("no a")])
def test_on_failure_replans_only_then_and_repeats_nothing_that_worked(failure):
    worker = Worker(a=failure, b="Failed logins: 3")
    script = {"planner": ["1. b\n2. a\n3. d"], "replan": ["1. b\n2. c\n3. d"], **DONE}
    with ScriptedModel(script) as model:
        output = create_plan_execute(model, executors=worker, replan="on_failure").invoke(TASK)
    # An executor that raised may have missed a write, so the rest of its plan waits for a new one.
    halted = [("d", "skipped")] if isinstance(failure, OSError) else []
    assert statuses(output) == [("b", "ok"), ("a", "failed"), *halted, ("c", "ok"), ("d", "ok")]
    assert "b\n<result>Failed logins: 3</result>\na\n<result>FAILED: " in model.calls[1].question


@pytest.mark.parametrize(
    ("turns", "status"),
    [
        (["Action: read_ledger[Q8]", "Action: finish[All fine]"], "failed"),
        (["Action: read_ledger[Q8]", "Action: read_ledger[Q7]", "Action: finish[42]"], "ok"),
        (["Action: read_ledger[Q7]"] * 4, "failed"),
    ],
    ids=["stops on a failed call", "recovers", "goes in circles"],
)
def test_a_failure_that_the_executor_does_not_admit_is_detected(turns, status):
    model = ScriptedModel({"planner": ["1. read"], "text_agent": turns, **DONE})
    output = create_plan_execute(model, [read_ledger], replan="never").invoke(TASK)
    assert (statuses(output), output["stop_reason"]) == ([("read", status)], "done")


def test_the_planner_chooses_among_named_executors_and_repairs_a_wrong_name():
    inner = ScriptedModel({"planner": ["#E1 = read_ledger[Q7]"], "solver": ["Answer: 40 and 2"]})
    clerk, adder = create_rewoo(inner, [read_ledger], description="Reads ledgers."), Worker()
    plans = ["1. [intern] read", "1. [Clerk] read\n2. **adder**: total"]
    model = ScriptedModel({"planner": plans, **DONE})
    executors = {"clerk": clerk, "adder": (adder, "Does sums.")}
    output = create_plan_execute(model, executors=executors, replan="never").invoke(TASK)
    assert "[clerk] Reads ledgers.\n[adder] Does sums." in model.calls[0].text
    assert "clerk, adder" in model.calls[1].question
    assert [step["tool"] for step in output["steps"]] == ["clerk", "adder"]
    assert "40 and 2" in adder.briefs[0]
    assert (output["usage"]["model_calls"], output["usage"]["tool_calls"]) == (5, 1)


def test_planning_and_executing_can_use_different_models():
    strong = ScriptedModel({"planner": ["1. read"], "replan": ["Answer: 42"]})
    cheap = ScriptedModel(["Action: read_ledger[Q7]", "Action: finish[42]"])
    with strong, cheap:
        graph = create_plan_execute(strong, [read_ledger], models={"executor": cheap})
        assert graph.invoke(TASK)["answer"] == "42"


@pytest.mark.parametrize(("cap", "steps"), [({"max_replans": 2}, 3), ({"max_steps": 5}, 5)])
def test_steps_and_replans_have_their_own_caps(cap, steps):
    worker = Worker()
    script = {"planner": ["1. go"], "replan": lambda _: f"1. go {len(worker.did)}", **DONE}
    output = create_plan_execute(ScriptedModel(script), executors=worker, **cap).invoke(TASK)
    assert (len(worker.did), output["stop_reason"], output["answer"]) == (steps, "budget", "done")


def test_steps_that_the_budget_stops_are_on_record():
    model = ScriptedModel({"planner": ["1. a\n2. b\n3. c"], **DONE})
    graph = create_plan_execute(model, executors=Worker(), replan="never", budget=Budget(steps=1))
    assert statuses(graph.invoke(TASK)) == [("a", "ok"), ("b", "skipped"), ("c", "skipped")]


def saved(*tasks):
    return [
        {"id": f"E{n}", "tool": "executor", "args": {"task": t}} for n, t in enumerate(tasks, 1)
    ]


def test_a_plan_with_inputs_can_be_saved_and_run_again():
    worker = Worker()
    model = ScriptedModel({"planner": ["1. visit #input.city"], **DONE})
    graph = create_plan_execute(model, executors=worker, replan="never")
    steps = graph.invoke(TASK | {"inputs": {"city": "Oslo"}})["steps"]
    graph.invoke(TASK | {"inputs": {"city": "Lima"}, "saved_plan": steps})
    assert "#input.city = Oslo" in model.calls[0].question
    assert worker.did == ["visit Oslo", "visit Lima"]


def test_references_order_a_saved_plan_and_a_failure_is_not_used_as_data():
    worker = Worker(a="FAILED: gone", b="see #E2")
    graph = create_plan_execute(ScriptedModel(DONE), executors=worker, replan="never")
    output = graph.invoke(TASK | {"saved_plan": saved("use #E4", "a", "mail #E2", "b")})
    assert worker.did == ["a", "b", "use see #E2"]
    assert output["results"]["E3"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (saved("a", "use #E9"), "E9"),
        (saved("#input.city"), "city"),
        ([{"id": "E1", "tool": "read_ledger", "args": {"name": "Q7"}}], "executor"),
        ([{"id": "E1", "tool": "executor", "args": {}}], "task"),
    ],
)
def test_a_bad_saved_plan_is_refused_before_any_step(plan, message):
    worker = Worker()
    with pytest.raises(PlanError, match=message):
        create_plan_execute(ScriptedModel([]), executors=worker).invoke(TASK | {"saved_plan": plan})
    assert worker.did == []


def test_a_person_reviews_each_new_plan_and_not_each_step(invoke, thread):
    worker = Worker()
    replans = ["Continue", "1. z", "Answer: done"]
    model = ScriptedModel({"planner": ["1. a"], "replan": replans})
    graph = create_plan_execute(
        model, executors=worker, review_plan=True, checkpointer=InMemorySaver()
    )
    invoke(graph, TASK, thread)
    output = invoke(graph, Command(resume={"type": "edit", "steps": saved("x", "y")}), thread)
    request = output["__interrupt__"][0].value
    assert (worker.did, [step["purpose"] for step in request["steps"]]) == (["x", "y"], ["z"])
    output = invoke(graph, Command(resume={"type": "approve"}), thread)
    assert (worker.did, output["plan"]) == (["x", "y", "z"], "1. x\n2. y\n3. z")


def test_a_plan_edited_down_to_nothing_is_answered(thread):
    model = ScriptedModel({"planner": ["1. a"], **DONE})
    graph = create_plan_execute(
        model, replan="on_failure", review_plan=True, checkpointer=InMemorySaver()
    )
    graph.invoke(TASK, thread)
    assert graph.invoke(Command(resume={"type": "edit", "steps": []}), thread)["answer"] == "done"


def test_a_named_executors_tool_can_be_gated(thread):
    inner = ScriptedModel(["Action: read_ledger[Q7]", "Action: finish[I may not]"])
    graph = create_plan_execute(
        ScriptedModel({"planner": ["1. read"], **DONE}),
        executors={"clerk": create_react(inner, [read_ledger])},
        replan="never",
        approve_tools=["read_ledger"],
        checkpointer=InMemorySaver(),
    )
    assert graph.invoke(TASK, thread)["__interrupt__"][0].value["name"] == "read_ledger"
    output = graph.invoke(Command(resume={"type": "reject"}), thread)
    assert statuses(output) == [("read", "rejected")]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"replan": True}, "on_failure"),
        ({"max_steps": 0}, "max_steps"),
        ({"recall": 1}, "recall"),
        ({"vector_store": "chroma"}, "VectorStore"),
        ({"executors": {}}, "empty"),
        ({"executors": {"a": create_react}}, "graph or another runnable"),
        ({"executors": {"[a]": Worker()}}, "name"),
    ],
)
def test_bad_settings_are_refused(setting, message):
    with pytest.raises(ConfigError, match=message):
        create_plan_execute(ScriptedModel([]), **setting)


@pytest.mark.slow
def test_a_long_plan_runs_in_a_batch_and_in_a_chain(invoke):
    plan = "\n".join(f"{n}. count {n}" for n in range(1, 31))
    model = ScriptedModel({"planner": lambda _: plan, **DONE})
    graph = create_plan_execute(model, executors=Worker(), replan="never")
    assert len(graph.batch([TASK])[0]["results"]) == 30
    assert len(invoke(RunnableLambda(dict) | graph, TASK)["results"]) == 30
    with pytest.raises(GraphRecursionError):
        invoke(graph, TASK, {"recursion_limit": 10})


def test_a_step_that_keeps_failing_is_not_tried_for_ever():
    worker = Worker(a="FAILED: no")
    model = ScriptedModel({"planner": ["1. a"], "replan": lambda _: "1. a", **DONE})
    output = create_plan_execute(model, executors=worker).invoke(TASK)
    assert (worker.did, output["stop_reason"]) == (["a", "a"], "budget")


def pay(who: str):
    """Pay someone."""
    return "receipt R77"


def mail(who: str):
    """Mail someone."""
    raise ValueError("The server is down.")


def test_the_replanner_hears_of_the_writes_in_a_step_that_failed():
    turns = ["Action: read_ledger[Q7]", "Action: pay[Ann]", "Action: mail[Ann]", "Answer: FAILED"]
    model = ScriptedModel(["1. Pay Ann and mail her.", *turns, "Answer: Paid."])
    create_plan_execute(model, [read_ledger, pay, mail], read_only=["read_ledger"]).invoke(TASK)
    assert "still stand: pay[Ann] gave receipt R77. " in model.calls[-1].question


def test_the_next_turn_hears_of_the_writes_before_a_question(thread):
    turns = ["Action: pay[Ann]", "Action: ask_user[Which address?]"]
    model = ScriptedModel(["1. Pay Ann and mail her.", *turns, "Answer: Done.", "Answer: Done."])
    graph = create_plan_execute(model, [pay], chat=True, checkpointer=InMemorySaver())
    assert graph.invoke(TASK, thread)["answer"] == "Which address?"
    graph.invoke({"task": "The new one."}, thread)
    assert "receipt R77" in model.calls[3].text


def test_a_step_keeps_its_executors_artifact():
    @tool(response_format="content_and_artifact")
    def plot(name: str):
        """Draw a chart."""
        return "Drawn.", {"file": "q7.png"}

    model = ScriptedModel(["1. Plot it.", "Action: plot[Q7]", "Answer: Drawn.", "Answer: Done."])
    output = create_plan_execute(model, [plot]).invoke(TASK)
    assert output["results"]["E1"]["artifact"] == {"file": "q7.png"}
