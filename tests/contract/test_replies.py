"""Under every pattern, a reply that is not whole is repaired or fails. It is never acted on."""

from itertools import count

import pytest
from langchain_core.messages import AIMessage

from agentgraphs.errors import PlanError, ReplyError
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import COMMON, code_of, task_for

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}
SPOILT = "spoilt"


def spoil(text):
    """A reply like the right one, but wrong, and with its last sentence unfinished."""
    return text.replace("alpha", SPOILT).replace("ALPHA", SPOILT).strip("\n.?") + f" {SPOILT}"


def ending(text, reason):
    return AIMessage(text, response_metadata={"finish_reason": reason})


FAULTS = {
    "cut off": lambda text: ending(spoil(text).partition("\n")[0], "length"),
    "refused": lambda text: ending(spoil(text).partition("\n")[0], "refusal"),
    "filter": lambda text: ending(spoil(text).partition("\n")[0], "content_filter"),
    "thinking": lambda text: f"<think>\n{spoil(text)}\n",
}


def run_with(pattern, change):
    """Run the pattern's case, with `change(n, text)` in place of its n-th reply."""
    script, numbers = COMMON | pattern.case.script, count()
    script.setdefault("replan", script.get("planner"))
    pattern.model = ScriptedModel(lambda call: change(next(numbers), script[call.prompt](call)))
    return pattern.build().invoke(TASK)


@pytest.mark.parametrize("fault", FAULTS)
def test_whichever_reply_is_not_whole_it_reaches_no_tool_and_no_answer(pattern, fault):
    calls = run_with(pattern, lambda _, text: text)["usage"]["model_calls"]
    for which in range(calls):
        try:
            output = run_with(pattern, lambda n, t, m=which: FAULTS[fault](t) if n == m else t)
        except ReplyError as error:
            assert fault in str(error)
        else:
            assert SPOILT not in output["answer"]
            assert code_of("alpha") in output["answer"] or fault in ("refused", "filter")
        assert not any(SPOILT in call.text for call in pattern.model.calls)
    assert SPOILT not in str(pattern.searched)


@pytest.mark.parametrize("fault", ["cut off", "refused", "filter"])
def test_a_model_that_never_finishes_fails_with_the_cause(pattern, fault):
    try:
        output = run_with(pattern, lambda _, text: FAULTS[fault](text))
    except (ReplyError, PlanError) as error:
        assert fault in str(error)
    else:
        assert output["stop_reason"] == "budget"
        assert SPOILT not in output["answer"]
    assert not pattern.searched


def test_an_empty_reply_is_never_the_answer(pattern):
    with pytest.raises(ReplyError, match=r"empty|no answer|no usable"):
        run_with(pattern, lambda *_: "")


@pytest.mark.parametrize("opening", ["<think>\n", ""])
def test_what_is_drafted_while_reasoning_is_not_read(pattern, opening):
    plain = run_with(pattern, lambda _, text: text)
    output = run_with(pattern, lambda _, t: f"{opening}Perhaps:\n{spoil(t)}\nNo.\n</think>\n\n{t}")
    assert output["answer"] == plain["answer"]
    assert output["usage"]["model_calls"] == plain["usage"]["model_calls"]
    assert SPOILT not in str(pattern.searched)


def test_markers_may_be_bold_and_have_a_full_width_colon(pattern):
    def restyle(_, text):
        for word in ("Thought", "Action", "Answer", "Score", "Verdict", "Topic"):
            text = text.replace(f"{word}: ", f"**{word.upper()}\uff1a**")
        return text

    plain, output = run_with(pattern, lambda _, text: text), run_with(pattern, restyle)
    assert output["answer"] == plain["answer"]
    assert output["usage"]["model_calls"] == plain["usage"]["model_calls"]
