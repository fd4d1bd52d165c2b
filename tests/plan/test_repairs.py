"""A plan that would be misread runs nothing, and its planner is told what to write."""

import pytest

from agentgraphs import create_adaptive, create_hugginggpt, create_llm_compiler, create_rewoo
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(4)

PATTERNS = pytest.mark.parametrize(
    "create", [create_rewoo, create_llm_compiler, create_adaptive, create_hugginggpt]
)
FIRST = "#E1 = look[A1]\n"


def run(create, *plans):
    """What was sent, and all that the model was asked."""
    sent, replies = [], iter(plans)

    def look(order: str):
        """Look an order up."""
        return "Oslo"

    def send(text: str):
        """Send a text."""
        sent.append(text)
        return "sent"

    def reply(call):
        if call.prompt in ("planner", "replan"):
            return next(replies, "")
        return "Answer: done"

    model = ScriptedModel(reply)
    create(model, [look, send], read_only=["look"]).invoke({"task": "Deal with order A1."})
    return sent, "\n".join(call.question for call in model.calls)


@PATTERNS
@pytest.mark.parametrize(
    ("plan", "advice"),
    [
        ("#E2 = send[wrong] if #E1.eligible", "no conditions"),
        ("#E2 = send[wrong] (only if it is eligible)", "no conditions"),
        ("#E2 = send[#item] for each #E1 where #item.due", "no conditions"),
        ("#E2 = send[#E1[*].id]", "tool[#item.field] for each #E1"),
        ("If #E1.eligible:\n#E2 = send[wrong]\nElse:\n#E3 = send[worse]", "no conditions"),
        ("#E2 = send[wrong]\n\nDo that only if it is eligible.", "no conditions"),
        ("Plan: If it is eligible, send.\n#E2 = send[wrong]", "no conditions"),
        ("#E2 = send[gate #E12]", "#!E12"),
        ('#E2 = send("A fee of $1 applies")', "${1}"),
    ],
)
def test_a_misleading_plan_is_repaired(create, plan, advice):
    sent, asked = run(create, FIRST + plan, "#E5 = send[right]")
    assert sent == ["right"]
    assert advice in asked


@PATTERNS
def test_a_condition_in_json_is_repaired(create):
    sent, asked = run(create, '[{"tool": "send", "args": "wrong", "if": 1}]', "#E1 = send[right]")
    assert sent == ["right"]
    assert "Unknown key: if" in asked


@PATTERNS
@pytest.mark.parametrize(
    ("plan", "text"),
    [
        ("#E1 = send[draft]\n</think>\n#E1 = send[final]", "final"),
        ("#E1 = send[gate #!E12]", "gate #E12"),
        (FIRST + "#E2 = send(\"awk '{print \\$1}'\")", "awk '{print $1}'"),
        (r'#E1 = send["C:\Users\tom\notes.txt"]', r"C:\Users\tom\notes.txt"),
    ],
)
def test_the_tool_gets_what_was_meant(create, plan, text):
    assert run(create, plan)[0] == [text]
