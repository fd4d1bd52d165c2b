import re

import pytest
from langchain_core.tools import tool

from agentgraphs import ConfigError, create_react, create_rewoo, create_tree_of_thoughts
from agentgraphs.core.model.profiles import FULL_ANSWER, SHORT_ANSWER
from agentgraphs.evaluation import evaluate
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator
from tests.contract.cases import task_for
from tests.contract.conftest import Pattern

pytestmark = pytest.mark.sample(1)

INVENTED = re.compile("Halden|Salt Harbour|Skarv|Mia buys|jug|goats|Ada")
FULL = "# Refunds\n\n1. Can I return it?\nAnswer: Yes.\n\n## Time\n2. How soon?\nAnswer: Monday"


def scripted(tokens=None, script=("", "Answer: 4")):
    return ScriptedModel(script, profile={"max_input_tokens": tokens} if tokens else {})


def has_examples(call):
    return len(call.messages) > 2


@pytest.mark.parametrize(
    ("tokens", "profile", "is_small"),
    [
        (None, None, False),
        (8_192, None, True),
        (32_000, None, False),
        (8_192, "large", False),
        (1_000_000, "small", True),
    ],
)
def test_the_context_selects_the_profile_unless_the_caller_does(tokens, profile, is_small):
    model = scripted(tokens)
    create_rewoo(model, [calculator], profile=profile).invoke({"task": "2 + 2?"})
    assert list(map(has_examples, model.calls)) == [is_small, is_small]
    assert ("Picks a fact" in model.calls[0].text) == is_small
    assert ("#E1.field" in model.calls[0].text) != is_small


def test_each_role_has_its_own_profile_and_an_embedded_model_is_small(monkeypatch):
    planner, solver = scripted(script=[""]), scripted(script=["Answer: 4"])
    monkeypatch.setattr(
        "agentgraphs.core.runtime.options.resolve_model",
        lambda spec: solver if spec == "local:big.gguf" else spec,
    )
    create_rewoo(planner, [calculator], models={"solver": "local:big.gguf"}).invoke({"task": "?"})
    assert (has_examples(planner.calls[0]), has_examples(solver.calls[0])) == (False, True)


@pytest.mark.parametrize("wrong", [{"profile": "tiny"}, {"evidence_chars": 10}])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        create_rewoo(scripted(), **wrong)


@pytest.mark.parametrize("name", PATTERNS)
def test_one_script_serves_both_profiles_and_a_large_model_sees_no_examples(name):
    small, large = Pattern(name), Pattern(name)
    large.search.metadata = small.search.metadata = {"role": "search"}
    task = {"task": task_for("alpha")}
    assert (
        small.build(profile="small").invoke(task)["answer"] == large.build().invoke(task)["answer"]
    )
    assert not any(INVENTED.search(call.text) for call in large.model.calls)


@pytest.mark.parametrize("profile", ["small", "large"])
def test_own_prompts_and_examples_hold_under_either_profile(profile):
    model = scripted()
    own = {"prompts": {"solver": "Be kind."}, "examples": [("Greet.", "#E1 = llm[Say hello]")]}
    create_rewoo(model, [calculator], profile=profile, **own).invoke({"task": "?"})
    planner, solver = model.calls
    assert [m.text for m in planner.messages[1:-1]] == ["Task: Greet.", "#E1 = llm[Say hello]"]
    assert solver.text.startswith("Be kind.")
    assert has_examples(solver) == (profile == "small")


def test_a_planner_whose_system_text_is_replaced_is_still_shown_the_notation():
    model = scripted()
    create_rewoo(model, [calculator], prompts={"planner": "Plan. {tools}"}).invoke({"task": "?"})
    assert "#E1 = calculator[" in model.calls[0].text


@pytest.mark.parametrize(
    ("name", "plan"),
    [
        (
            "rewoo",
            "#E1 = orders[]\n#E2 = llm[List the late ones as JSON. #E1.rows]\n"
            "#E3 = note[text=#item.id] for each #E2\n"
            '#E4 = note[text="#{E1.rows[0].id}x #input.who #!E1"] after #E3',
        ),
        (
            "llm_compiler",
            '1. orders()\n2. llm(prompt="List the late ones as JSON. ${1}")\n'
            "3. note(text=#item.id) for each $2\n"
            "4. note(text=$1.rows[0].id) after $3",
        ),
    ],
)
@pytest.mark.parametrize(("late", "first"), [('[{"id": "B"}]', ["B"]), ("[]", [])])
def test_the_language_that_is_taught_runs(name, plan, late, first):
    noted = []

    @tool
    def orders():
        """List orders."""
        return {"rows": [{"id": "A"}, {"id": "B"}]}

    @tool
    def note(text: str):
        """Write a note."""
        noted.append(text)

    graph = factory(name)(
        ScriptedModel([plan, late, "Done."]), [orders, note], read_only=["orders"]
    )
    graph.invoke({"task": "Note the late orders.", "inputs": {"who": "Kim"}})
    assert noted == [*first, "Ax Kim #E1" if name == "rewoo" else "A"]


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("rewoo", ["", f"Answer: {FULL}"]),
        ("rewoo", ["", f"Thought: Two questions.\nAnswer: {FULL}"]),
        ("llm_compiler", ["", f"Answer: {FULL}"]),
        ("adaptive", [f"Answer: {FULL}"]),
        ("react", [f"Thought: I know.\nAnswer: {FULL}"]),
        ("plan_execute", ["1. Read.", f"Answer: {FULL}"]),
        ("plan_execute", ["1. Read.\n2. Write.", "Answer: Read.", f"Answer: {FULL}"]),
        ("plan_and_solve", [f"Plan first.\nFinal answer: {FULL}", f"Answer: {FULL}"]),
        ("self_discover", ["1", "- Read.", "1. Read.", f"1. Read.\nFinal answer: {FULL}"]),
    ],
)
def test_a_full_answer_stays_whole(name, script):
    graph = factory(name)(ScriptedModel(script), [calculator])
    assert graph.invoke({"task": "Write an FAQ."})["answer"] == FULL


def test_a_proposer_may_give_a_full_answer():
    model = ScriptedModel(lambda call: f"Answer:\n{FULL}" if call.prompt == "proposer" else "sure")
    assert create_tree_of_thoughts(model).invoke({"task": "Write an FAQ."})["answer"] == FULL


@pytest.mark.parametrize(
    ("scorer", "asked"), [("exact", SHORT_ANSWER), (lambda answer, expected: 1, FULL_ANSWER)]
)
def test_an_evaluation_that_compares_words_asks_for_short_answers(scorer, asked):
    model = ScriptedModel(lambda _: "4")
    questions = [{"question": "2 + 2?", "answer": "4"}]
    evaluate(questions, {"mine": create_react(model)}, scorers=scorer, progress=False)
    create_react(model).invoke({"task": "2 + 2?"})
    assert asked in model.calls[0].text
    assert FULL_ANSWER in model.calls[1].text
