import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from agentgraphs import Budget, create_llm_compiler, create_react, create_rewoo
from agentgraphs.core.model.reply import check
from agentgraphs.errors import ReplyError
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(2)

TASK = {"task": "Pay."}


def ended(text="The dose is 1", **metadata):
    return AIMessage(text, response_metadata=metadata)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (ended(finish_reason="length"), "cut off"),
        (ended(finish_reason="model_length"), "cut off"),
        (ended(finish_reason="MAX_TOKENS"), "cut off"),
        (ended(stop_reason="model_context_window_exceeded"), "cut off"),
        (ended(stopReason="max_tokens"), "cut off"),
        (ended(done_reason="length"), "cut off"),
        (ended(status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "cut off"),
        (ended("<think>So", finish_reason="stop"), "cut off"),
        (ended(status="incomplete", incomplete_details={"reason": "content_filter"}), "filter"),
        (ended(finish_reason="RECITATION"), "recitation"),
        (ended(finish_reason="SAFETY"), "safety"),
        (ended(stopReason="guardrail_intervened"), "guardrail"),
        (ended("", prompt_feedback={"block_reason": "OTHER"}), "blocked the prompt"),
        (ended(stop_reason="refusal"), "refused"),
        (AIMessage("", additional_kwargs={"refusal": "I can't."}), "I can't."),
        (AIMessage([{"type": "refusal", "refusal": "I can't."}]), "I can't."),
        (ended(finish_reason="MALFORMED_FUNCTION_CALL"), "not valid"),
    ],
)
def test_each_providers_word_for_an_unfinished_reply_is_known(message, cause):
    assert cause in check(message).fault


@pytest.mark.parametrize(
    "reason", [None, "stop", "STOP", "end_turn", "stop_sequence", "tool_use", "completed", "eos"]
)
def test_a_finished_reply_has_no_fault(reason):
    assert not check(ended(finish_reason=reason, prompt_feedback={"block_reason": 0})).fault


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (ended("You owe 1", finish_reason="length"), "cut off"),
        (ended("You owe 1", finish_reason="content_filter"), "filter"),
        (ended("", finish_reason="stop"), "empty"),
    ],
)
def test_an_unfinished_llm_step_fails_and_is_not_passed_on(reply, cause):
    def mail(text: str):
        """Send."""

    plan = "#E1 = llm[Write the letter]\n#E2 = mail[#E1]"
    model = ScriptedModel({"planner": plan, "worker": lambda _: reply, "solver": "No."})
    results = create_rewoo(model, [mail], max_replans=0).invoke(TASK)["results"]
    assert cause in results["E1"]["error"]
    assert results["E2"]["status"] == "skipped"


def test_a_cut_off_answer_that_the_budget_cannot_mend_is_not_given():
    model = ScriptedModel(["No steps.", ended("The total is 12", finish_reason="length")])
    output = create_rewoo(model, budget=Budget(model_calls=2)).invoke(TASK)
    assert output["stop_reason"] == "budget"
    assert "12" not in output["answer"]


def test_a_model_that_reports_no_finish_reason_still_streams(invoke):
    model = GenericFakeChatModel(messages=iter(["No calls are needed.", "Answer: 4"]))
    assert invoke(create_llm_compiler(model), TASK)["answer"] == "4"


def page(name: str):
    """Fetch."""
    return "word " * 20_000


@pytest.mark.parametrize("error", [ContextOverflowError("No."), ValueError("prompt is too long")])
@pytest.mark.parametrize("create", [create_rewoo, create_react])
def test_a_prompt_that_overflows_is_sent_again_with_less_evidence(invoke, create, error):
    def reply(call):
        if len(call.text) > 12_000:
            raise error
        if "word word" in call.text:
            return "Words."
        return tool_calls(("page", {"name": "a"})) if call.tools else "#E1 = page[a]"

    output = invoke(create(ScriptedModel(reply, tool_calling=True), [page]), TASK)
    assert (output["answer"], output["stop_reason"]) == ("Words.", "done")


def test_a_prompt_with_no_evidence_to_trim_is_not_sent_again():
    model = ScriptedModel([ContextOverflowError("Too long.")])
    with pytest.raises(ReplyError, match="Too long"):
        create_rewoo(model).invoke(TASK)
