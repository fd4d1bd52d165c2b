from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call
from agentgraphs.plan.parse import PlanStream, read_plan
from agentgraphs.plan.references import items_of, substitute
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.validate import check_plan
from agentgraphs.plan.write import write_plan
from tests.plan.examples import READS, SCOPE, TOOLS, search, step

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

LENIENT = Scope(TOOLS, earlier=["E1"], fallback=True, read_only=["search", "add", "find"])
PUNCTUATION = [*"[](){}\"'\\,:=#$.*` \n10", "#E1", "$1", "${1}", "#item", "query=", "x"]
PLAN_PIECES = [
    *PUNCTUATION,
    *["\n#E1 = search[", "\n#E2 = add[", "\n1. find(", "\n2. save(", "]\n", ")\n", "#E2", "join()"],
    *["\nSOLVER: a", "\nTOOL: echo", "\nPARAMS: ", "\nDEPENDS_ON: ", "{a}", "Plan: ", " for each "],
    *['[{"tool": "now"', '{"steps": ', ', "id": ', ', "args": ', ', "after": ', "}]", " after "],
]


def texts(pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(codec="utf-8"), max_size=14).map(
        "".join
    )


def json_values(text):
    leaves = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | text
    return st.recursive(leaves, lambda v: st.lists(v) | st.dictionaries(text, v), max_leaves=5)


def outcome(read, *args):
    try:
        return sorted(read(*args), key=lambda each: each["id"])
    except PlanError:
        return "refused"


def streamed(text, size, scope=READS):
    stream = PlanStream(scope)
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    return [each for chunk in chunks for each in stream.feed(chunk)] + stream.close()


@pytest.mark.slow
@seeded
@given(texts(PLAN_PIECES), st.integers(1, 9), st.sampled_from([SCOPE, READS, LENIENT]))
def test_any_text_is_read_or_refused_alike_in_any_chunks(text, size, scope):
    assert outcome(streamed, text, size, scope) == outcome(read_plan, text, scope)


@seeded
@given(st.sampled_from(list(TOOLS)), texts(PUNCTUATION), st.sampled_from(["[]", "()"]))
def test_any_call_is_read_or_refused(tool, text, brackets):
    with suppress(PlanError):
        name, args = read_call(f"{tool}{text.join(brackets)}", TOOLS)
        assert name == tool
        assert args.keys() <= TOOLS[tool]["properties"].keys()


@pytest.mark.slow
@seeded
@given(st.sampled_from(["id", "purpose", "tool", "args", "after", "each"]), json_values(st.text()))
def test_any_data_is_checked_or_refused(key, value):
    checked = outcome(check_plan, [{**search(1, "x"), key: value}], SCOPE)
    assert checked == "refused" or check_plan(checked, SCOPE) == checked


@pytest.mark.slow
@seeded
@given(texts(PUNCTUATION), json_values(texts(PUNCTUATION)))
def test_any_reference_is_resolved_or_refused(text, value):
    with suppress(PlanError):
        assert substitute({"x": f"#E1{text}"}, {"E1": value}, {}).keys() == {"x"}
    with suppress(PlanError):
        assert isinstance(items_of(search(2, "#item", each="#E1"), {"E1": value}, {}), list)


@pytest.mark.slow
@seeded
@given(texts(PUNCTUATION), json_values(texts(PUNCTUATION)), st.sampled_from(["rewoo", "calls"]))
@example("#E1À", None, "calls")
@example("A=", None, "rewoo")
@example("#E1", None, "calls")
def test_a_written_plan_reads_back(text, value, style):
    plan = [
        step(1, "now", {}, purpose="Start."),
        step(2, "find", {"query": text}, after=["E1"]),
        step(3, "double", {"x": value}),
        search(4, f"#item {text}", each="#E1[0]"),
    ]
    if (valid := outcome(check_plan, plan, SCOPE)) != "refused":
        assert read_plan(write_plan(valid, style, TOOLS), SCOPE) == valid


# Work that grew with the square of these sizes would outlast the time-out many times over.
@pytest.mark.slow
@pytest.mark.parametrize("start", ["", "#E1 = find[", "1. add(", "SOLVER: a\nTOOL: echo\nPARAMS: "])
@pytest.mark.parametrize(
    "piece", [*'[{( *#1a"\\', "{\n", ",'", '"a",', "#E1 = ", "#E1.a", "${1", '{a["', '{"a":1}']
)
def test_repetition_takes_linear_time(start, piece):
    text = start + piece * (200_000 // len(piece)) + {"#": "]", "1": ")"}.get(start[:1], "")
    # Only steps that read are streamed, and only those that write get every check.
    steps = outcome(streamed, text, 7, replace(SCOPE, read_only=["add"]))
    assert steps == "refused" or len(steps) <= 1


@pytest.mark.slow
def test_the_largest_plan_fits_on_one_line():
    text = " ".join(f"#E{n} = search[{'x' * 300} #E{n + 1}]" for n in range(1, 5_000))
    assert len(streamed(f"{text} #E5000 = now[]", 5)) == 5_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x" * 2_000_001, "2,000,000 characters"),
        ("".join(f"{n}. now()\n" for n in range(5_001)), "5,000 steps"),
        (f"1. total(numbers={'[' * 33}{']' * 33})", "nested"),
        (f'[{{"tool": "total", "args": {{"numbers": {"[" * 33}{"]" * 33}}}}}]', "nested"),
        (f'SOLVER: a\nTOOL: total\nPARAMS: {{"numbers": {"[" * 9_999}', "nested"),
    ],
    ids=["characters", "steps", "calls", "json", "blocks"],
)
def test_limits(text, message):
    with pytest.raises(PlanError, match=message):
        read_plan(text, SCOPE)
