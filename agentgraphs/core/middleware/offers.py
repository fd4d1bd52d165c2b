"""Remembering which tools middleware offered to a model, so that calls of others are refused.

An offer is kept in a private key of the state, so it still holds after a pause.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Annotated, Any, cast

from langchain.agents.middleware import ModelRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime
from typing_extensions import TypedDict

from agentgraphs.core.middleware.hooks import Chain
from agentgraphs.core.middleware.stack import Stack
from agentgraphs.core.model.complete import model_for
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import APPENDED, MERGED
from agentgraphs.core.toolbox import as_base_tool


class Offer(TypedDict):
    """Which tools and calls middleware allowed in one model call that was given tools."""

    turn: str
    """The turn's id. An executor has its own turn, so its offers do not bind the outer graph."""
    steps: int
    """The turn's step count at that call. Replies that a search samples together share it."""
    hidden: list[str]
    seen: dict[str, str | None]
    """By `call_identity`, the native calls that `after_model` saw, each with any refusal."""


class GuardState(TypedDict):
    """The private keys of a graph whose middleware can stop a call. Each turn clears them."""

    _offers: Annotated[list[Offer], PrivateStateAttr, APPENDED]
    _calls: Annotated[dict[str, dict[str, Any]], PrivateStateAttr, MERGED]
    """The turn's calls by id, which `after_model` is shown as the history of each new call."""


def offer_of(run: Run, kept: Sequence[Any]) -> Offer:
    """A new `Offer`, in which every tool that middleware has not `kept` is hidden."""
    names = {tool.name for tool in kept if isinstance(tool, BaseTool)}
    hidden = sorted(run.tools.keys() - names)
    return Offer(turn=run.turn["id"], steps=len(run.state["steps"]), hidden=hidden, seen={})


def record_offer(run: Run, offer: Offer) -> None:
    """Add an offer to the state, for the guards to check later calls against."""
    run.custom.change({"_offers": [offer]}, "Middleware")


async def latest_offers(run: Run, conversation: Sequence[BaseMessage]) -> list[Offer]:
    """The offers of the model calls that planned the coming tool calls. Never empty."""
    offers = [one for one in run.custom.values.get("_offers", ()) if one["turn"] == run.turn["id"]]
    if not offers:
        offers = [await offer_without_a_call(run, conversation, run.tools)]
    return [one for one in offers if one["steps"] == offers[-1]["steps"]]


async def offer_without_a_call(
    run: Run, conversation: Sequence[BaseMessage], names: Collection[str]
) -> Offer:
    """Record which of the named tools middleware allows, where no model call has shown that."""
    tools = [as_base_tool(tool) for name, tool in run.tools.items() if name in names]
    record_offer(run, offer := offer_of(run, await _allowed(run, conversation, tools)))
    return offer


class _NotSent(GraphBubbleUp):
    """Aborts a trial request at the point where the model would be called."""


async def _allowed(run: Run, conversation: Sequence[BaseMessage], tools: list[Any]) -> list[Any]:
    """The tools that the hooks leave in a request that is never sent. None if one answers it."""
    stack: Stack = run.setup.hooks.stack
    if not stack.custom_wrappers:
        return tools
    request: ModelRequest[Any] = ModelRequest(
        model=await model_for(run, "solver"),
        system_message=SystemMessage(run.setup.options.get("instructions") or ""),
        messages=cast(Any, list(conversation)),
        tools=tools,
        state=cast(Any, {**run.state, **run.custom.values}),
        runtime=get_runtime(),
    )
    kept: list[Any] = []

    async def stop(request: ModelRequest[Any]) -> None:
        kept.extend(request.tools)
        raise _NotSent

    with suppress(_NotSent):
        await Chain(run).call(stack.custom_wrappers, "wrap_model_call", request, stop)
    return kept
