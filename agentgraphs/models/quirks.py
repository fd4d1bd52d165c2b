"""How providers differ, where LangChain's model profile does not say.

`tests/providers/rules.py` holds what each provider refuses, with the source of each rule.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel

REQUEST_SECONDS = 300

_ONCE: dict[str, Any] = {"max_retries": 0, "timeout": REQUEST_SECONDS}
_NO_MODEL = "(?!)"
_ANY_MODEL = ""
_GPT_5_6_ON = r"gpt-(5\.[6-9]|[6-9])"


@dataclass(frozen=True)
class Quirks:
    """One provider. The last four fields are patterns for the start of a model's name."""

    client: str = ""
    """The name of LangChain's class."""
    settings: Mapping[str, Any] = field(default_factory=_ONCE.copy)
    """What makes that class try a request once, and not for ever."""
    mended_by: str = ""
    """The function in `provider_patches.py` for what no setting can do."""
    price_list: str | None = None
    """Its id in genai-prices, if a model's name alone would find another seller's price."""
    is_free: bool = False
    json_method: str | None = None
    """The `method` of `with_structured_output`, if the default will not do."""
    json_by_forced_call: bool = False
    """Its default method forces a tool call, which a model that thinks refuses."""
    takes_cache_control: bool = False
    has_cache_points: bool = False
    """A cache breakpoint is a block of its own, and not a key of the block before it."""
    signs_thinking: bool = False
    max_tools: int = 128
    """The most tools in one call to a model that `limits_tools`, except on the Responses API."""
    takes_openapi_schemas: bool = False
    """A tool's schema may use only the part of JSON Schema that OpenAPI 3.0 has."""
    limits_tools: str = _NO_MODEL
    refuses_stop: str = _NO_MODEL
    tools_need_responses_api: str = _NO_MODEL
    caches_if_asked: str = _NO_MODEL
    """For models whose profile says nothing of caching."""


_CLAUDE: dict[str, Any] = {
    "json_by_forced_call": True,
    "takes_cache_control": True,
    "signs_thinking": True,
}
# By the provider's name in `init_chat_model`.
PROVIDERS = {
    "openai": Quirks(
        "ChatOpenAI",
        refuses_stop=r"gpt-[5-9]|o\d",
        tools_need_responses_api=_GPT_5_6_ON,
        limits_tools=r"gpt-\d|o\d",  # Other servers are reached through this client too.
    ),
    "azure_openai": Quirks(
        "AzureChatOpenAI",
        settings=_ONCE | {"stream_usage": True},
        refuses_stop="(?!gpt-[34])",  # A deployment's name may hide any model.
        limits_tools=_ANY_MODEL,
        tools_need_responses_api=_GPT_5_6_ON,
    ),
    "anthropic": Quirks("ChatAnthropic", **_CLAUDE),
    "bedrock": Quirks("ChatBedrock", price_list="aws", **_CLAUDE),
    "bedrock_converse": Quirks(
        "ChatBedrockConverse", price_list="aws", has_cache_points=True, **_CLAUDE
    ),
    "deepseek": Quirks(
        "ChatDeepSeek",
        settings=_ONCE | {"stream_usage": True},
        mended_by="return_reasoning",
        json_method="json_mode",
    ),
    "google_genai": Quirks(
        "ChatGoogleGenerativeAI",
        settings=_ONCE | {"max_retries": 1},  # It counts attempts.
        takes_openapi_schemas=True,
        max_tools=512,
        limits_tools=_ANY_MODEL,
    ),
    "groq": Quirks("ChatGroq", price_list="groq", limits_tools=_ANY_MODEL),
    "mistralai": Quirks("ChatMistralAI", mended_by="close_connections"),
    "ollama": Quirks(
        "ChatOllama",
        settings={"client_kwargs": {"timeout": REQUEST_SECONDS}},
        mended_by="fit_ollama",
        is_free=True,
    ),
    "openrouter": Quirks(
        "ChatOpenRouter",
        settings=_ONCE | {"timeout": REQUEST_SECONDS * 1000},  # Milliseconds.
        mended_by="restrain_openrouter",
        price_list="openrouter",
        json_method="json_schema",
        takes_cache_control=True,
        caches_if_asked="anthropic/",
    ),
}
USUAL = Quirks()

# An error inside a stream comes after HTTP 200, with only a code: Anthropic's, then Bedrock's.
STATUS_OF_CODE = {
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
    "throttlingexception": 429,
    "internalserverexception": 500,
    "modelstreamerrorexception": 500,
    "serviceunavailableexception": 503,
}
# These come as a 429, but no wait helps.
OUT_OF_CREDIT = {"insufficient_quota"}

_BY_CLIENT = {quirks.client: quirks for quirks in PROVIDERS.values()}


def quirks_of(model: BaseChatModel) -> Quirks:
    kinds = (kind.__name__ for kind in type(model).__mro__)
    return next((_BY_CLIENT[kind] for kind in kinds if kind in _BY_CLIENT), USUAL)


def name_of(model: BaseChatModel) -> str:
    names = (getattr(model, key, None) for key in ("model_name", "model_id", "model"))
    return next((name for name in names if name and isinstance(name, str)), "")


def is_among(model: BaseChatModel, pattern: str) -> bool:
    return bool(re.match(pattern, name_of(model), re.IGNORECASE))
