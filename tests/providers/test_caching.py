"""What a provider that stores prompts only up to their breakpoints could read from its cache."""

import json

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import create_react, create_rewoo
from agentgraphs.evaluation import evaluate
from tests.providers.hosts import MODELS, Refusal
from tests.providers.rules import within
from tests.providers.test_quirks import CLAUDE, GPT, TASK, THINKER, page, read_pages

pytestmark = pytest.mark.server

each_claude = pytest.mark.parametrize("model", [name for name in MODELS if "claude" in name])


def cache_marks(request):
    parts = within(request.body)
    return [part[key] for part in parts for key in ("cache_control", "cachePoint") if key in part]


def text_and_stored(request):
    """The request's system text and messages as one text, and each start that it stores."""
    text, stored = "", []
    for message in [{"content": request.body.get("system")}, *request.body["messages"]]:
        content = message.get("content") or []
        for block in [{"text": content}] if isinstance(content, str) else content:
            if "cachePoint" not in block:
                plain = {k: v for k, v in block.items() if k not in ("type", "cache_control")}
                text += json.dumps(plain)
            if block.keys() & {"cache_control", "cachePoint"}:
                stored.append(text)
    return text, [*stored, text] if "cache_control" in request.body else stored


def read_from_cache(requests):
    """The longest start of the last request that an earlier one stored."""
    *earlier, (text, _) = map(text_and_stored, requests)
    return max(["", *(s for _, stored in earlier for s in stored if text.startswith(s))], key=len)


@pytest.mark.parametrize("model", [name for name in MODELS if "claude" not in name])
def test_other_providers_are_not_asked(hosts, model):
    create_react(model, [page]).invoke(TASK)
    evaluate([("Which?", "42")], ["create_agent"], model, [page])
    assert not any(map(cache_marks, hosts.requests))


@each_claude
@pytest.mark.parametrize("pattern", ["react", "rewoo", "create_agent"])
def test_another_thread_reads_the_system_text(hosts, model, pattern):
    hosts.reply = lambda request: "Answer: 42"
    evaluate([("One?", "42")], [pattern], model, [page], instructions="Be kind.")
    first_call = len(hosts.requests)
    evaluate([("Two?", "42")], [pattern], model, [page], instructions="Be kind.")
    assert "Be kind." in read_from_cache(hosts.requests[: first_call + 1])


@each_claude
@pytest.mark.parametrize("pattern", ["react", "create_agent"])
def test_a_later_call_reads_the_results_so_far(hosts, model, pattern):
    hosts.reply = read_pages(2)
    evaluate([("Which?", "42")], [pattern], model, [page])
    assert "Page 0." in read_from_cache(hosts.requests)


@each_claude
@pytest.mark.parametrize("tools", [[], [page]])
def test_a_later_turn_reads_the_conversation(hosts, model, tools):
    graph = create_react(model, tools, checkpointer=InMemorySaver())
    for said in ("First.", "Second.", "Third."):
        graph.invoke({"messages": [("user", said)]}, {"configurable": {"thread_id": "1"}})
    assert "First." in read_from_cache(hosts.requests)


@each_claude
def test_a_question_that_no_later_call_repeats_is_not_stored(hosts, model):
    create_react(model).invoke(TASK)
    create_rewoo(model, [page]).invoke(TASK)
    stored = [start for request in hosts.requests for start in text_and_stored(request)[1]]
    assert stored
    assert not any(TASK["task"] in start for start in stored)


@pytest.mark.parametrize("pattern", ["react", "create_agent"])
def test_the_caching_middlewares_marks_stand_alone(hosts, pattern):
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    hosts.reply = read_pages(2)
    middleware = [AnthropicPromptCachingMiddleware(ttl="1h")]
    evaluate([("Which?", "42")], [pattern], THINKER, [page], middleware=middleware)
    assert {mark.get("ttl") for r in hosts.requests for mark in cache_marks(r)} == {"1h"}


@pytest.mark.parametrize(("own", "sent"), [(3, 4), (4, 4)])
def test_the_callers_own_breakpoints_count_towards_the_limit(hosts, own, sent):
    extras = {"cache_control": {"type": "ephemeral"}}
    tools = [tool(f"page_{n}", extras=extras)(page) for n in range(own)]
    evaluate([("Which?", "42")], ["create_agent"], CLAUDE, tools)
    assert len(cache_marks(hosts.requests[0])) == sent


def test_another_providers_fallback_gets_no_marks(hosts):
    hosts.reply = lambda request: Refusal(400) if "claude" in request.body["model"] else "42"
    model = init_chat_model(CLAUDE).with_fallbacks([init_chat_model(GPT)])
    assert create_react(model, [page]).invoke(TASK)["answer"] == "42"
    assert [bool(cache_marks(request)) for request in hosts.requests] == [True, False]


def test_a_profile_can_turn_caching_off(hosts):
    create_react(init_chat_model(CLAUDE, profile={"cache": False}), [page]).invoke(TASK)
    assert not cache_marks(hosts.requests[0])


def test_a_marked_prompt_still_streams_its_answer():
    class ChatAnthropic(GenericFakeChatModel):
        """It streams word by word, where the stand-in sends a reply in one piece."""

        def _stream(self, messages, *args, **kwargs):
            assert "cache_control" in messages[0].content[-1]
            return super()._stream(messages, *args, **kwargs)

    replies = iter(["Answer: " + "Forty-two it is. " * 10])
    model = ChatAnthropic(messages=replies, profile={"cache": {"explicit": True}})
    parts = create_react(model).stream({"messages": "Which?"}, stream_mode="messages")
    assert sum(bool(message.text) for message, _ in parts) > 10
