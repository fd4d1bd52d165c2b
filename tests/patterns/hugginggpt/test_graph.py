import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, Expert, PlanError, create_hugginggpt, declare
from agentgraphs.testing import ScriptedModel

TASK = {"task": "Put 'hello' into French."}
PLAN = "#E1 = translation[hello]"


@pytest.fixture
def ran():
    return []


@pytest.fixture
def translators(ran):
    def translator(language):
        @declare(read_only=True)
        def translate(text: str) -> str:
            ran.append(language)
            return f"{text} in {language}"

        description = f"Translates into {language}."
        return Expert(translate, kind="translation", name=language, description=description)

    return [translator("german"), translator("french")]


def model_for(plan=PLAN, **script):
    return ScriptedModel({"planner": plan, "solver": "Done."} | script)


def test_only_the_chosen_expert_runs(invoke, translators, ran):
    with model_for(selector="**French**, rather than german.") as model:
        output = invoke(create_hugginggpt(model, translators), TASK)
    planner, selector, solver = model.calls
    assert ran == ["french"]
    assert output["experts"] == {"E1": "french"}
    assert output["steps"][0]["tool"] == "translation"
    assert "french" not in planner.text
    assert "german: Translates into german.\nfrench: Translates into french." in selector.text
    assert TASK["task"] in selector.text
    assert "hello in french" in solver.text
    assert output["usage"]["by_role"]["selector"]["model_calls"] == 1


def test_one_expert_needs_no_selection(translators):
    for experts, settings in [(translators[:1], {}), (translators, {"shortlist": 1})]:
        output = create_hugginggpt(model_for(), experts, **settings).invoke(TASK)
        assert output["experts"] == {"E1": "german"}
        assert output["usage"]["model_calls"] == 2


def test_a_step_waits_for_what_it_refers_to_though_after_omits_it(invoke, translators):
    plan = """[{"id": "E1", "tool": "translation", "args": {"text": "#E2"}, "after": []},
               {"id": "E2", "tool": "translation", "args": {"text": "hi"}, "after": []}]"""
    output = invoke(create_hugginggpt(model_for(plan), translators[:1]), TASK)
    assert output["results"]["E1"]["value"] == "hi in german in german"


def test_selections_and_steps_that_need_none_run_together(invoke, translators):
    barrier = threading.Barrier(3, timeout=20)

    @declare(read_only=True)
    def meet() -> int:
        return barrier.wait()

    def select(call):
        barrier.wait()
        return "french"

    plan = f"{PLAN}\n#E2 = translation[#E1]\n#E3 = meet[]"
    output = invoke(create_hugginggpt(model_for(plan, selector=select), [*translators, meet]), TASK)
    assert [result["status"] for result in output["results"].values()] == ["ok"] * 3


def test_a_kind_is_parsed_as_a_read_only_if_all_its_experts_read(translators):
    def publish(text: str) -> str:
        return text

    plan = '#E1 = translation["hello" or "hi"]'
    output = create_hugginggpt(model_for(plan), translators[:1]).invoke(TASK)
    assert output["results"]["E1"]["value"] == '"hello" or "hi" in german'
    experts = [*translators, Expert(publish, kind="translation")]
    with pytest.raises(PlanError, match="one pair of quotes"):
        create_hugginggpt(model_for(planner=lambda _: plan), experts).invoke(TASK)


def test_an_empty_plan_gets_a_direct_reply(translators, ran):
    output = create_hugginggpt(model_for("No expert is needed."), translators).invoke(TASK)
    assert (output["answer"], output["steps"], ran) == ("Done.", [], [])


@pytest.mark.parametrize("reply", ["Not german: french.", "Instead of `German`, use French."])
def test_an_expert_that_is_ruled_out_does_not_run(translators, ran, reply):
    create_hugginggpt(model_for(selector=reply), translators).invoke(TASK)
    assert ran == ["french"]


