"""What a tracer shows of a run."""

import re

from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.contract.cases import task_for

TASK = {"task": "Refund my orders."}


def orders() -> list[str]:
    """List the orders."""
    return ["a", "b"]


def refund(order: str) -> str:
    """Refund an order."""
    return "Refunded."


def traced(invoke, graph, input):
    """Each span of a run, by its path from the root."""

    def walk(span, above):
        yield f"{above}{span.name}", span
        for child in span.child_runs:
            yield from walk(child, f"{above}{span.name}/")

    tracer = RunCollectorCallbackHandler()
    invoke(graph, input, {"callbacks": [tracer], "configurable": {"thread_id": "1"}})
    [root] = tracer.traced_runs
    return dict(walk(root, ""))


def shop(create, script, **options):
    model = ScriptedModel(script, tool_calling=create is create_react)
    saver = InMemorySaver()
    return create(model, [orders, refund], read_only=["orders"], checkpointer=saver, **options)


def test_no_span_is_named_by_a_hash_or_by_our_plumbing(pattern, invoke):
    paths = traced(invoke, pattern.build(), {"task": task_for("alpha")})
    assert not [path for path in paths if re.search("[0-9a-f]{12}|run_to_end|LangGraph", path)]


def test_a_step_shows_its_tool_and_keeps_its_stored_name(invoke):
    graph = shop(create_react, [tool_calls(("orders", {}), ("refund", {"order": "a"})), "Done."])
    spans = traced(invoke, graph, TASK)
    assert {"react/tool/E1 orders/orders", "react/tool/E2 refund/refund"} <= spans.keys()
    assert spans["react/tool/E2 refund"].metadata["langgraph_node"] == "E2-3b0ca8093719"


def test_the_items_of_a_step_are_numbered(invoke):
    plan = "#E1 = orders[]\n#E2 = refund[order=#item] for each #E1"
    spans = traced(invoke, shop(create_rewoo, [plan, "Done."]), TASK)
    for number, order in enumerate("ab", 1):
        call = spans[f"rewoo/tool/E2 refund/subgraph/tasks/item {number}/refund"]
        assert repr(order) in str(call.inputs)


def test_a_program_shows_its_reads_its_review_and_its_writes(invoke):
    source = "```python\nfor order in orders():\n    refund(order)\nanswer('Done.')\n```"
    graph = shop(create_program, [source], review_changes=True)
    before = {f"program/tool/{name}" for name in ("reads", "rehearse", "rule", "review")}
    assert before <= traced(invoke, graph, TASK).keys()
    after = traced(invoke, graph, Command(resume={"type": "approve"}))
    assert {"program/tool/E2 refund/refund", "program/tool/E3 refund/refund"} <= after.keys()
