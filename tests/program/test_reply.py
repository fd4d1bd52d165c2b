"""Which replies run, which are the answer, and which are sent back."""

import json

import pytest

from agentgraphs.errors import PlanError
from agentgraphs.program.reply import find_program, with_last_value_printed, words_so_far
from tests.program.lookahead import programs_of
from tests.program.sequential import Shop
from tests.program.shop import code

FUNCTIONS = programs_of([], Shop().tools).functions
WRITE, READ, BACK = "put(1)\nanswer('Done.')", "answer(get(1))", "sent back"


def found(text="", calls=(), *, is_native):
    try:
        return find_program(text, [*calls], FUNCTIONS, is_native=is_native)
    except PlanError:
        return BACK


@pytest.mark.parametrize(
    ("text", "from_blocks", "from_native"),
    [
        (code(WRITE), WRITE, BACK),
        (WRITE, WRITE, BACK),
        (f"~~~python\n{WRITE}\n~~~", WRITE, BACK),
        (f"```tool_code\n{WRITE}\n```", WRITE, BACK),
        (code(READ), READ, READ),
        (f"I will look.\n{code(READ)}", READ, BACK),
        (code('put("""\n```\nx\n```\n""")'), 'put("""\n```\nx\n```\n""")', BACK),
        (f"I have not run it:\n{code(WRITE)}", BACK, BACK),
        (f"I have not run it:\n{code('print(list(map(put, [1])))')}", BACK, BACK),
        (f"{code(WRITE)}\nOr:\n{code(WRITE)}", BACK, BACK),
        (f"<code>\n{WRITE}\n</code>", BACK, BACK),
        (f"Code: ```python\n{WRITE}```", BACK, BACK),
        (f"I will pay now.\n\n{WRITE}", BACK, BACK),
        ("```\nput(1\n```", BACK, BACK),
        (json.dumps({"code": WRITE}), BACK, BACK),
        ('{"name": "put", "arguments": {}}', BACK, BACK),
        (f"Like this:\n{code('print(2 + 2)')}", "print(2 + 2)", None),
        (f"It would be:\n```text\n{WRITE}\n```", None, None),
        (f"Try:\n{code('answer = 2;print(answer)')}", "answer = 2;print(answer)", None),
        ("I called `put(1)`.", None, None),
        ('It gave:\n```json\n{"a": 1}\n```', None, None),
    ],
)
def test_code_in_text(text, from_blocks, from_native):
    assert (found(text, is_native=False), found(text, is_native=True)) == (from_blocks, from_native)


def call(source, name="run_python"):
    return {"name": name, "args": {"code": source}}


@pytest.mark.parametrize(
    ("calls", "source"),
    [
        ([call(WRITE)], WRITE),
        ([call("get(1)"), call("get(2)")], "get(1)\nget(2)"),
        ([call(READ), call(WRITE)], BACK),
        ([call(WRITE, name="put")], BACK),
        ([call(None)], BACK),
        ([call("put(1)") | {"error": "The call was cut off."}], BACK),
    ],
)
def test_native_calls(calls, source):
    assert found("I am on it.", calls, is_native=True) == source


@pytest.mark.parametrize(
    ("last", "printed"),
    [
        ("rows[:2]", True),
        ("len(rows)", True),
        ("rows[0].keys()", True),
        ("get(2)", False),
        ("rows.append(1)", False),
        ("print(rows)\nrows", False),
    ],
)
def test_a_last_expression_is_printed(last, printed):
    source = with_last_value_printed(f"rows = get(1)\n{last}", FUNCTIONS)
    assert source == f"rows = get(1)\n{f'print({last})' if printed else last}"


@pytest.mark.parametrize(
    "text",
    ["Let me look that up.", code(WRITE * 9), WRITE * 9, "rows = get(1) + get(2) + get(3) + 1"],
)
def test_neither_code_nor_a_short_remark_is_streamed(text):
    assert not any(words_so_far(text[:end]) for end in range(len(text) + 1))
