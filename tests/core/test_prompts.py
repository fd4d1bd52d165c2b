import pytest
from pydantic import BaseModel

from agentgraphs import Budget, ConfigError, ModelError, create_rewoo
from agentgraphs.core.evidence import Evidence
from agentgraphs.core.replies import read_answer
from agentgraphs.testing import ScriptedModel, ScriptError


def planner_call(**options):
    with ScriptedModel(["", "ok"]) as model:
        create_rewoo(model, **options).invoke({"task": "Use {tools}."})
    return model.calls[0]


def test_a_text_replaces_the_system_part_and_braces_in_values_stay():
    call = planner_call(prompts={"planner": 'Plan {task} as {"a": {"b": 1}}'})
    assert call.messages[0].text == 'Plan Use {tools}. as {"a": {"b": 1}}'
    assert call.question == "Task: Use {tools}."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_prompts_come_from_a_folder(tmp_path, encoding):
    (tmp_path / "planner").mkdir()
    (tmp_path / "Planner.md").write_text("Plan the café.\r\n", encoding)
    (tmp_path / "planner" / "user.md").write_text("{{Goal}}: {task}", encoding)
    call = planner_call(prompts=tmp_path)
    assert (call.messages[0].text, call.question) == ("Plan the café.", "{Goal}: Use {tools}.")


def test_a_missing_prompt_folder_is_named(tmp_path):
    with pytest.raises(ConfigError, match="gone"):
        planner_call(prompts=tmp_path / "gone")


def test_examples_replace_the_built_in_ones():
    call = planner_call(examples=[("Greet.", "#E1 = llm[Say hello]")])
    assert [message.text for message in call.messages[1:-1]] == [
        "Task: Greet.",
        "#E1 = llm[Say hello]",
    ]


def test_a_structured_answer_is_repaired_a_bounded_number_of_times():
    class Size(BaseModel):
        metres: int

    model = ScriptedModel(
        ["", "It is twelve.", '{"metres": "far"}', 'So:\n```json\n{"metres": 12}\n```']
    )
    assert create_rewoo(model, response_format=Size).invoke({"task": "?"})["output"] == {
        "metres": 12
    }
    assert "metres: Input should be a valid integer" in model.calls[-1].question
    with pytest.raises(ModelError, match="no usable reply"):
        create_rewoo(ScriptedModel(lambda _: "Twelve."), response_format=Size).invoke({"task": "?"})


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Thought: So.\nAnswer: 4\nAnswer: is a word", "4\nAnswer: is a word"),
        ("It adds up. **Final answer:** 4", "4"),
        ("Q: a\nAnswer: b\nQ: c\nAnswer: d", "Q: a\nAnswer: b\nQ: c\nAnswer: d"),
        ("Four.", "Four."),
    ],
)
def test_the_answer_is_read_from_a_reply(reply, answer):
    assert read_answer(reply) == answer


def test_short_evidence_stays_whole_beside_long_evidence():
    text = Evidence([("A", "short"), ("B", "x" * 9000), ("C", "y" * 9000)]).render(1000)
    assert "<result>short</result>" in text
    assert 400 < text.count("x") == text.count("y") < 500


def test_a_passage_that_two_searches_found_is_written_once():
    found = {"status": "ok", "value": [{"title": "Ell", "source": "s", "text": "A river."}]}
    steps = [{"id": n, "tool": "search", "args": {}, "purpose": ""} for n in ("E1", "E2")]
    assert Evidence.of(steps, {"E1": found, "E2": found}).render(1000).count("A river.") == 1


@pytest.mark.parametrize("limit", [{"model_calls": 0}, {"seconds": -1}, {"tokens": "9"}])
def test_a_budget_must_be_positive(limit):
    with pytest.raises(ConfigError, match=next(iter(limit))):
        Budget(**limit)


def test_the_scripted_model_is_strict():
    with pytest.raises(ScriptError, match="no reply for 'worker'"):
        create_rewoo(ScriptedModel({"planner": ["#E1 = llm[Hi]"]})).invoke({"task": "?"})
    with pytest.raises(ScriptError, match="not used"), ScriptedModel(["one", "two"]) as model:
        model.invoke("Hi")
