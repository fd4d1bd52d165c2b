"""The parsers against what real models wrote, and against public reference calls."""

import json
import re

import pytest
from langchain_core.tools import tool as as_tool

from agentgraphs import declare
from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call
from agentgraphs.plan.parse import parse_plan, read_plan
from agentgraphs.plan.scope import Scope
from agentgraphs.plan.write import write_plan
from tests.plan.examples import schema, step

BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": None}


def reading(names):
    """Tools with these names that take one text and only read."""

    def look_up(input: str):
        """Look something up."""

    names = {name.lower() for name in names} - {"llm"}
    return [declare(as_tool(name)(look_up), read_only=True) for name in names]


def test_rewoo_plans_are_read_if_whole_and_refused_if_cut_off(data):
    tools = reading(["google", "wikipedia"])
    for row in data("plans_rewoo.jsonl"):
        text = row["text"]
        calls = re.findall(r'#(E\d) = (\w+)\["?(.*?)"?\] *$', text, re.MULTILINE)
        expected = list(dict.fromkeys((id_, tool.lower(), given) for id_, tool, given in calls))
        if not re.search(r"\] *$", text[text.rindex("Plan") :], re.MULTILINE):
            with pytest.raises(PlanError, match="cut off"):
                parse_plan(text, tools)
            continue
        steps = parse_plan(text, tools)
        assert [(s["id"], s["tool"], *s["args"].values()) for s in steps] == expected
        assert all(each["purpose"] for each in steps)


def test_llm_compiler_plans(data):
    tools = {
        "math": schema(1, problem="string", context="array"),
        "tavily_search_results_json": schema(query="string"),
        "multiply": schema(a="integer", b="integer"),
        "add": schema(a="integer", b="integer"),
    }
    for row in data("plans_llmcompiler.jsonl"):
        steps = read_plan(row["text"], Scope(tools))
        lines = [line for line in row["text"].splitlines() if "join()" not in line]
        written = write_plan(steps, "calls").splitlines()
        assert [re.sub(r'\w+=|["{}]', "", line) for line in written] == [
            re.sub(r'\w+=|"', "", line) for line in lines
        ]


def test_the_small_models_plans_from_worked_examples(data):
    for row in data("plans_small_model.jsonl"):
        if row["prompt_style"] == "rewoo_fewshot_chat_turns":
            for tools in (row["tools"], reading(row["tools"])):
                assert len(parse_plan(row["output"], tools)) == row["output"].count("Plan:")


@pytest.mark.parametrize("name", ["hotpotqa", "fever", "fireact"])
def test_react_actions(data, name):
    tools = {tool: schema(text="string") for tool in ("search", "lookup", "finish", "reflect")}
    for row in data(f"react_{name}.jsonl"):
        for action in re.findall(r"^Action ?\d*: *(\S.*)", row["text"], re.MULTILINE):
            tool, args = read_call(action, tools, list(tools))
            written = action[action.index("[") + 1 : action.rindex("]")].strip()
            assert tool == action.partition("[")[0].lower()
            assert written in (args["text"], f'"{args["text"]}"')


def first_choices(value):
    """BFCL lists the acceptable values of each key; "" means it may be left out."""
    if isinstance(value, list):
        return [first_choices(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    choices = {key: [c for c in inner if c != ""] for key, inner in value.items()}
    return {key: first_choices(inner[0]) for key, inner in choices.items() if inner}


def listed_arguments(call, tools):
    """A reference answer may allow an optional argument that its tool does not have."""
    known = tools[call["name"]]["properties"]
    return {key: value for key, value in first_choices(call["arguments"]).items() if key in known}


def as_json_schema(parameters):
    types = {name: param["type"] for name, param in parameters["properties"].items()}
    properties = schema(**{name: BFCL_TYPES.get(kind, kind) for name, kind in types.items()})
    return {"properties": properties["properties"], "required": parameters.get("required", [])}


def as_blocks(steps):
    return "\n".join(
        f"SOLVER: call{each['id']}\nTOOL: {each['tool']}\nPARAMS: {json.dumps(each['args'])}"
        for each in steps
    )


def test_reference_calls_keep_their_types_in_every_format(data):
    for row in data("bfcl.jsonl"):
        tools = {tool["name"]: as_json_schema(tool["parameters"]) for tool in row["tools"]}
        plan = [
            step(number, call["name"], listed_arguments(call, tools))
            for number, call in enumerate(row["calls"], 1)
        ]
        texts = [write_plan(plan, style, tools) for style in ("rewoo", "calls")]
        for text in [*texts, json.dumps(plan, indent=2), as_blocks(plan)]:
            assert json.dumps(read_plan(text, Scope(tools))) == json.dumps(plan)
