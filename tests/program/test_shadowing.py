"""A variable may have the name of a tool, of `answer` or of `inputs`."""

import pytest

from agentgraphs.errors import PlanError
from tests.program import shop as shops
from tests.program.sequential import Shop, in_cpython, in_pattern
from tests.program.test_prefetch import started_ahead

pytestmark = pytest.mark.sample(3)


@pytest.mark.parametrize(
    ("source", "meaning"),
    [
        ("get = get(1); put(get); put(get(2))", "x = get(1); put(x); put(get(2))"),
        ("answer = str(put(1)); answer(answer)", "answer(str(put(1)))"),
        ("def f():\n get = get(1)\n return get\nput(f())", "put(get(1))"),
        ("for put in 'ab': put(put)", "put('a'); put('b')"),
        ("put([get(get) for get in [1, 2]])", "put([get(1), get(2)])"),
        ("get = 1; put(list(map(get, [1, 2])))", "put([get(1), get(2)])"),
        ("get = 1; put(sorted([1, 2, 3], key=get))", "put(sorted([1, 2, 3], key=get))"),
        ("get = 1; put(rows(key=get))", "put(rows(1))"),
        ("get = 1; del get; put(get(2))", "put(get(2))"),
        ("get = lambda a, b: a + b; put(get(1, 2))", "put(3)"),
        (
            "def f(get): return get('ab')\nput([f(len), f(str.upper), get(1)])",
            "put([2, 'AB', get(1)])",
        ),
        ("get = rows; put(get(1))", "put(rows(1))"),
    ],
)
def test_a_call_reaches_the_tool_unless_the_variable_is_callable(source, meaning):
    plain, shop = Shop(), Shop()

    assert in_pattern(source, shop.tools) == in_cpython(meaning, plain.tools)
    assert shop.writes == plain.writes != []


def test_later_programs_have_both_the_variable_and_the_function():
    output = shops.Shop().run(
        "answer = 'a'\nlook = look(answer)\nprint(look)",
        "print(look('b'))",
        "pass\nanswer(answer + look + look('c'))",
    )

    assert output["answer"] == "aAC"
    assert [step["line"] for step in output["steps"]] == [2, 1, 2]


def test_each_program_starts_with_the_real_inputs():
    shadow = "inputs = inputs['port']\nprint(inputs)"
    shop = shops.Shop().build("print(1)", shadow, shadow, "answer(look(inputs['port']))")

    output = shop.start(inputs={"port": "Dravik"})

    assert [one["printed"] for one in output["rounds"][1:3]] == ["Dravik\n"] * 2
    assert output["answer"] == "DRAVIK"


def test_a_bad_call_by_a_shadowed_name_stops_the_first_write():
    shop = Shop()
    with pytest.raises(PlanError, match=r"Line 3: .*no argument 'kee'"):
        in_pattern("get = get(1)\nput(get)\nget(kee=2)", shop.tools)
    assert shop.calls == []


@pytest.mark.parametrize(
    ("source", "started"),
    [
        ("read = read('a')\nanswer([read, read('b')])", ["read a", "read b"]),
        (
            "def f(k):\n read = read(k)\n return read\nanswer([f('a'), f('b')])",
            ["read a", "read b"],
        ),
        ("require = 1\nrequire('a')\nanswer(read('b'))", ["require a"]),
    ],
)
def test_the_lookahead_sees_the_real_call(source, started, monkeypatch):
    monkeypatch.setattr("agentgraphs.program.prefetch.lookahead.MAX_SECONDS", 10)
    assert started_ahead(source) == started
