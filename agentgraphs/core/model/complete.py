"""One model call: checked against the budget, retried after transient errors, and counted."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from langchain_core.exceptions import ContextOverflowError, ModelAuthenticationError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, merge_message_runs
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp
from pydantic import SecretStr

from agentgraphs.core.model.native_calls import real_names
from agentgraphs.core.model.reply import BrokenReply, Reply, check, require_ending
from agentgraphs.core.model.request import Request, prepare
from agentgraphs.core.model.signed_thinking import note_prompt, without_stale_thinking
from agentgraphs.core.prompt.replies import Schema
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.drivers import Awaiting, Body
from agentgraphs.core.runtime.retry import retrying, status_of
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import HIDDEN_KEY, describe
from agentgraphs.core.usage import tally_reply
from agentgraphs.errors import AgentGraphsError, ConfigError, ModelError, ReplyError, is_fatal
from agentgraphs.models.choice import unpack
from agentgraphs.models.loops import for_loop
from agentgraphs.models.quirks import name_of
from agentgraphs.models.wrapped import Model, chat_models, rebuild, retries_itself, with_settings

ATTEMPTS = 6
MAX_EVIDENCE_CHARACTERS = 60_000
"""The room for evidence when the size of the model's context is unknown."""

Listener = Callable[[], Callable[[str], None]]
"""Called at the start of each attempt. It returns the callback for that attempt's chunks."""

_RAISED_ENDINGS = {
    "LengthFinishReasonError": "length",
    "ContentFilterFinishReasonError": "content_filter",
}
_OVERFLOW = re.compile(
    r"context.(?:length|size|window)|(?:prompt|input) is too long|input token count.{0,30}exceeds",
    re.IGNORECASE,
)


class PromptTooLong(ReplyError):
    """The prompt does not fit in the model's context."""


async def complete(
    run: Run,
    prompt: Prompt[Any],
    messages: Sequence[BaseMessage],
    *,
    schema: Schema | None = None,
    tools: Sequence[dict[str, Any]] | None = None,
    runs_code: bool = False,
    listener: Listener | None = None,
    final: bool = False,
) -> Reply:
    """Get one reply. Most nodes want `ask`, which writes the messages and reads the reply.

    For native tool calls, pass `tools=native_calls.declare(run.tools)`. With `runs_code`, the
    model gets only the tool `run_python`.
    """
    first = await model_for(run, prompt.role)
    model = run.wrapped_models.get(prompt.role, first)
    is_native = tools is not None
    functions = dict(zip(real_names(run.tools).values(), tools, strict=True)) if tools else {}
    provided = run.setup.provider_tools if is_native else []
    request = Request(model, messages, functions, provided, is_native, runs_code=runs_code)
    hooks = run.setup.hooks
    attempts = 1 if retries_itself(model) else ATTEMPTS
    # Do not stream a reply that a hook could still change or block: the listener would act on it.
    live = None if hooks.may_change_replies else listener
    used = [model]

    async def send(request: Request) -> AIMessage:
        used.append(request.model)
        is_free = run.setup.is_free(prompt.role) and chat_models(request.model)[0] is first
        return await _send(run, prompt, request, schema, live, final=final, is_free=is_free)

    try:
        if hooks.model_call:
            reply = await hooks.model_call(run, prompt, request, send, attempts)
        else:
            reply = await retrying(run, partial(send, request), attempts)
    except Exception as error:
        _raise_as_ours(error, prompt.role, used)
    checked = check(reply)
    if listener and not live:
        listener()(reply.text)
    return checked


async def _send(
    run: Run,
    prompt: Prompt[Any],
    request: Request,
    schema: Schema | None,
    listener: Listener | None,
    *,
    final: bool,
    is_free: bool,
) -> AIMessage:
    """Make one attempt. It counts against the budget only if a reply arrives."""
    if isinstance(run.driver, Awaiting):
        own = partial(_for_loop, request.model, asyncio.get_running_loop())
        request = replace(request, model=await run.driver.offload(own))
    runnable = prepare(run, prompt, request, schema)
    model = chat_models(request.model)[0]
    turns = merge_message_runs(request.messages)  # Some providers refuse two user turns in a row.
    turns = list(without_stale_thinking(turns, request.tools))
    async with run.in_flight():
        run.meter.take("model_calls", prompt.role, final=final)
        run.has_asked = True
        attempt = partial(_attempt, run, model, runnable, turns, listener)
        try:
            reply = await _until_cancelled(run, attempt)
        except Exception:
            run.meter.release("model_calls", prompt.role)
            raise
        note_prompt(reply, turns, request.tools)
        name = reply.response_metadata.get("model_name") or name_of(model)
        count = partial(tally_reply, prompt.role, reply, name, free=is_free)
        run.meter.add(await run.driver.offload(count))
    return reply


def _for_loop(model: Model, loop: asyncio.AbstractEventLoop) -> Model:
    return rebuild(model, lambda one, settings: with_settings(for_loop(one, loop), settings))


async def model_for(run: Run, role: str) -> BaseChatModel:
    """The chat model of a role, loaded if need be. With fallbacks, it is the first one."""
    spec = run.setup.spec(role)
    if isinstance(spec, Runnable) and not isinstance(spec, BaseChatModel):
        if role not in run.wrapped_models:
            run.wrapped_models[role] = await run.driver.offload(partial(unpack, spec))
        return chat_models(run.wrapped_models[role])[0]
    if role not in run.setup.loaded:
        # Load in the background, so that a cancelled run does not wait for a download.
        loading = run.driver.detach(partial(run.setup.load, role), None)
        while not loading.done():
            await run.wait_a_while(loading)
        return loading.result()
    return run.setup.loaded[role]


