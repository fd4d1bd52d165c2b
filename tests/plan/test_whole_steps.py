"""Nothing that belongs to a step goes unread, and no text is changed on its way to a tool."""

import json
import re
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call
from agentgraphs.plan.parse import PlanStream, read_plan
from agentgraphs.plan.references import substitute
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.validate import check_plan
from agentgraphs.plan.write import write_plan
from tests.plan.examples import READS, SCOPE, TOOLS, schema, step

seeded = settings(
    derandomize=True, deadline=None, max_examples=200, database=None, phases=[Phase.generate]
)
DECLARED = replace(SCOPE, read_only=["search", "now"])
LINES, CALLS = "#E1 = now[]\n", "1. now()\n"
BLOCKS = "SOLVER: a\nTOOL: now\n\nSOLVER: b\nTOOL: echo\nPARAMS: "
JSON = '[{"tool": "now"}, {"tool": "echo", "args": {"text": "A1"}'


@pytest.mark.parametrize("scope", [SCOPE, DECLARED], ids=["undeclared", "declared"])
@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{LINES}#E2 = echo[A1]{tail}"
            for tail in [
                *[
                    " if #E1.due",
                    " unless late",
                    " (only if due)",
                    " nur bei Bedarf",
                    "（如果合格）",
                ],
                *[".upper()", " * 2", " && echo[A2]", " else #E3 = echo[A2]", "  # when due"],
                *[" after #E1 succeeds", "\nOnly if it is due.", "\nvain kun #E1 on tosi"],
                *["\necho[A2]", "\n3. echo(A2)", "\nPlan: Skip it unless it is due."],
                *['\n{"tool": "now"}', "\nSOLVER: a\nTOOL: now"],
            ]
        ),
        *(
            f"{LINES}{before}#E2 = echo[A1]"
            for before in [
                *["If due, ", "Jos erääntynyt, ", "If #E1 is true:\n", "Else:\n  ", "Jos #E1:\n"],
                *["Plan: If the order is due, refund it.\n", "Plan: Refund it when it is due.\n"],
                *["Plan: Check if it is due, and if so refund it.\n", "计划：如果合格就退款。\n"],
                *["Plan: Si es elegible, reembolsar.\n", "Plan: Jos #E1.due, palauta.\n"],
                "Plan: If it is due, go on.\n#E3 = llm[Write a note]\nPlan: Send it.\n",
            ]
        ),
        *(f"{LINES}#E2 = echo[#E1{part}]" for part in ["[*].id", "[1:]", ".*", ".strip()", "[]"]),
        f"{LINES}#E2 = echo[#item] for each #E1 where #item.due",
        f"{LINES}#E2 = echo[#item] for each #E1[:3]",
        f"{LINES}#E2 = echo[#item] for each #E1 for each #E1.rows",
        f"{LINES}#E2 = echo[A1 if #E1.due]",
        f"{LINES}#E2 = echo[gate \\#E1]",
        f"echo[A0]\n{LINES}",
        f'{CALLS}2. echo("A1") if $1',
        f'{CALLS}2. echo("A1" if $1.due else "")',
        f'{CALLS}2. echo("Dear " + $1.name)',
        f'{CALLS}2. join()\n3. echo("A1")',
        f'{CALLS}2. echo("A1")\n3. join()\nOnly do so if it is due.',
        f'{BLOCKS}{{"text": "A1"}} if {{a}}',
        f'{BLOCKS}{{"text": "A1"}}\nWHEN: {{a}}',
        f'{BLOCKS}{{"text": "A1"}}\n\nGUARD: {{a}}',
        f'{BLOCKS}{{"text": "A1"}}\n\nDo so if it is due.',
        f'{BLOCKS}{{"text": "A1"}}\nDEPENDS_ON: [a] is true',
        f"{BLOCKS}one line\nand another",
        f'{JSON}, "if": "#E1.due"}}]',
        f'{JSON}, "条件": "#E1"}}]',
        f'{JSON}, "input": "A2"}}]',
        f'{JSON}, "purpose": "If it is due, refund it."}}]',
        f"{JSON}}}]\nRun the second only if it is due.",
        f'{JSON}}}]\n[{{"tool": "now"}}]',
        f"{JSON}}}]\n#E3 = now[]",
        f'{{"steps": {JSON}}}], "else": []}}',
    ],
)
def test_what_a_step_cannot_do_is_refused(text, scope):
    with pytest.raises(PlanError):
        read_plan(text, scope)


@pytest.mark.parametrize(
    "text",
    [
        "Plan: Check if A1 is due.\n#E1 = echo[A1]",
        "Plan: Find out when it was paid, and see if it is due.\n#E1 = echo[A1]",
        'Plan: Send "If in doubt, call".\n#E1 = echo[A1]',
        "Plan: If it exists, find it.\n#E1 = search[A1] (the order)",
        "#E1 = echo[A1].\nLet me know if that helps.",
        '#E1 = echo["Call us if #item is late"]',
    ],
)
def test_what_sets_no_condition_on_a_write_is_read(text):
    assert len(read_plan(text, DECLARED)) == 1


def test_a_saved_step_that_writes_has_no_conditional_purpose():
    with pytest.raises(PlanError, match="sets a condition"):
        check_plan([step(1, "echo", {"text": "A1"}, purpose="If due, refund.")], DECLARED)


