import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_openai import AzureChatOpenAI, ChatOpenAI

from agentgraphs import create_plan_and_solve
from agentgraphs.errors import ConfigError
from agentgraphs.models import model_name, resolve_model, without_retries
from tests.standin import OpenAIStandIn


@pytest.mark.slow
def test_importing_and_naming_load_no_client_or_converter():
    code = "import sys, agentgraphs.models as m; m.model_name(None); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"langchain_openai", "openai", "numpy", "gguf", "xllamacpp"}


def test_none_prefers_the_variable_then_openai_then_local(monkeypatch):
    assert model_name(None) == "local"
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    assert model_name(None).startswith("openai:")
    monkeypatch.setenv("AGENTGRAPHS_MODEL", "ollama:qwen")
    assert model_name(None) == "ollama:qwen"
    assert model_name("openai:mine") == "openai:mine"


def test_without_the_extra_errors_name_the_choices(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"AGENTGRAPHS_MODEL.*OPENAI_API_KEY.*'local' extra"):
        resolve_model(None)
    with pytest.raises(ConfigError, match="'local' extra"):
        resolve_model("local")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "names no model"),
        ("local:", "names no model"),
        ("openai:", "names no model"),
        ("nobody:model", "provider is unknown"),
        ("llama3", "provider is unknown"),
        ("openai:gpt-4o-mini", "needs OPENAI_API_KEY"),
        ("gpt-4o-mini", "needs OPENAI_API_KEY"),
        (42, "not int"),
    ],
)
def test_a_bad_model_names_its_cause(spec, cause):
    with pytest.raises(ConfigError, match=cause):
        resolve_model(spec)


def test_a_missing_provider_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_upstage", None)
    with pytest.raises(ConfigError, match="pip install langchain-upstage"):
        resolve_model("upstage:solar")


def test_a_provider_that_rejects_its_settings_does_not_show_the_key(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "hush-hush")
    with pytest.raises(ConfigError, match="OPENAI_API_VERSION") as raised:
        resolve_model("azure_openai:mine")
    assert "hush" not in str(raised.value)


def test_an_own_server_needs_no_key_and_gets_chat_completions(stand_in, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stand_in.url)
    # Left alone, the client would choose the Responses API for this name.
    model = resolve_model("openai:gpt-5.4-pro")
    assert "".join(chunk.text for chunk in model.stream("ping")) == "pong"
    [request] = stand_in.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["body"]["stream_options"] == {"include_usage": True}


def test_a_named_model_tries_once_and_not_forever(stand_in, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stand_in.url)
    stand_in.status = 429
    model = resolve_model("openai:qwen3:4b")
    with pytest.raises(openai.RateLimitError):
        model.invoke("ping")
    assert [request["body"]["model"] for request in stand_in.requests] == ["qwen3:4b"]
    assert model.root_client.timeout == 300


def test_threads_share_a_client_until_the_key_changes(stand_in, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stand_in.url)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(resolve_model, ["openai:mine"] * 4)
    assert all(model is first for model in others)

    monkeypatch.setenv("OPENAI_API_KEY", "new")
    resolve_model("openai:mine").invoke("ping")
    assert stand_in.requests[0]["headers"]["Authorization"] == "Bearer new"


@pytest.mark.parametrize(
    "build",
    [
        lambda url: ChatOpenAI(model="mine", base_url=url, api_key="key"),
        lambda url: AzureChatOpenAI(model="mine", azure_endpoint=url, api_key="k", api_version="1"),
    ],
)
def test_a_model_object_is_copied_to_try_once(stand_in, build):
    stand_in.status = 500
    original = build(stand_in.url)
    copy = resolve_model(original)

    def attempts(call):
        stand_in.requests.clear()
        with pytest.raises(openai.InternalServerError):
            call("ping")
        return len(stand_in.requests)

    assert attempts(copy.invoke) == 1
    assert attempts(lambda text: asyncio.run(copy.ainvoke(text))) == 1
    schema = {"title": "Reply", "type": "object", "properties": {}}
    assert attempts(copy.with_structured_output(schema).invoke) == 1
    assert attempts(original.invoke) == 3
    assert without_retries(copy) is copy


def test_other_model_objects_are_unchanged():
    model = FakeListChatModel(responses=["pong"])
    assert resolve_model(model) is model


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: model.bind(seed=1)])
def test_a_users_own_client_counts_its_tokens_when_it_streams(wrap):
    with OpenAIStandIn(lambda request: "Answer: 4") as server:
        graph = create_plan_and_solve(wrap(model := server.model(stream_usage=None)))
        whole = graph.invoke({"task": "2 + 2?"})
        events = list(graph.stream({"task": "2 + 2?"}, stream_mode=["messages", "values"]))
    assert server.requests[-1]["stream"]
    assert events[-1][1]["usage"]["input_tokens"] == whole["usage"]["input_tokens"] > 0
    assert model.stream_usage is None


def test_a_client_that_is_told_not_to_ask_for_usage_does_not():
    assert resolve_model(ChatOpenAI(api_key="unused", stream_usage=False)).stream_usage is False
