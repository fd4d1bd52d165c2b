"""What each provider refuses. A rule says whether a request breaks it, and names its source."""

import base64
import hashlib
import json
import re
from itertools import pairwise

RULES = []
OPENAI = ("openai", "azure_openai")
CLAUDE = ("anthropic", "bedrock_converse", "openrouter")
NEW_CLAUDE = re.compile(r"claude-(?:sonnet|opus)-5[-.][5-9]")
OLLAMA_MODELS = {"qwen3": (40_960, ["completion", "tools"]), "gemma2": (8192, ["completion"])}


def rule(*providers):
    def add(is_broken):
        RULES.append((providers, is_broken))
        return is_broken

    return add


def broken_by(request):
    """The names of the rules that the request breaks."""
    applying = (check for names, check in RULES if not names or request.provider in names)
    return [check.__name__ for check in applying if check(request)]


def within(value):
    """Every dict in a JSON value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from within(inner)


def signature_for(request, turns=None):
    """A digest of all that precedes a turn, but for the marks that ask for caching."""

    def unmarked(value):
        if isinstance(value, list):
            return [unmarked(v) for v in value if not (isinstance(v, dict) and "cachePoint" in v)]
        if isinstance(value, dict):
            return {key: unmarked(v) for key, v in value.items() if key != "cache_control"}
        return value

    body = request.body
    earlier = (body.get("messages") or body.get("contents") or [])[:turns]
    start = [body.get("system"), body.get("tools"), body.get("toolConfig"), earlier]
    return hashlib.sha256(json.dumps(unmarked(start), sort_keys=True).encode()).hexdigest()


@rule()
def names_are_plain(request):
    """openai/types/shared_params: function_definition.py and response_format_json_schema.py."""
    formats = [request.body.get("response_format"), request.body.get("text")]
    schemas = [part["name"] for part in within(formats) if "schema" in part and "name" in part]
    return not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in request.tools + schemas)


@rule(*OPENAI)
def new_gpt_has_no_tools_on_chat_completions(request):
    """github.com/BerriAI/litellm/pull/34569, which quotes the API's replies."""
    is_new = re.match(r"gpt-(5\.6|6)", request.model)
    reasons = request.body.get("reasoning_effort") != "none"
    return is_new and reasons and request.tools and "/chat/" in request.path


@rule(*OPENAI)
def reasoning_models_take_no_stop(request):
    """`stop` in openai/types/chat/completion_create_params.py. Taken to hold from GPT-5 on."""
    return re.match(r"gpt-[56]|o\d", request.model) and request.body.get("stop")


@rule(*OPENAI)
def parameters_have_properties(request):
    """github.com/openai/openai-agents-python/issues/449."""
    functions = (tool.get("function", tool) for tool in request.body.get("tools", ()))
    return any("properties" not in function["parameters"] for function in functions)


def tool_schemas(request):
    parts = within([request.body.get("tools"), request.body.get("toolConfig")])
    return [
        part[key] for part in parts for key in ("parameters", "input_schema", "json") if key in part
    ]


@rule(*OPENAI, *CLAUDE)
def parameters_are_one_object(request):
    """`_drop_unsupported_root_composition_tools` in langchain_anthropic. OpenAI's is reported."""
    return any(schema.keys() & {"allOf", "anyOf", "oneOf"} for schema in tool_schemas(request))


@rule(*OPENAI, "google_genai")
def an_array_has_items(request):
    """The API's reported error "array schema missing items"."""
    arrays = (p for p in within(tool_schemas(request)) if p.get("type") in ("array", "ARRAY"))
    return any("items" not in array for array in arrays)


@rule(*OPENAI, "groq")
def at_most_128_tools_on_chat_completions(request):
    """`tools` in groq/types/chat/completion_create_params.py. OpenAI's is reported."""
    return len(request.tools) > 128 and "/chat/" in request.path


@rule(*OPENAI)
def a_call_comes_back_with_its_reasoning(request):
    """openai/types/responses/response_reasoning_item.py."""
    kinds = [item.get("type") for item in request.body.get("input", ())]
    return "function_call" in kinds and "reasoning" not in kinds


@rule(*CLAUDE)
def thinking_claude_cannot_be_forced(request):
    """`with_structured_output` and `_supports_forced_tool_choice` in langchain_anthropic."""
    return request.thinks and request.is_forced


@rule(*CLAUDE)
def thinking_follows_the_prompt_that_it_signed(request):
    """platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks."""
    return any(
        part["signature"] != signature_for(request, index)
        for index, turn in enumerate(request.body["messages"])
        for part in within(turn)
        if "signature" in part
    )


@rule(*CLAUDE)
def at_most_four_cache_marks(request):
    """`max_breakpoints` in the profiles of langchain_anthropic and langchain_aws."""
    return sum(bool(p.keys() & {"cache_control", "cachePoint"}) for p in within(request.body)) > 4


@rule("anthropic", "bedrock_converse")
def a_stop_is_not_blank(request):
    """The API's error "each stop sequence must contain non-whitespace"."""
    lists = (p.get("stop_sequences") or p.get("stopSequences") or () for p in within(request.body))
    return not all(stop.strip() for stops in lists for stop in stops)


@rule("bedrock_converse")
def turns_alternate_from_the_user(request):
    """`_messages_to_bedrock` in langchain_aws, which merges turns for this reason."""
    roles = [turn["role"] for turn in request.body["messages"]]
    return roles[0] != "user" or any(one == other for one, other in pairwise(roles))


@rule("google_genai")
def a_call_comes_back_with_its_signature(request):
    """The handling of thought signatures in langchain_google_genai/chat_models.py."""
    for turn in request.body["contents"]:
        if calls := [part for part in turn["parts"] if "functionCall" in part]:
            signed = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
            if not re.fullmatch(rb"[0-9a-f]{64}", signed):
                return True
    return False


@rule("deepseek")
def reasoning_comes_back_with_tools(request):
    """api-docs.deepseek.com/guides/thinking_mode."""
    calling = [turn for turn in request.body["messages"] if turn.get("tool_calls")]
    return request.tools and not all(turn.get("reasoning_content") for turn in calling)


@rule("deepseek")
def json_is_by_json_mode_alone(request):
    """`with_structured_output` in langchain_deepseek, and thinking mode's refusal to be forced."""
    return request.is_forced or request.body.get("response_format", {}).get("json_schema")


@rule("ollama")
def the_prompt_fits_the_context(request):
    """docs/context-length.mdx in Ollama's repository. The real server drops turns, unannounced."""
    tokens = min(request.body["options"].get("num_ctx", 4096), OLLAMA_MODELS[request.model][0])
    return len(json.dumps(request.body["messages"])) / 4 > tokens


@rule("ollama")
def the_model_has_tools(request):
    """The server's error "does not support tools", and `capabilities` in ollama/_types.py."""
    return request.tools and "tools" not in OLLAMA_MODELS[request.model][1]