@pytest.mark.parametrize("scope", [SCOPE, DECLARED], ids=["undeclared", "declared"])
@pytest.mark.parametrize("text", ["A fee of $1 applies", "awk '{print $1}'", "You won $1!"])
def test_a_dollar_that_may_be_text_must_say_what_it_is(text, scope):
    def read(written):
        return read_plan(f'{CALLS}2. echo("{written}")', scope)[1]["args"]["text"]

    with pytest.raises(PlanError, match=r"\$\{1\}.*\\\$1"):
        read(text)
    assert read(text.replace("$", "\\$")) == text
    assert read(text.replace("$1", "${1}")) == text.replace("$1", "#E1")


@pytest.mark.parametrize("text", ["$1 + $1", "$1 population"])
def test_a_dollar_in_a_sum_or_a_query_is_a_result(text):
    steps = read_plan(f'{CALLS}2. search("{text}")', DECLARED)
    assert steps[1]["args"] == {"query": text.replace("$", "#E")}


def test_an_escape_is_not_renamed():
    steps = read_plan(f"{LINES}#E2 = echo[#E1 at #!E1]", Scope(TOOLS, earlier=["E1"]))
    assert steps[1]["args"] == {"text": "#E2 at #!E1"}


@pytest.mark.parametrize("name", ["查天气", "मौसम", "gh/list_issues", "mcp:read", "3d_render"])
def test_any_name_and_punctuation_in_every_notation(name):
    tools, given = {name: schema(text="string")}, "#input.city的天气"
    for text in [
        f"#E1 = {name}[{given}]",
        f"＃E1＝{name}［{given}］。",
        f'1. {name}("{given}")',
        f"1．{name}（text＝“{given}”）",
        f"SOLVER：甲\nTOOL：{name}\nPARAMS：{given}",
        json.dumps([{"tool": name, "args": {"text": given}}]),
    ]:
        [only] = read_plan(text, Scope(tools, ["city"]))
        assert only["tool"] == name
        assert substitute(only["args"], {}, {"city": "北京"}) == {"text": "北京的天气"}
    assert read_call(f"Action：{name}[x]", tools) == (name, {"text": "x"})


def ids(steps):
    return [each["id"] for each in steps]


def test_a_stream_holds_a_write_and_all_after_it():
    stream = PlanStream(DECLARED)
    assert ids(stream.feed(f"{CALLS}Thought: Send.\n2. echo(a)\n3. now()\n")) == ["E1"]
    assert ids(stream.close()) == ["E2", "E3"]


@pytest.mark.parametrize("opening", ["<think>\n", "Let me try a draft.\n"])
@pytest.mark.parametrize("draft", ["1. echo(draft)\n2. join()\n", "1. fly()\n"])
def test_a_stream_starts_nothing_from_reasoning(opening, draft):
    stream = PlanStream(READS)
    assert stream.feed(f"{opening}{draft}") == []
    assert stream.feed(f"</think>\n{CALLS}") == [step(1, "now", {})]
    assert stream.close() == []


def test_a_draft_that_has_started_is_reported():
    stream = PlanStream(READS)
    stream.feed(f"1. search(draft)\n</think>\n{CALLS}")
    with pytest.raises(PlanError, match="was a draft"):
        stream.close()


def texts(*pieces):
    piece = st.sampled_from(pieces) | st.characters(codec="utf-8")
    return st.lists(piece, min_size=1, max_size=8).map("".join)


@pytest.mark.slow
@seeded
@given(
    texts(
        *"[](){}\"'\\,=#$!“”， \n\tntb",
        *["#E1", "#!E1", "$1", "${1}", "#input.city", "C:", " if ", "</think>", "\n#E3 = now[]"],
    )
)
def test_any_text_survives_every_notation_or_is_refused(text):
    escaped = re.sub(r"#(?=!*\{?(?:E[0-9]|input\.|item))", "#!", text, flags=re.IGNORECASE)
    plan = [step(1, "now", {}), step(2, "echo", {"text": escaped})]
    for style in ("rewoo", "calls"):
        assert read_plan(write_plan(plan, style, TOOLS), DECLARED) == plan
    assert substitute(plan[1]["args"], {}, {}) == {"text": text}

    args = json.dumps({"text": escaped}, ensure_ascii=False)
    by_hand = [json.dumps(plan), f"{LINES}#E2 = echo[{args}]", BLOCKS + args]
    if text.isprintable():
        quoted = escaped.replace("\\", "\\\\").replace("'", "\\'")
        by_hand += [f"{LINES}#E2 = echo['{quoted}']", f"{LINES}#E2 = echo[text='{quoted}']"]
    for written in by_hand:
        with suppress(PlanError):
            assert read_plan(written, DECLARED) == plan


@seeded
@given(
    st.sampled_from([f"{LINES}#E2 = echo[A1]", f'{CALLS}2. echo("A1")', f'{BLOCKS}{{"text": 1}}']),
    texts(*" .,;()[]*#?", " # ", "if ", "#E1", "$1", " after #E1", " for each #E1", "now[]", "x"),
    st.sampled_from([SCOPE, DECLARED]),
)
def test_what_is_appended_to_a_step_counts_or_is_refused(plan, tail, scope):
    tail = " ".join(tail.split("\n"))
    with suppress(PlanError):
        if read_plan(plan + tail, scope) == read_plan(plan, scope):
            assert not re.search(r"\w", tail)


# Work that grew with the square of these sizes would outlast the time-out many times over.
@pytest.mark.slow
@pytest.mark.parametrize("start", ["Plan: ", f"{LINES}#E2 = echo[a]", f"{CALLS}2. echo($1.a "])
@pytest.mark.parametrize("piece", [" ", "\n", "\t[", "( ", "“", " '", ' \\"', "a:", "see if "])
def test_long_runs_take_linear_time(start, piece):
    with suppress(PlanError):
        assert len(read_plan(f"{start}{piece * (60_000 // len(piece))}x)", SCOPE)) <= 2
