"""Asking a model for tools, JSON or a stop, in the way that its provider accepts."""

from typing import Any

from langchain_core.language_models import BaseChatModel

from agentgraphs.models.quirks import is_among, quirks_of


def for_tools(model: BaseChatModel) -> BaseChatModel:
    """The model, on an API where it can call tools. A caller's choice of API stands."""
    is_open = getattr(model, "use_responses_api", False) is None
    reasons = getattr(model, "reasoning_effort", None) != "none"
    if is_open and reasons and is_among(model, quirks_of(model).tools_need_responses_api):
        return model.model_copy(update={"use_responses_api": True})
    return model


def json_options(model: BaseChatModel, constrained: bool | None) -> dict[str, Any] | None:
    """Options for `with_structured_output`, or None if the prompt alone is to ask for JSON."""
    quirks, profile = quirks_of(model), model.profile or {}
    if not (profile.get("structured_output") if constrained is None else constrained):
        return None
    if quirks.json_by_forced_call and (profile.get("tool_choice") is False or _thinks(model)):
        # Claude's other method closes every object, so a `dict` field would come back empty.
        return {"method": "json_schema"} if constrained else None
    return {"method": quirks.json_method} if quirks.json_method else {}


def takes_stop(model: BaseChatModel) -> bool:
    return not is_among(model, quirks_of(model).refuses_stop)


def _thinks(model: BaseChatModel) -> bool:
    extras = [getattr(model, k, None) for k in ("additional_model_request_fields", "model_kwargs")]
    given = [getattr(model, "thinking", None), *((e or {}).get("thinking") for e in extras)]
    is_on = any(thinking and thinking.get("type") != "disabled" for thinking in given)
    return is_on or bool(getattr(model, "reasoning_effort", None))
