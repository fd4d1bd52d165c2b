"""Remembering which tools middleware offered to a model, since the rest may not be called.

An offer is kept in a private key of the state, so it still holds after a pause.
"""

from collections.abc import Sequence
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
    """What middleware decided in one model call that was given tools."""

    turn: str
    """An executor has a turn of its own, so its offers do not apply to the graph around it."""
    steps: int
    """How many steps the turn had by then. The replies that a search samples together share it."""
    hidden: list[str]
    seen: dict[str, str | None]
    """By identity, the native calls that `after_model` saw, each with its refusal or None."""


class GuardState(TypedDict):
    """The private keys of a graph whose middleware can stop a call. Each turn clears them."""

    _offers: Annotated[list[Offer], PrivateStateAttr, APPENDED]
    _calls: Annotated[dict[str, dict[str, Any]], PrivateStateAttr, MERGED]
    """By id, the turn's calls, which `after_model` is shown before the next one."""


def offer_of(run: Run, kept: Sequence[Any]) -> Offer:
    """The offer of a request whose tools, after middleware, were `kept`."""
    names = {tool.name for tool in kept if isinstance(tool, BaseTool)}
    hidden = sorted(run.tools.keys() - names)
    return Offer(turn=run.turn["id"], steps=len(run.state["steps"]), hidden=hidden, seen={})


def record_offer(run: Run, offer: Offer) -> None:
    run.custom.change({"_offers": [offer]}, "Middleware")


async def latest_offers(run: Run, conversation: Sequence[BaseMessage]) -> list[Offer]:
    """The offers behind the calls that are now to be made. There is always at least one."""
    offers = [one for one in run.custom.values.get("_offers", ()) if one["turn"] == run.turn["id"]]
    if not offers:
        offers = [offer_of(run, await _tools_without_a_call(run, conversation))]
        record_offer(run, offers[0])
    return [one for one in offers if one["steps"] == offers[-1]["steps"]]


class _NotSent(GraphBubbleUp):
    """Ends a request at the point where the model would be called."""


async def _tools_without_a_call(run: Run, conversation: Sequence[BaseMessage]) -> Sequence[Any]:
    """The tools that a model would be offered, for a saved plan or a recipe, which asks none.

    The hooks get a request that is never sent. If one answers it itself, no tool is allowed.
    """
    stack: Stack = run.setup.hooks.stack
    tools: list[Any] = [as_base_tool(tool) for tool in run.tools.values()]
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
