"""What is particular to each provider, through its real client."""

import asyncio
import json
import threading

import pytest
from langchain.chat_models import init_chat_model
from pydantic import BaseModel

from agentgraphs import ModelError, create_react
from agentgraphs.core.model.complete import ATTEMPTS
from agentgraphs.testing import tool_calls
from tests.providers.hosts import MODELS, Refusal
from tests.providers.rules import within
from tests.providers.wires import Said

pytestmark = pytest.mark.server

GPT, RESPONSES, AZURE, CLAUDE, THINKER, GEMINI, BEDROCK, OLLAMA, OPENROUTER, DEEPSEEK = MODELS
GROQ = "groq:openai/gpt-oss-120b"
TASK = {"task": "What is 6 times 7?"}
THINKING = {"thinking": {"type": "adaptive"}}


def page(number: int):
    """Read a page."""
    return f"Page {number}. " + "word " * 5000


def read_pages(count):
    def reply(request):
        done = [role for role, _ in request.turns].count("tool")
        return tool_calls(("page", {"number": done})) if done < count else "42"

    return reply


def as_json(request):
    return '{"n": 42}' if "Reply with JSON" in request.turns[0][1] else "42"


def streamed(graph):
    parts = graph.stream(TASK, stream_mode=["messages", "values"])
    return [part for mode, part in parts if mode == "values"][-1]


class Number(BaseModel):
    n: int


# Requests


@pytest.mark.parametrize("model", [GPT, RESPONSES, "openrouter:openai/gpt-5.4-mini"])
@pytest.mark.parametrize("title", ["Final answer", "Box[int]", "答案", "x" * 70])
def test_a_schema_may_have_any_title(hosts, model, title):
    hosts.reply = as_json
    schema = Number.model_json_schema() | {"title": title}
    assert create_react(model, response_format=schema).invoke(TASK)["output"] == {"n": 42}
    assert "json_schema" in json.dumps(hosts.requests[-1].body)


def test_a_tool_may_have_no_properties(hosts):
    from langchain_core.tools import StructuredTool

    tool = StructuredTool(name="now", description="Time.", args_schema={"type": "object"}, func=str)
    assert create_react(GPT, [tool]).invoke(TASK)["answer"] == "42"


@pytest.mark.parametrize(
    ("settings", "tools", "path"),
    [
        ({}, [page], "/responses"),
        ({}, [], "/chat/completions"),
        ({"reasoning_effort": "none"}, [page], "/chat/completions"),
    ],
)
def test_new_gpt_moves_to_the_responses_api_only_if_it_must(hosts, settings, tools, path):
    create_react(init_chat_model("openai:gpt-5.6-luna", **settings), tools).invoke(TASK)
    assert hosts.requests[0].path.endswith(path)


def test_a_server_of_ones_own_still_gets_a_stop(hosts):
    hosts.reply = lambda _: "Action: finish[42]"
    create_react("openai:qwen", [page], tool_calling=False).invoke(TASK)
    assert hosts.requests[0].body["stop"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (CLAUDE, THINKING),
        (
            "bedrock_converse:us.anthropic.claude-sonnet-4-6",
            {"additional_model_request_fields": THINKING},
        ),
    ],
)
def test_claude_with_thinking_turned_on_gives_json(hosts, name, settings):
    hosts.reply = as_json
    graph = create_react(init_chat_model(name, **settings), response_format=Number)
    assert graph.invoke(TASK)["output"] == {"n": 42}


@pytest.mark.parametrize("model", [THINKER, BEDROCK, OPENROUTER])
@pytest.mark.parametrize("run", [lambda graph: graph.invoke(TASK), streamed])
def test_thinking_comes_back_only_after_the_prompt_that_it_signed(hosts, model, run):
    hosts.reply = read_pages(6)
    assert run(create_react(model, [page], evidence_chars=60_000))["answer"] == "42"
    signed = [sum("signature" in p for p in within(r.body)) for r in hosts.requests]
    assert signed == [
        0,
        1,
        2,
        1,
        1,
        2,
        3,
    ]  # Pages 3 and 4 each trim those before them.


def test_thinking_that_followed_a_repair_is_not_sent_back(hosts):
    hosts.first, hosts.reply = [Said("Cut o", ending="max_tokens")], read_pages(1)
    assert create_react(THINKER, [page]).invoke(TASK)["answer"] == "42"


def test_a_deepseek_object_returns_its_reasoning_and_is_not_changed(hosts):
    hosts.reply, model = read_pages(2), init_chat_model(DEEPSEEK)
    kind = type(model)
    assert create_react(model, [page]).invoke(TASK)["answer"] == "42"
    assert type(model) is kind


@pytest.mark.parametrize(
    ("settings", "variable", "tokens"),
    [({}, "", 32_768), ({}, "8000", 8000), ({}, "99999", 40_960), ({"num_ctx": 4096}, "9", 4096)],
)
def test_ollama_is_given_a_context_and_prompts_fit_it(
    hosts, monkeypatch, settings, variable, tokens
):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", variable)
    hosts.reply = read_pages(3)
    assert create_react(init_chat_model(OLLAMA, **settings), [page]).invoke(TASK)["answer"] == "42"
    assert hosts.requests[-1].body["options"]["num_ctx"] == tokens


def test_openrouter_waits_for_a_slow_reply(hosts):
    hosts.reply = lambda _: "42" if not threading.Event().wait(0.5) else ""
    assert create_react(OPENROUTER).invoke(TASK)["answer"] == "42"
    assert len(hosts.requests) == 1


