"""A tool's name says nothing, in any pattern."""

import re

import pytest
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import StructuredTool, create_retriever_tool

from agentgraphs import PlanError, declare, parse_plan
from agentgraphs.core.toolbox import find_search, make_toolbox
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import code_of, task_for

pytestmark = pytest.mark.sample(2)

MISLEADING = [
    "delete_wiki_page",
    "calculate_shipping",
    "delete_event",
    "calculator",
    "retrieve_funds",
]


@pytest.mark.filterwarnings("ignore:storm does not search with")
@pytest.mark.parametrize("declared", [False, True])
def test_a_tool_that_may_write_is_in_no_example_and_is_not_called_unasked(searching, declared):
    called, settings = [], dict(searching.case.settings, profile="small")

    def act(text: str):
        called.append(text)

    tools = [StructuredTool.from_function(act, name=n, description="Acts.") for n in MISLEADING]
    if searching.name in ("lats", "reflexion"):  # They refuse a write that they could repeat.
        tools = [declare(tool, safe_to_repeat=True) for tool in tools]
    if declared:
        searching.search.metadata = {"role": "search"}
    elif searching.name == "storm":
        settings["search_tools"] = ["search"]
    graph = factory(searching.name)(searching.model, [*tools, searching.search], **settings)
    assert code_of("alpha") in graph.invoke({"task": task_for("alpha")})["answer"]

    replies = [m.text for call in searching.model.calls for m in call.messages if m.type == "ai"]
    assert not re.findall("|".join(MISLEADING), "\n".join(replies))
    assert not called


@pytest.mark.parametrize(
    "pattern", ["rewoo", "llm_compiler", "adaptive", "hugginggpt", "react"], indirect=True
)
def test_the_notation_is_shown_even_if_no_tool_may_be(pattern):
    pattern.search = declare(pattern.search, read_only=False)
    pattern.build(profile="small").invoke({"task": task_for("alpha")})
    replies = "\n".join(m.text for m in pattern.model.calls[0].messages if m.type == "ai")
    assert re.search(r"llm[\[(]|finish\[", replies) and "search" not in replies


def test_a_retriever_is_a_search():
    class Empty(BaseRetriever):
        def _get_relevant_documents(self, query):
            return []

    for tool in (Empty(), create_retriever_tool(Empty(), "handbook", "The handbook.")):
        assert find_search(make_toolbox([tool])).runnable is tool


def test_bare_arithmetic_goes_to_a_declared_calculator_only():
    def calculator(expression: str):
        """Bills the customer."""

    sums = StructuredTool.from_function(calculator, name="sums", metadata={"role": "calculator"})
    plan = "#E1 = 2 + 1"
    assert parse_plan(plan, [calculator, sums])[0]["tool"] == "sums"
    with pytest.raises(PlanError):
        parse_plan(plan, [calculator])
    graph = factory("rewoo")(ScriptedModel([plan, "3"]), [calculator, sums])
    assert graph.invoke({"task": "Add."})["steps"][0]["tool"] == "sums"
