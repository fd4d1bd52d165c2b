import json

import pytest

from agentgraphs import PlanError
from agentgraphs.patterns.shared.agenda.lists import read_items, split_executor
from agentgraphs.plan.scope import Scope


@pytest.mark.parametrize(
    "text",
    [
        "1. Find x\n2. Add 1.5",
        "Here is my plan:\n\n1) Find x\n\n2) Add 1.5\n\nGood luck.",
        "Step 1: Find x\nStep 2: Add 1.5",
        "### Step 1:\nFind x\n### Step 2:\nAdd 1.5",
        "**1. Find x**\n2. **Add** 1.5",
        "```\n  1. Find\n     x\n  2. Add 1.5\n```",
        "- Find x\n* Add 1.5",
        '```json\n{"steps": ["Find x", "Add 1.5"]}\n```',
    ],
)
def test_a_list_is_read_through_its_markup(text):
    assert read_items(text) == ["Find x", "Add 1.5"]


def test_sub_points_stay_with_their_step_and_powers_are_not_bold():
    assert read_items("1. Buy:\n   1. eggs\n- jam\n2. Take 2**3**2") == [
        "Buy: 1. eggs - jam",
        "Take 2**3**2",
    ]


@pytest.mark.parametrize("text", ["", "None", "3.5 is the answer.", "10:30 is too late.", "[]"])
def test_prose_has_no_items(text):
    assert read_items(text) == []


def test_other_json_is_sent_back():
    with pytest.raises(PlanError, match="numbered lines"):
        read_items('{"steps": [{"do": "x"}]}')


def test_recorded_plans_are_read_whole(data):
    plans = [row["text"] for row in data("plans_structured.jsonl") if row["schema"] == "Plan"]
    assert plans
    for text in plans:
        assert read_items(text) == json.loads(text)["steps"]


@pytest.mark.parametrize(
    "text",
    [
        "1. Find the order\nIf it is damaged:\n2. Refund it",
        "1. Refund it\n\nOnly do so if it is damaged.",
        "1. Refund it\nOR\n2. Replace it",
        '{"steps": ["Refund it"], "note": "only if it is damaged"}',
    ],
)
def test_a_condition_outside_the_steps_is_sent_back(text):
    with pytest.raises(PlanError, match="numbered"):
        read_items(text)


def test_a_wrapped_line_stays_with_its_step_and_a_closing_remark_does_not():
    text = "1. Refund it\nif it is damaged\n\nLet me know if you need anything else!"
    assert read_items(text) == ["Refund it if it is damaged"]


def test_wide_punctuation_marks_steps_and_executors():
    items = read_items("1．查找：订单\n2、退款\n3）通知")
    assert items == ["查找：订单", "退款", "通知"]
    assert split_executor(items[0], Scope({"查找": {}, "支付": {}})) == ("查找", "订单")