@pytest.mark.parametrize(
    "reply", ["frenchman", "german or french", "german is wrong, so french", "Not german."]
)
def test_a_bad_choice_is_repaired(translators, ran, reply):
    model = model_for(selector=[reply, "french"])
    create_hugginggpt(model, translators).invoke(TASK)
    assert "one of: german, french" in model.calls[2].question
    assert ran == ["french"]


def test_a_failed_selection_is_a_result_and_never_data(translators, ran):
    @declare(read_only=True)
    def today() -> str:
        return "Monday"

    plan = f"{PLAN}\n#E2 = llm[Shorten #E1]\n#E3 = today[]"
    model = model_for(plan, selector=lambda call: "Nobody.")
    results = create_hugginggpt(model, [*translators, today]).invoke(TASK)["results"]
    assert [results[f"E{n}"]["status"] for n in (1, 2, 3)] == ["failed", "skipped", "ok"]
    assert "FAILED: The selector gave no usable reply" in model.calls[-1].question
    assert ran == []


def test_the_budget_can_refuse_a_selection(invoke, translators, ran):
    output = invoke(create_hugginggpt(model_for(), translators, budget=Budget(model_calls=2)), TASK)
    assert (output["stop_reason"], output["results"]["E1"]["status"]) == ("budget", "skipped")
    assert ran == []


def test_approval_is_by_expert_and_nothing_is_chosen_twice(invoke, thread, translators, ran):
    def select(call):
        return "french" if "[b]" in call.question else "german"

    model = model_for("#E1 = translation[a]\n#E2 = translation[b]", selector=select)
    graph = create_hugginggpt(
        model, translators, approve_tools=["french"], checkpointer=InMemorySaver()
    )
    [pause] = invoke(graph, TASK, thread)["__interrupt__"]
    assert (pause.value["name"], ran) == ("french", ["german"])
    output = invoke(graph, Command(resume={"type": "approve"}), thread)
    assert ran == ["german", "french"]
    assert output["experts"] == {"E1": "german", "E2": "french"}
    assert output["usage"]["model_calls"] == len(model.calls) == 4


def test_a_reviewer_can_name_an_expert(thread, translators, ran):
    graph = create_hugginggpt(
        model_for(), translators, review_plan=True, checkpointer=InMemorySaver()
    )
    [step] = graph.invoke(TASK, thread)["__interrupt__"][0].value["steps"]
    graph.invoke(Command(resume={"type": "edit", "steps": [step | {"tool": "french"}]}), thread)
    assert ran == ["french"]


def test_a_saved_plan_needs_no_planner(translators):
    step = {"id": "E1", "tool": "translation", "args": {"text": "#item"}, "each": "#input.words"}
    graph = create_hugginggpt(model_for([], selector=["french"]), translators)
    output = graph.invoke(TASK | {"saved_plan": [step], "inputs": {"words": ["a", "b"]}})
    assert output["results"]["E1"]["value"] == ["a in french", "b in french"]
    with pytest.raises(PlanError, match="Unknown tool 'painting'"):
        graph.invoke(TASK | {"saved_plan": [{"id": "E1", "tool": "painting"}]})


def test_a_kind_may_have_hyphens_and_an_expert_may_be_async(invoke):
    async def shout(text: str) -> str:
        return text.upper()

    graph = create_hugginggpt(
        model_for("#E1 = text-to-text[hi]"), [Expert(shout, kind="text-to-text")]
    )
    assert invoke(graph, TASK)["results"]["E1"]["value"] == "HI"


def test_experts_of_one_kind_must_be_interchangeable(translators):
    def other(sentence: str) -> str:
        return sentence

    with pytest.raises(ConfigError, match="german and other are both of the kind 'translation'"):
        create_hugginggpt(model_for(), [*translators, Expert(other, kind="translation")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "two words"}, "one word"),
        ({"kind": "k", "takes": {"photo": "image"}}, "'photo'.*text"),
        ({"kind": "k", "takes": "image"}, "must map parameters"),
        ({"kind": "k", "gives": bytes}, "A type is a word"),
    ],
)
def test_a_bad_expert_is_refused(settings, message):
    def echo(text: str) -> str:
        return text

    with pytest.raises(ConfigError, match=message):
        Expert(echo, **settings)
