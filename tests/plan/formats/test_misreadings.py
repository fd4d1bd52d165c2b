"""Text that could be misread into a write that nobody meant, and its harmless look-alikes."""

import pytest

from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call
from agentgraphs.plan.parse import read_plan
from agentgraphs.plan.scope import Scope
from tests.plan.examples import schema

TOOLS = {
    "get": schema(order_id="string"),
    "refund": schema(1, order_id="string", amount="number"),
    "pay": schema(2, to="string", amount="number", note="string"),
    "mail": schema(to="string", body="string"),
    "delete": schema(path="string"),
}
UNDECLARED = Scope(TOOLS)
WRITES = Scope(TOOLS, read_only=["get"])
READS = Scope(TOOLS, read_only=list(TOOLS))
GET, REFUND = "#E1 = get[A1]\n", '#E2 = refund[order_id="A1"]'
may_write = pytest.mark.parametrize("scope", [UNDECLARED, WRITES], ids=["all write", "get reads"])


@may_write
@pytest.mark.parametrize(
    "text",
    [
        *(f"{GET}{mark}{REFUND}" for mark in ["# ", "#", "// ", "-- ", "- # ", "## ", "/*\n"]),
        f"{GET}<!--\n{REFUND}\n-->",
        f"{GET}~~{REFUND}~~",
        f"# {REFUND}",
        f"#E1 = get[A1]  # {REFUND}",
        '1. get("A1")\n# 2. refund(order_id="A1")\n3. join()',
        '## 1. refund("A1")\n2. get("A1")',
        '# SOLVER: a\n# TOOL: refund\n# PARAMS: {"order_id": "A1"}',
    ],
)
def test_a_commented_out_step_is_refused(text, scope):
    with pytest.raises(PlanError, match="commented out"):
        read_plan(text, scope)


@may_write
@pytest.mark.parametrize(
    "text",
    [
        '### 1. get("A1")\n### 2. refund("A1")',
        f"# Plan\n## Fetch\n{GET}## Refund\nPay the money back.\n{REFUND}",
        f"Here is the plan:\n<!-- two steps -->\n{GET}\n---\nThen pay it back.\n{REFUND}",
        f"{GET}### Step 2: Refund\nPlan: Pay it back.\n{REFUND}",
        f"{GET}{REFUND}\n\nLet me know if you need anything else!",
        f"{GET}{REFUND}\nIf you have any questions, feel free to ask.",
        f"{GET}Plan: Tell Kim to call if she has questions.\n{REFUND}",
        f"{GET}Plan: Notify the customer when the parcel will arrive.\n{REFUND}",
        f"{GET}Plan: Mail the SI team.\n{REFUND}",
        f"{GET}Plan: Once the order is fetched, refund only the amount provided.\n{REFUND}",
    ],
)
def test_headings_and_remarks_that_leave_no_doubt_are_read(text, scope):
    assert [step["tool"] for step in read_plan(text, scope)] == ["get", "refund"]


@may_write
@pytest.mark.parametrize(
    "call",
    [
        'refund[id="A1", amount=5]',
        "refund[id=A1, amount=5]",
        'refund[order_id: "A1", amount: 5]',
        "refund[A1, 5 USD]",
        "refund[A1, 1,250]",
        "pay[kim, 1,250]",
        "mail[to: kim, body: Hi]",
        'delete["a.txt", "b.txt"]',
        'delete[file="a.txt"]',
        'mail(to="k", body=f"Total {$1.total}")',
        'mail(to="k", body=str($1.total))',
        'mail(to="k", body=$1.name + " hello")',
    ],
)
def test_malformed_arguments_are_refused_in_a_plan_and_in_an_action(call, scope):
    with pytest.raises(PlanError, match=r"does not fit|not worked out"):
        read_plan(f"{GET}#E2 = {call}", scope)
    with pytest.raises(PlanError, match=r"does not fit|not worked out"):
        read_call(call, TOOLS, scope.read_only)


@pytest.mark.parametrize(
    "text", ["a.txt, b.txt", '"a" and "b"', "file=a.txt", '["a", "b"]', "dirname(#E1)"]
)
def test_doubtful_text_is_refused_only_for_a_write(text):
    assert read_call(f"delete[{text}]", TOOLS, ["delete"])[1] == {"path": text}
    with pytest.raises(PlanError, match="one pair of"):
        read_call(f"delete[{text}]", TOOLS)


@pytest.mark.parametrize("text", ['"a", "b"', 'file="a"', "path: a", "{E1.email}"])
def test_a_tool_that_reads_gets_any_text(text):
    assert read_plan(f"{GET}#E2 = delete[{text}]", READS)[1]["args"] == {"path": text}


@may_write
@pytest.mark.parametrize("call", [r'delete[path=r"C:\tmp, ]"]', r"delete(r'C:\tmp, ]')"])
def test_a_raw_string_is_read_as_typed(call, scope):
    assert read_plan(f"#E1 = {call}", scope)[0]["args"] == {"path": r"C:\tmp, ]"}


@may_write
@pytest.mark.parametrize("to", ["{E1.email}", "{{ E1 }}", "${E1}", "{#E1.email}", "E1.email"])
def test_a_placeholder_that_is_no_reference_is_refused(to, scope):
    as_json = f'[{{"tool": "get", "args": "A1"}}, {{"tool": "delete", "args": {{"path": "{to}"}}}}]'
    for text in [f'{GET}#E2 = mail[to="{to}", body="Hi"]', as_json]:
        with pytest.raises(PlanError, match="is no reference"):
            read_plan(text, scope)


@may_write
@pytest.mark.parametrize(
    "line",
    [
        *["OR", "**Option B**", "Case damaged: pay", "Plan B: pay"],
        *(
            f"Plan: {purpose}"
            for purpose in [
                *["Refund, provided it is damaged.", "Refund where damaged is true."],
                *["Refund (damaged only).", "Refund in the event of damage.", "Refund as needed."],
                *["Refund, subject to a check.", "Refund contingent on damage", "Fallback: pay"],
                *["Refund once damage is confirmed.", "Conditionally refund.", "Optionally pay."],
                *["Alternatively, refund.", "Refund; skip for intact orders.", "Damaged? Then pay"],
                *["Do not run this step yet.", "Notify Kim when the parcel arrives."],
                *["Tell Kim to call if it is damaged.", "Reembolsar SI está dañado."],
            ]
        ),
    ],
)
def test_an_alternative_or_a_condition_before_a_write_is_refused(line, scope):
    text = f"{GET}{line}\n{REFUND}"
    with pytest.raises(PlanError, match="sets a condition"):
        read_plan(text, scope)
    assert len(read_plan(text, READS)) == 2


@pytest.mark.parametrize("aside", ["TAI", "Damaged orders:", "Plan: Pay.\nKim must say yes."])
def test_no_aside_stands_between_steps_before_a_write(aside):
    text = f"{GET}{aside}\n#E3 = get[A2]\n{REFUND}"
    with pytest.raises(PlanError, match="between steps"):
        read_plan(text, WRITES)
    assert len(read_plan(text, READS)) == 3


@may_write
@pytest.mark.parametrize(
    "remark",
    ["Let me know if you want the refund.", "Let me know if you want E2.", "Only if you agree!"],
)
def test_a_closing_remark_that_leaves_a_step_open_is_refused(remark, scope):
    with pytest.raises(PlanError, match="sets a condition"):
        read_plan(f"{GET}{REFUND}\n{remark}", scope)
