import pytest

from agentgraphs.errors import PlanError
from agentgraphs.plan.order import by_depth, dependencies
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.validate import check_plan
from tests.plan.examples import SCOPE, TOOLS, search, step


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def test_optional_keys_are_filled_in_a_fresh_copy():
    saved = [{"id": "E1", "tool": "Save", "args": {"doc": {"a": (1,)}}, "each": None}]
    [checked] = check_plan(saved, SCOPE)
    assert checked == step(1, "save", {"doc": {"a": [1]}})
    assert checked["args"]["doc"] is not saved[0]["args"]["doc"]


def test_gaps_and_forward_references_are_fine():
    plan = [search(2, "#E7 in #input.city"), search(7, "#item")]
    assert check_plan(plan, SCOPE) == plan


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("#E1 = search[x]", "list of steps"),
        ([3], "Step 1: .*object"),
        ([{"tool": "now"}], 'Step 1: "id"'),
        ([{"id": "E1"}], 'Step E1: "tool"'),
        ([step(1, "now", [])], '"args"'),
        ([search(1, "x", after="E2")], '"after"'),
        ([search(1, "x", depends_on=[])], "Unknown key: depends_on"),
        ([search(1, {1, 2})], "JSON values"),
        ([search(1, float("nan"))], "JSON values"),
        ([search(1, {1: 2})], "keys"),
        ([step(1, "fly", {})], "Step E1: Unknown tool 'fly'.*search, echo"),
        ([search(1, "a"), search(1, "a")], "Step E1: Duplicate"),
        ([search(1, "#E4")], "Step E1: .*#E4"),
        ([search(1, "a", after=["E4"])], "Step E1: .*#E4"),
        ([search(1, "#input.town")], "Unknown input 'town'.*city"),
        ([search(1, "#E1")], "cycle: E1 -> E1"),
        ([search(1, "#E2"), search(2, "x", after=["E1"])], "cycle: E1 -> E2 -> E1"),
        ([step(1, "add", {"a": 1})], "Missing required argument of add: b"),
        ([step(1, "add", {"a": 1, "b": 2, "c": 3})], "Unknown argument 'c'.*a, b"),
        ([search(1, "#item", each="the #input.cities")], "one reference"),
        ([search(1, "#item", each="#item")], "one reference"),
        ([search(1, "#item", each="#E3")], "#E3"),
        ([search(1, "x", each="#input.cities")], "write #item"),
        ([search(1, nested(33))], "nested more than 32"),
        ([search(1, "x")] * 5_001, "5,000 steps"),
        ([search(1, "x" * 2_000_001)], "2,000,000 characters"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(plan, message):
    with pytest.raises(PlanError, match=message):
        check_plan(plan, SCOPE)


def test_shared_and_circular_values_are_refused():
    vast, circular = ["x" * 100], []
    circular.append(circular)
    for _ in range(30):
        vast = [vast, vast]
    for value, message in [(vast, "longer"), (circular, "nested")]:
        with pytest.raises(PlanError, match=message):
            check_plan([search(1, value)], SCOPE)


def test_a_replan_that_numbers_from_one_gets_fresh_ids():
    plan = [search(1, "#E1 #E2"), search(2, "#E1 #E2"), search(3, "#E2", after=["E1"])]
    assert check_plan(plan, Scope(TOOLS, earlier=["E1", "E2"])) == [
        search(3, "#E1 #E2"),
        search(4, "#E3 #E2"),
        search(5, "#E4", after=["E3"]),
    ]


def test_a_missing_tool_can_fall_back_to_the_model():
    plan = [search(1, "x"), step(2, "translate", {"text": "#E1"}, purpose="Put French in #E2")]
    _, stand_in = check_plan(plan, Scope(TOOLS, fallback=True))
    assert stand_in["tool"] == "llm"
    assert all(part in stand_in["args"]["prompt"] for part in ("French", "translate", "#E1"))
    assert dependencies(stand_in) == ["E1"]


def test_dependencies_come_from_each_references_and_after():
    fan_out = search(9, ["#item #E2", {"k": "#E10.a #E2"}], each="#E1.rows", after=["E3", "E1"])
    assert dependencies(fan_out) == ["E1", "E2", "E10", "E3"]


def test_order_is_by_depth_then_as_written():
    plan = [search(1, "#E4"), search(2, "#E1"), search(3, "#E99"), search(4, "x")]
    assert [each["id"] for each in by_depth(plan)] == ["E3", "E4", "E1", "E2"]


@pytest.mark.slow
def test_the_longest_chain_needs_no_recursion():
    plan = [search(n, f"#E{n + 1}") for n in range(1, 5_000)] + [search(5_000, nested(32))]
    assert by_depth(check_plan(plan, SCOPE)) == plan[::-1]
