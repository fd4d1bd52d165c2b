from typing import Literal

import pytest
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import PlanError, create_adaptive, create_llm_compiler, load_plan, save_plan
from agentgraphs.cli.reuse import steps_to_reuse
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

pytestmark = pytest.mark.sample(1)

TASK = {"task": "How high is Orrin?"}
PAGES = {
    "Orrin": "A peak of 2,140 metres, climbed by Ines Varga.",
    "Ines Varga": "A climber from Tolna.",
}


@pytest.fixture
def calls():
    return []


@pytest.fixture
def build(calls):
    def search(query: str):
        calls.append(query)
        if query in ("Orin", "Oren"):
            raise ValueError("Misspelt.")
        found = [title for title in PAGES if title in query]
        return [{"title": title, "source": f"{title}.md", "text": PAGES[title]} for title in found]

    def mail(body: str):
        calls.append(f"mail {body}")
        return "sent"

    declared = StructuredTool.from_function(
        search, description="Find.", metadata={"role": "search"}
    )

    def build(model, *tools, **options):
        return create_adaptive(model, [declared, calculator, mail, *tools], **options)

    return build


def statuses(output):
    return {step["id"]: output["results"][step["id"]]["status"] for step in output["steps"]}


def test_a_task_that_needs_no_tool_costs_one_call(invoke, build):
    with ScriptedModel(["Answer: Hello."]) as model:
        assert invoke(build(model), TASK)["answer"] == "Hello."


def test_a_plan_that_works_costs_two_calls_and_names_its_grounds(invoke, build):
    plan = "#E1 = search[Orrin and Ines Varga]\n#E2 = calculator[1 + 1]"
    with ScriptedModel([plan, "Thought: #E1 says so.\nAnswer: 2,140 m"]) as model:
        output = invoke(build(model), TASK)
    assert output["grounds"] == {
        "steps": ["E1"],
        "sources": [{"title": "Orrin", "source": "Orrin.md"}],
    }


def test_a_passage_is_fitted_to_a_number_or_a_name_but_not_to_a_text(invoke, build, calls):
    def extract(call):
        return "It is 2,140 m." if "number" in call.question else "Ines Varga"

    plan = "#E1 = search[Orrin]\n#E2 = calculator[#E1 * 2]\n#E3 = search[#E1 born]\n#E4 = mail[#E1]"
    model = ScriptedModel({"planner": [plan], "extractor": extract, "checker": ["ok"]})
    output = invoke(build(model), TASK)
    assert output["results"]["E2"]["value"] == 4280
    assert sorted(calls) == [
        "Ines Varga born",
        "Orrin",
        f"mail Orrin: {PAGES['Orrin']} (source: Orrin.md)",
    ]
    assert output["usage"]["model_calls"] == 4


def test_a_patch_mends_the_broken_step_and_its_dependents_and_nothing_else(invoke, build, calls):
    plan = (
        "#E1 = mail[hello]\n#E2 = calculator[1 + 1]\n#E3 = search[Orin]\n#E4 = mail[#E3[0].title]"
    )
    script = {
        "planner": [plan],
        "replan": ["#E1 = calculator[1 + 1]\n#E2 = search[Orrin]"],
        "checker": ["ok"],
    }
    with ScriptedModel(script) as model:
        output = invoke(build(model), TASK)
    assert sorted(calls) == ["Orin", "Orrin", "mail Orrin", "mail hello"]
    worked = dict.fromkeys(["E1", "E2", "E5", "E6"], "ok")
    assert statuses(output) == worked | {"E3": "failed", "E4": "skipped"}
    assert "FAILED: ValueError: Misspelt." in model.calls[1].question
    assert "FAILED" not in model.calls[2].question
    assert "Orin]" not in output["plan"]

    with ScriptedModel(["ok"]) as model:
        again = invoke(build(model), TASK | {"saved_plan": steps_to_reuse(output)})
    assert statuses(again) == worked