@pytest.mark.parametrize("model", [*MODELS, GROQ, "mistralai:mistral-large-latest"])
def test_one_model_serves_one_event_loop_after_another(hosts, model):
    graph = create_react(model)
    assert [asyncio.run(graph.ainvoke(TASK))["answer"] for _ in range(3)] == ["42"] * 3
    assert len(hosts.requests) == 3


# Prices


@pytest.mark.parametrize(("model", "seller"), [(BEDROCK, "aws"), (GROQ, "groq"), (OPENROUTER,) * 2])
@pytest.mark.parametrize("run", [lambda graph: graph.invoke(TASK), streamed])
def test_a_model_has_its_sellers_price(hosts, model, seller, run):
    from genai_prices import Usage, calc_price

    used, name = Usage(input_tokens=1000, output_tokens=100), model.partition(":")[2]
    price = calc_price(used, name, provider_id=seller.partition(":")[0]).total_price
    assert run(create_react(model))["usage"]["cost_usd"] == pytest.approx(float(price))


WRITES = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100_000}
FOR_AN_HOUR = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 100_000}


@pytest.mark.parametrize(
    ("model", "usage", "cost"),
    [
        (OLLAMA, {}, 0),
        (OPENROUTER, {"cost": 0.5}, 0.5),
        (CLAUDE, WRITES, 0.3 * 1.25),
        (CLAUDE, WRITES | {"cache_creation": FOR_AN_HOUR}, 0.3 * 2),
    ],
)
def test_costs_that_are_not_tokens_times_a_price(hosts, model, usage, cost):
    hosts.reply = lambda _: Said("42", usage=usage)
    assert create_react(model).invoke(TASK)["usage"]["cost_usd"] == pytest.approx(cost)


# Failures


@pytest.mark.parametrize("model", [*MODELS, GROQ])
@pytest.mark.parametrize(("status", "tries"), [(429, ATTEMPTS), (503, ATTEMPTS), (400, 1)])
def test_we_alone_try_again_and_only_what_may_pass(hosts, model, status, tries):
    hosts.reply = lambda _: Refusal(status)
    with pytest.raises(ModelError):
        create_react(model).invoke(TASK)
    assert len(hosts.requests) == tries


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (CLAUDE, {"type": "overloaded_error", "message": "Overloaded"}),
        (BEDROCK, "throttlingException"),
        (BEDROCK, "modelStreamErrorException"),
        (GPT, {"code": 502, "message": "The provider failed."}),
        (OPENROUTER, {"code": 502, "message": "The provider failed."}),
    ],
)
def test_an_error_inside_a_stream_is_tried_again(hosts, model, error):
    hosts.first = [Said(stream_error=error)]
    assert (streamed(create_react(model))["answer"], len(hosts.requests)) == ("42", 2)


@pytest.mark.parametrize("model", [GPT, CLAUDE, BEDROCK, OPENROUTER, GEMINI])
def test_the_servers_own_delay_is_kept(hosts, waits, model):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "15s"}
    in_body = Refusal(429, {"error": {"code": 429, "message": "Wait.", "details": [info]}})
    hosts.first = [in_body if model == GEMINI else Refusal(429, headers={"Retry-After": 15})]
    assert (create_react(model).invoke(TASK)["answer"], waits) == ("42", [15])


def test_throttling_with_no_delay_given_is_waited_out_for_a_minute(hosts, waits):
    hosts.first = [Refusal(429, headers={"x-amzn-errortype": "ThrottlingException"})] * 5
    assert create_react(BEDROCK).invoke(TASK)["answer"] == "42"
    assert sum(waits) > 60


def test_an_empty_account_is_not_tried_again(hosts):
    hosts.first = [Refusal(429, {"error": {"type": "insufficient_quota", "message": "No quota."}})]
    with pytest.raises(ModelError, match="No quota"):
        create_react(GPT).invoke(TASK)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GPT, "This model's maximum context length is 128000 tokens."),
        (RESPONSES, "Your input exceeds the context window of this model."),
        (CLAUDE, "prompt is too long: 210000 tokens > 200000 maximum"),
        (BEDROCK, "Input is too long for requested model."),
        (GEMINI, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        (OPENROUTER, "This endpoint's maximum context length is 8192 tokens."),
        (DEEPSEEK, "This model's maximum context length is 65536 tokens."),
    ],
)
def test_a_prompt_that_overflows_is_sent_again_shorter(hosts, model, message):
    body = {"error": {"code": 400, "message": message}, "message": message}
    too_long = Refusal(400, body, {"x-amzn-errortype": "ValidationException"})
    hosts.reply = lambda r: too_long if len(r.turns[-1][1]) > 10_000 else read_pages(1)(r)
    assert create_react(model, [page]).invoke(TASK)["answer"] == "42"
    assert len(hosts.requests) > 2


@pytest.mark.parametrize(
    ("model", "ending", "cause"),
    [
        (CLAUDE, "refusal", "refused"),
        (CLAUDE, "max_tokens", "cut off"),
        (AZURE, "content_filter", "content filter"),
        (RESPONSES, "max_output_tokens", "cut off"),
        (GEMINI, "SAFETY", "content filter"),
        (BEDROCK, "guardrail_intervened", "content filter"),
        (OLLAMA, "length", "cut off"),
        (OPENROUTER, "length", "cut off"),
    ],
)
@pytest.mark.parametrize("run", [lambda graph: graph.invoke(TASK), streamed])
def test_half_a_reply_is_no_answer(hosts, model, ending, cause, run):
    hosts.reply = lambda _: Said("The dose is 1", ending=ending)
    with pytest.raises(ModelError, match=cause):
        run(create_react(model))
