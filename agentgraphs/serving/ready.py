"""A pattern's graph whose setup is chosen for each run."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache, partial
from typing import Any

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.graph.builder import Builder
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.runtime.options import Options, Setup
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.serving import policy
from agentgraphs.serving.context import Context


class _ReadyBuilder(Builder):
    is_served = True
    """The operator's rules hold whatever serves a ready graph, a web app of their own included."""


@cache  # A server runs graphs.py again for each graph that it takes from there.
def ready_graph(name: str) -> Graph:
    own: dict[str, Any] = {}
    if name == "program" and (recipes := policy.recipes_folder()):
        # With the tools, so that a broken recipe is named as the server starts.
        own = {"recipes": recipes, "tools": policy.allowed_tools(None)}
    plain = factory(name)(description=PATTERNS[name], **own).builder
    choose = partial(_choose, plain.blueprint)
    return _ReadyBuilder(plain.blueprint, plain.setup, Context, choose).build()


def _choose(blueprint: Blueprint, context: Any, earlier: Mapping[str, Any]) -> Setup:
    """The caller's choices, within the operator's. Every node asks, so a resumed run does too.

    `earlier` is what the turn began with. A resume that leaves its context out keeps those limits.
    """
    asked = _own_part(context)
    asked = asked.model_copy(
        update={
            key: getattr(Context(**earlier), key) for key in earlier if getattr(asked, key) is None
        }
    )
    model, tools = policy.allowed_model(asked.model), policy.allowed_tools(asked.tools)
    gated = [name for name in policy.gated_tools() if name in make_toolbox(tools)]
    options = Options(
        budget=policy.allowed_budget(asked.budget, blueprint.model_calls),
        review_plan=asked.review_plan or (policy.requires_review() and bool(blueprint.review)),
        approve_tools=[*asked.approve_tools, *gated],
        read_only=policy.read_only_tools(tools),
    )
    if (chat := policy.is_chat(asked.chat)) is not None:
        options["chat"] = chat
    setup = blueprint.set_up(model, tools, options)
    setup.trust = policy.trust(blueprint.name, tools)
    is_asked = asked.review_changes or bool(earlier.get("review_changes"))
    setup.review_changes = policy.review_of_changes(blueprint.name, is_asked)
    # The operator may gate a tool that this run has left out.
    for name in policy.gated_tools():
        known = {*blueprint.tool_names(setup), *policy.offered_tools()}
        require_known("tool in AGENTGRAPHS_APPROVE_TOOLS:", name, known)
    setup.options["approve_tools"] = [*asked.approve_tools, *policy.gated_tools()]
    setup.chosen = _storable(asked)
    return setup


def _storable(asked: Context) -> dict[str, Any]:
    """The choices that JSON can hold. A model or a tool that was given as an object is left out."""
    chosen: dict[str, Any] = {"budget": asdict(asked.budget)} if asked.budget else {}
    if asked.review_changes:
        chosen["review_changes"] = True
    if isinstance(asked.model, str):
        chosen["model"] = asked.model
    if asked.tools is not None and all(isinstance(tool, str) for tool in asked.tools):
        chosen["tools"] = asked.tools
    return chosen


def _own_part(context: Any) -> Context:
    """As a node or a tool of another graph, a ready graph is handed that graph's context."""
    if isinstance(context, Mapping):
        return Context(**{key: context[key] for key in Context.model_fields if key in context})
    return context if isinstance(context, Context) else Context()
