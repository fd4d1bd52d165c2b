"""Every pattern takes the same input, runs in every way and returns the same keys."""

import asyncio
import json

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langgraph.graph.state import CompiledStateGraph
from pydantic import BaseModel

import agentgraphs
from agentgraphs import ConfigError, InputError
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import COMMON, code_of, task_for

pytestmark = pytest.mark.sample(1)

TASK = {"task": task_for("alpha")}
KEYS = {"plan", "steps", "results", "answer", "output", "usage", "stop_reason", "messages"}


class Code(BaseModel):
    code: str


def test_it_is_a_public_compiled_graph(pattern):
    graph = pattern.build()
    assert f"create_{pattern.name}" in agentgraphs.__all__
    assert isinstance(graph, CompiledStateGraph)
    assert graph.name == pattern.name
    drawn = graph.get_graph()
    assert {edge.target for edge in drawn.edges} == drawn.nodes.keys() - {"__start__"}
    assert {edge.source for edge in drawn.edges if edge.target == "__end__"} == {"solver"}
    assert "task" in graph.get_input_jsonschema()["properties"]


def test_the_output_keeps_the_contract(pattern, invoke):
    output = invoke(pattern.build(), TASK)
    assert output.keys() >= KEYS
    assert not any(key.startswith("_") for key in output)
    assert code_of("alpha") in output["answer"]
    assert output["stop_reason"] == "done"
    messages = output.pop("messages")
    assert [(m.type, m.text) for m in messages] == [
        ("human", TASK["task"]),
        ("ai", output["answer"]),
    ]
    assert json.loads(json.dumps(output)) == output
    assert output["results"].keys() == {step["id"] for step in output["steps"]}
    for step in output["steps"]:
        assert step.keys() >= {"id", "purpose", "tool", "args", "after"}
        assert output["results"][step["id"]].keys() == {
            "status",
            "value",
            "error",
            "started",
            "seconds",
        }


def test_usage_counts_every_call(pattern, invoke):
    usage = invoke(pattern.build(), TASK)["usage"]
    assert usage["model_calls"] == len(pattern.model.calls)
    assert usage["tool_calls"] == len(pattern.searched)
    assert usage["input_tokens"] == sum(len(call.text) // 4 + 1 for call in pattern.model.calls)
    assert usage["model_calls"] == sum(role["model_calls"] for role in usage["by_role"].values())
    assert usage["cost_usd"] is None


def test_it_streams_the_same_updates_both_ways(pattern):
    graph = pattern.build()

    async def collect():
        return [update async for update in graph.astream(TASK, stream_mode="updates")]

    blocking, awaiting = list(graph.stream(TASK, stream_mode="updates")), asyncio.run(collect())
    assert sorted(name for u in blocking for name in u) == sorted(
        name for u in awaiting for name in u
    )
    assert code_of("alpha") in blocking[-1]["solver"]["answer"]


def test_invoke_works_inside_a_running_event_loop(pattern):
    async def notebook_cell():
        return pattern.build().invoke(TASK)

    assert code_of("alpha") in asyncio.run(notebook_cell())["answer"]


@pytest.mark.parametrize("max_concurrency", [1, 2, 3, None])
def test_runs_on_one_graph_do_not_cross(pattern, max_concurrency):
    graph, words = pattern.build(), ["alpha", "gamma", "delta"]
    tasks = [{"task": task_for(word)} for word in words]
    config = {"max_concurrency": max_concurrency}
    outputs = graph.batch(tasks, config) + asyncio.run(graph.abatch(tasks, config))
    for word, output in zip(words * 2, outputs, strict=True):
        assert [other for other in words if code_of(other) in str(output)] == [word]
        assert output["usage"] == outputs[0]["usage"]


@pytest.mark.parametrize("schema", [Code, Code.model_json_schema()], ids=["pydantic", "json"])
def test_response_format(pattern, invoke, schema):
    output = invoke(pattern.build(response_format=schema), TASK)
    assert output["output"] == {"code": code_of("alpha")}
    assert code_of("alpha") in output["answer"]


def test_only_the_text_of_block_content_is_used(pattern):
    def in_blocks(script):
        def reply(call):
            text = script(call)
            thought = {"type": "reasoning", "reasoning": "PRIVATE"}
            return AIMessage([thought, {"type": "text", "text": text}])

        return reply

    script = COMMON | pattern.case.script
    pattern.model = ScriptedModel({name: in_blocks(reply) for name, reply in script.items()})
    output = pattern.build().invoke(TASK)
    assert code_of("alpha") in output["answer"]
    assert "PRIVATE" not in str(output) + "".join(call.text for call in pattern.model.calls)


def test_every_prompt_has_the_instructions_and_alternating_turns(pattern):
    pattern.build(instructions="Be {brief}.").invoke(TASK)
    for call in pattern.model.calls:
        system, *turns = call.messages
        assert "Be {brief}." in system.text
        assert [turn.type for turn in turns] == ["human", "ai"] * (len(turns) // 2) + ["human"]
        assert all(turn.text.strip() for turn in turns)


def test_callbacks_and_tags_reach_every_call(pattern, invoke):
    tags = {"model": [], "tool": []}

    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, *_, **run):
            tags["model"].append(run["tags"])

        def on_tool_start(self, *_, **run):
            tags["tool"].append(run["tags"])

    invoke(pattern.build(), TASK, {"callbacks": [Tracer()], "tags": ["mine"]})
    assert len(tags["model"]) == len(pattern.model.calls)
    assert len(tags["tool"]) == len(pattern.searched)
    assert all("mine" in seen for seen in tags["model"] + tags["tool"])


def test_tokens_stream_from_every_call(pattern):
    chunks = pattern.build().stream(TASK, stream_mode="messages", subgraphs=True)
    streamed = {chunk.id for _, (chunk, meta) in chunks if "agentgraphs_role" in meta}
    assert len(streamed) == len(pattern.model.calls)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": {"nobody": "x"}}, "Unknown role 'nobody'.*solver"),
        ({"prompts": {"nothing": "x"}}, "Unknown prompt 'nothing'.*solver"),
        ({"prompts": {"solver": "{nope}"}}, "'nope'.*task"),
        ({"approve_tools": ["mail"]}, "'mail'"),
        ({"budget": {"seconds": 1}}, "must be a Budget"),
        ({"response_format": str}, "Pydantic model or a JSON Schema"),
        ({"bugdet": None}, "Unknown keyword 'bugdet'.*budget"),
    ],
)
def test_a_bad_setting_is_refused_at_build_time(pattern, options, message):
    with pytest.raises(ConfigError, match=message):
        pattern.build(**options)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "no task"),
        ({"question": "?"}, "no task"),
        ({"task": "  "}, "empty"),
        ({"task": 7}, "must be text"),
        ({"task": "x" * 1_000_001}, "over the limit"),
    ],
)
def test_bad_input_is_refused_before_any_call(pattern, given, message):
    with pytest.raises(InputError, match=message):
        pattern.build().invoke(given)
    assert not pattern.model.calls
