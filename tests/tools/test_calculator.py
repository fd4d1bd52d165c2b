import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentgraphs.errors import ToolError
from agentgraphs.tools import calculator


def calculate(expression):
    return calculator.invoke({"expression": expression})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("41^0.43", 41**0.43),
        ("2 * 3^2", 18),
        ("1,250 * 3", 3750),
        ("1,234,567.5 + .5", 1234568),
        ("15% * 80", 12),
        ("15 % of 80", 12),
        ("12 / 15%", 80),
        ("50% - 0.25", 0.25),
        ("15 % 4", 3),
        ("15%4", 3),
        ("7 % -3", -2),
        ("$18 * 2", 36),
        ("-€1,000 + €5", -995),
        ("80 * (1 + 15%)", 92),
        ("80 + 15% * 80", 92),
        ("80 - 15% of 80", 68),
        ("200 * (1 - 10% - 5%)", 170),
        ("20% + 5%", 0.25),
        ("1200 * (1 + 6% / 12)", 1206),
        ("2024 - 10 - 12", 2002),
        ("6 \N{MULTIPLICATION SIGN} 3 ÷ 2 \N{MINUS SIGN} 1", 8),
        ("3 x 4", 12),
        ("2(3 + 4)", 14),
        ("[1 + 2] * 3", 9),
        ("√16 + √(4 + 5) + 3² + 3!", 22),
        ("08 + 1.05", 9.05),
        ("1e-05 * 1E5", 1),
        ("9 * 2 =", 18),
        (' "9 *\n2 = ?" ', 18),
        ("5 - -3", 8),
        ("max(1, 250)", 250),
        ("pow(1,250) + max(1000,2000)", 2001),
        ("max(1,250, 900)", 1250),
        ("max(10,20,2000) / 10 + min(1, 2)", 201),
        ("max((1 + (2)),10,20)", 20),
        ("max(1,2) * 1,000", 2000),
        ("sqrt(1,600)", 40),
        ("round(1,234.567, 1)", 1234.6),
        ("round(3.14159,2)", 3.14),
        ("round(2.5) + round(2.675, 2)", 5.68),
        ("round(-2.5)", -3),
        ("sum([1, 2, 3]) + Mean(1, 2)", 7.5),
        ("log10(1000) + log(8, 2) + ln(e)", 7),
        ("comb(10 / 2, 2)", 10),
        ("36 / 2", 18),
        ("0.1 + 0.2", 0.3),
        ("0.1 + 0.2 - 0.3", 0),
        ("1000000.1 - 1000000", 0.1),
        ("sqrt(2)^2", 2),
        ("sin(pi) + cos(radians(60))", 0.5),
        ("123456789012.34 + 0.01", 123456789012.35),
        ("2^62 + 1", 2**62 + 1),
        ("2**64+1", 2**64 + 1),
        ("21!", 51_090_942_171_709_440_000),
        ("1.5e30 + 1", 15 * 10**29 + 1),
        ("exp(100)", math.exp(100)),
        ("10^30 / 3", 10**30 / 3),
        ("7000000^2", 49_000_000_000_000),
        ("0.1 + 0.2 == 0.3", True),
        ("3 >= 4", False),
        (18, 18),
        (-2.5, -2.5),
    ],
)
def test_works_out(expression, value):
    result = calculate(expression)
    assert (result, type(result)) == (value, type(value))


def test_a_result_is_precise_enough_for_the_next_step():
    assert calculate(f"{calculate('1 / 3')} * 3") == 1


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "too large"),
        ("3999999^3999999", "too large"),
        ("(3/2)^(10^9)", "too large"),
        ("factorial(10^9)", "too large"),
        ("comb(10^9, 10^8)", "too large"),
        ("round(1, -10^9)", "too large"),
        ("1e999", "too large"),
        ("'a' * 10^9", "not arithmetic"),
        ("1 << 10^9", "not arithmetic"),
        ("1+" * 600 + "1", "limit is 1000"),
        ("-" * 900 + "1", "too many operations"),
        ("(1).real", "not arithmetic"),
        ("open(1)", "no function open"),
        ("1 / 0", "divides by zero"),
        ("(-8)^0.5", "cannot be worked out"),
        ("sqrt(1, 2)", "cannot be worked out"),
        ("max(1,000,2,500)", "ambiguous"),
        ("max(1,250)", "ambiguous"),
        ("sum(1,250,3,400)", "ambiguous"),
        ("80 + 15%", r"ambiguous. Write 80 \* \(1 \+ 15%\)"),
        ("$80 - 15 %", "ambiguous"),
        ("2 * (40 * 2 + -15%)", "ambiguous"),
        ("80 + (10% + 5%)", "ambiguous"),
        ("1 + 79 + 15% / 2", "ambiguous"),
        ("15% 80", "ambiguous"),
        ("15%(80)", "ambiguous"),
        ("(10 + 5)% + 3", "ambiguous"),
        ("6 / 2(1 + 2)", "ambiguous"),
        ("2024-05-31 - 2024-05-01", "Dates cannot"),
        ("5/31/2024 + 30", "Dates cannot"),
        ("$5 + 50¢", "one currency"),
        ("3²³", "ambiguous"),
        ("1,5 * 2", "not arithmetic"),
        ("5 #E1 * 2", "not arithmetic"),
        ("1; 2", "not arithmetic"),
        ("x = 5", "not arithmetic"),
        ("23 tickets * 137", "not arithmetic"),
        ("", "not arithmetic"),
    ],
)
def test_refuses(expression, cause):
    with pytest.raises(ToolError, match=cause):
        calculate(expression)


def test_prose_gets_a_short_error():
    with pytest.raises(ToolError, match="Give only numbers") as raised:
        calculate("Dravik is a port town of 4,100 people. " * 10 + "- 517")
    assert len(str(raised.value)) < 120


@settings(deadline=None, database=None, derandomize=True, max_examples=500)
@given(st.lists(st.sampled_from([*"019.,+-*/^%()[]!e x=<", "max(", "round(", "log(", "99"])))
def test_any_text_gives_a_number_or_a_tool_error(pieces):
    try:
        result = calculate("".join(pieces))
    except ToolError as error:
        result = error
    assert isinstance(result, int | float | ToolError)


def test_agrees_with_the_gsm8k_annotations(data):
    for problem in data("gsm8k.jsonl"):
        for step in problem["calculations"]:
            assert calculate(step["expression"]) == pytest.approx(float(Fraction(step["value"])))