def test_a_step_that_breaks_again_goes_to_react(invoke, build, calls):
    script = {
        "planner": ["#E1 = search[Orin]\n#E2 = mail[#E1]"],
        "replan": ["#E3 = search[Oren]"],
        "text_agent": ["Action: search[Orrin]", "Action: finish[2140 m]"],
        "checker": ["ok"],
    }
    with ScriptedModel(script) as model:
        output = invoke(build(model), TASK)
    assert calls == ["Orin", "Oren", "Orrin", "mail 2140 m"]
    assert output["repairs"] == 2


def test_when_react_fails_too_the_solver_is_told(build):
    script = {
        "planner": ["#E1 = search[Orin]"],
        "replan": ["Nothing else can be tried."],
        "text_agent": ["Action: finish[not found]"],
        "checker": ["Answer: I cannot tell."],
    }
    with ScriptedModel(script) as model:
        assert build(model).invoke(TASK)["answer"] == "I cannot tell."
    assert "FAILED" in model.calls[-1].question


def test_an_extraction_that_finds_nothing_is_trouble(build):
    script = {"planner": ["#E1 = search[Ines Varga]\n#E2 = calculator[#E1 * 2]"], "solver": ["no"]}
    output = build(ScriptedModel(script | {"extractor": ["Not found."]}), max_repairs=0).invoke(
        TASK
    )
    assert "holds no number" in output["results"]["E2"]["error"]


def test_an_empty_search_is_a_result_and_the_replanner_may_stop(invoke, build, calls):
    script = {
        "planner": ["#E1 = search[recalls]"],
        "checker": ["Missing: any recall"],
        "replan": ["Nothing left."],
        "solver": ["Answer: There are none."],
    }
    with ScriptedModel(script) as model:
        output = invoke(build(model), TASK)
    assert (statuses(output), calls) == ({"E1": "ok"}, ["recalls"])
    assert output["answer"] == "There are none."


def test_a_step_that_the_replanner_gives_up_does_not_go_to_react(build, calls):
    script = {"planner": ["#E1 = search[Orin]"], "replan": ["Nothing left"], "solver": ["No."]}
    with ScriptedModel(script) as model:
        assert statuses(build(model).invoke(TASK)) == {"E1": "failed"}


def test_a_write_whose_result_cannot_be_kept_is_not_tried_again(build, calls):
    def pay():
        calls.append("pay")
        return object()

    with ScriptedModel({"planner": ["#E1 = pay[]"], "checker": ["Answer: Paid."]}) as model:
        build(model, pay, read_only=[]).invoke(TASK)
    assert calls == ["pay"]


def test_the_solver_can_say_what_is_missing(invoke, build, calls):
    script = {
        "planner": ["#E1 = search[Orrin]"],
        "checker": ["Thought: Half of it.\nMissing: her home town", "Answer: Tolna"],
        "replan": ["#E2 = search[Ines Varga]"],
    }
    with ScriptedModel(script) as model:
        assert invoke(build(model), TASK)["answer"] == "Tolna"
    assert "her home town" in model.calls[2].question
    assert calls == ["Orrin", "Ines Varga"]


def test_a_plan_with_a_mistake_is_completed(build, calls):
    script = {"planner": ["#E1 = search[Orrin]\n#E2 = fly[x]\n"], "replan": ["#E2 = mail[done]"]}
    with ScriptedModel(script | {"checker": ["ok"]}) as model:
        build(model).invoke(TASK)
    assert calls == ["Orrin", "mail done"]


def test_a_safe_tool_is_tried_again_before_any_model_is_asked(build):
    faults = [RuntimeError("Busy.")]

    def flaky():
        """Fails once."""
        if faults:
            raise faults.pop()

    tool = StructuredTool.from_function(flaky, metadata={"safe_to_repeat": True})
    with ScriptedModel(["#E1 = flaky[]", "ok"]) as model:
        assert statuses(build(model, tool).invoke(TASK)) == {"E1": "ok"}