async def has_tool_calls(run: Run, role: str) -> bool:
    """Whether to use native tool calls: the option `tool_calling`, else the model's profile."""
    if (is_native := run.setup.options.get("tool_calling")) is None:
        model = await model_for(run, role)
        can_bind = type(model).bind_tools is not BaseChatModel.bind_tools
        is_native = can_bind and (model.profile or {}).get("tool_calling", True)
    if run.setup.provider_tools and not is_native:
        raise ConfigError(f"Providers' tools need native calls, which the {role} model lacks.")
    return bool(is_native)


def room_in(model: BaseChatModel) -> int:
    """How many characters of evidence a prompt may hold: about half of the model's context."""
    tokens = (model.profile or {}).get("max_input_tokens")
    return tokens * 3 // 2 if tokens else MAX_EVIDENCE_CHARACTERS


async def _until_cancelled(run: Run, attempt: Body[AIMessage]) -> AIMessage:
    """Await an attempt. Under `invoke` it gets a thread, so that Ctrl-C need not wait for it."""
    if isinstance(run.driver, Awaiting):
        return await attempt()
    reply: Future[AIMessage] = run.driver.detach(run.driver.adapt(attempt), None)
    while not reply.done():
        await run.wait_a_while(reply)
    return reply.result()


async def _attempt(
    run: Run,
    model: BaseChatModel,
    bound: Runnable[Any, Any],
    messages: list[BaseMessage],
    listener: Listener | None,
) -> AIMessage:
    try:
        if listener:
            reply = await _stream(run, bound, messages, listener())
        else:
            reply = await _invoke(run, bound, messages)
    except ValueError as error:  # LangChain raises a plain ValueError for both cases below.
        if str(error).startswith("Azure has not provided the response due to a content filter"):
            return _unfinished_reply("content_filter", None)
        if str(error).startswith(("No generation chunks", "No generations found in stream")):
            raise BrokenReply("The stream closed before its first word.") from error
        raise
    require_ending(reply, model, streamed=listener is not None)
    return reply


async def _invoke(run: Run, model: Runnable[Any, Any], messages: list[BaseMessage]) -> AIMessage:
    try:
        reply = await run.driver.invoke(model, messages)
    except Exception as error:
        if not (reason := _RAISED_ENDINGS.get(type(error).__name__)):
            raise
        return _unfinished_reply(reason, getattr(error, "completion", None))
    if isinstance(reply, AIMessage):
        return reply
    # Turn structured output back into text, so that every reply is parsed in the same way.
    raw: AIMessage = reply["raw"]
    if raw.tool_calls:
        return raw.model_copy(update={"content": json.dumps(raw.tool_calls[0]["args"])})
    return raw


async def _stream(
    run: Run, model: Runnable[Any, Any], messages: list[BaseMessage], on_text: Callable[[str], None]
) -> AIMessage:
    chunks: list[AIMessageChunk] = []

    def take(chunk: AIMessageChunk) -> None:
        chunks.append(chunk)
        on_text(chunk.text)

    await run.driver.stream(model, messages, take)
    return chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0]


def _unfinished_reply(reason: str, completion: Any) -> AIMessage:
    """An empty reply for a call that was cut off or filtered, with any tokens that it cost."""
    reply = AIMessage("", response_metadata={"finish_reason": reason})
    if used := getattr(completion, "usage", None):
        reply.usage_metadata = {
            "input_tokens": used.prompt_tokens,
            "output_tokens": used.completion_tokens,
            "total_tokens": used.total_tokens,
        }
    return reply


def is_overflow(error: Exception) -> bool:
    """Whether an error means that the prompt was too long. LangChain knows only some wordings."""
    is_refused = status_of(error) in (None, 400, 413, 422)
    return isinstance(error, ContextOverflowError) or (
        is_refused and bool(_OVERFLOW.search(str(error)))
    )


def _raise_as_ours(error: Exception, role: str, used: Sequence[Model]) -> NoReturn:
    """Raise a provider's error as `ModelError` or `PromptTooLong`, with API keys masked."""
    if isinstance(error, GraphBubbleUp | AgentGraphsError | BudgetExceeded) or is_fatal(error):
        raise error
    clients = [one for model in used for one in chat_models(model)]
    if isinstance(error, ModelAuthenticationError) or status_of(error) == 401:
        # The error's text may quote the key, so it is not passed on.
        variables = dict.fromkeys(name for one in clients for name in one.lc_secrets.values())
        advice = f" Check {', '.join(variables)}." if variables else ""
        raise ModelError(f"The {role} model's API key was refused.{advice}") from None
    kind = PromptTooLong if is_overflow(error) else ModelError
    fields = [value for one in clients for _, value in one]
    keys = [value.get_secret_value() for value in fields if isinstance(value, SecretStr)]
    problem = describe(error, keys)
    if "does not support tools" in problem:
        problem += " Pass tool_calling=False, and it will act in text."
    cause = None if HIDDEN_KEY in problem else error
    raise kind(f"The {role} model failed. {problem}") from cause