def test_a_person_approves_the_fitted_value_and_it_is_not_extracted_again(build, calls, thread):
    def greet(name: Literal["Ines Varga", "Tom Reeve"]):
        calls.append(f"greet {name}")

    script = {"planner": ["#E1 = search[Orrin]\n#E2 = greet[#E1]"], "extractor": ["Ines Varga"]}
    with ScriptedModel(script | {"checker": ["ok"]}) as model:
        graph = build(model, greet, approve_tools=["greet"], checkpointer=InMemorySaver())
        assert graph.invoke(TASK, thread)["__interrupt__"][0].value["args"] == {
            "name": "Ines Varga"
        }
        graph.invoke(Command(resume={"type": "approve"}), thread)
    assert calls == ["Orrin", "greet Ines Varga"]


def test_a_step_fans_out_with_no_further_planner_call(build, calls):
    script = {"planner": ["#E1 = llm[List them.]\n#E2 = mail[Hi #item] for each #E1"]}
    with ScriptedModel(script | {"worker": ["- Ann\n- Bob"], "checker": ["ok"]}) as model:
        build(model).invoke(TASK)
    assert sorted(calls) == ["mail Hi Ann", "mail Hi Bob"]


def test_an_empty_list_is_a_finding_and_needs_no_repair(build):
    script = {"planner": ["#E1 = llm[List the late orders.]"], "worker": ["[]"]}
    output = build(ScriptedModel(script | {"checker": ["Answer: None is late."]})).invoke(TASK)
    assert (output["answer"], output["repairs"]) == ("None is late.", 0)


@pytest.fixture
def pay(calls):
    """It refuses the name kim, but only once."""
    refusals = {"kim": "Try the full name."}

    def pay(to: str):
        if refusal := refusals.pop(to, None):
            raise ValueError(refusal)
        calls.append(f"pay {to}")

    return pay


def test_the_steps_of_a_repaired_run_make_each_write_once_when_reused(build, calls, pay, tmp_path):
    model = ScriptedModel(["#E1 = pay[kim]", "#E2 = pay[Kim Lee]", "ok"])
    steps = build(model, pay).invoke(TASK)["steps"]
    save_plan("Pay.", steps, path := tmp_path / "plan.json")
    for given in TASK | {"saved_plan": steps}, load_plan(path):
        calls.clear()
        build(ScriptedModel(["ok"]), pay).invoke(given)
        assert calls == ["pay Kim Lee"]


@pytest.mark.parametrize(
    ("plan", "patch", "doubtful"),
    [
        ("#E1 = pay[#item] for each #input.people", "#E2 = pay[Kim Lee]", "E1"),
        ("#E1 = pay[kim]\n#E2 = mail[Paid.]", "#E3 = pay[Kim Lee]\n#E4 = mail[Paid.]", "E2"),
    ],
)
def test_a_step_that_a_repair_may_have_covered_is_not_guessed_at(build, pay, plan, patch, doubtful):
    task = TASK | {"inputs": {"people": ["ann", "kim"]}}
    steps = build(ScriptedModel([plan, patch, "ok"]), pay).invoke(task)["steps"]
    with pytest.raises(PlanError, match=f"{doubtful}.*later steps may do"):
        build(ScriptedModel([]), pay).invoke(task | {"saved_plan": steps})


@pytest.mark.parametrize("stream", [True, False])
def test_nor_is_a_write_that_llm_compiler_planned_again(pay, stream, tmp_path):
    model = ScriptedModel(['1. pay("kim")', "Replan: No.", '2. pay("Kim Lee")', "Answer: ok"])
    steps = create_llm_compiler(model, [pay], stream=stream).invoke(TASK)["steps"]
    with pytest.raises(PlanError, match="later steps may do"):
        save_plan("Pay.", steps, tmp_path / "plan.json")
