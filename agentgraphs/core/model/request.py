"""A model request, and binding its tools, schema and settings to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableLambda, RunnableParallel

from agentgraphs.core.model import code_tool
from agentgraphs.core.model.native_calls import allowed_name
from agentgraphs.core.model.tool_schemas import for_model
from agentgraphs.core.prompt.replies import Schema, json_schema
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.models.binding import for_tools, json_options, takes_stop
from agentgraphs.models.caching import caching_for
from agentgraphs.models.wrapped import Model, rebuild, with_settings

VARIED_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Request:
    """The parts of a model call that middleware may change."""

    model: Model
    messages: Sequence[BaseMessage]
    functions: Mapping[str, Any]
    """The declarations of the tools for native calls, by the tools' real names."""
    provider_tools: Sequence[dict[str, Any]]
    is_native: bool
    settings: Mapping[str, Any] = field(default_factory=dict)
    tool_choice: Any = None
    runs_code: bool = False
    """Whether to bind `run_python`. Middleware is offered the graph's own tools in its place."""

    @property
    def tools(self) -> list[Any]:
        """All the tools to bind: the graph's, and those that the provider runs."""
        own = [code_tool.DECLARATION] if self.runs_code else []
        return [*self.functions.values(), *self.provider_tools, *own]


def prepare(run: Run, prompt: Prompt[Any], request: Request, schema: Schema | None) -> Model:
    """Bind the request's tools, schema and settings to the model, and to each of its fallbacks."""
    # Cache writes cost extra, so the end of a prompt is cached only if later calls will extend it.
    is_conversation = run.turn.get("chat") or any(one.type == "ai" for one in request.messages)
    grows = prompt.grows and bool(run.tools or is_conversation)

    def bind_with_caching(model: BaseChatModel, settings: dict[str, Any]) -> Model:
        settings |= request.settings
        caching = caching_for(model, settings, request.messages, request.tools, grows=grows)
        bound = bind(model, {**caching.settings, **settings})
        # Add cache breakpoints to each model's own copy of the messages, since a fallback model may
        # refuse them.
        return (
            RunnableLambda(caching.mark, name="mark_for_cache") | bound if caching.mark else bound
        )

    def bind(model: BaseChatModel, settings: dict[str, Any]) -> Model:
        # For varied replies, raise the temperature only if it is 0. Other models already vary, and
        # some refuse the setting.
        if prompt.varied and settings.get("temperature") == 0:
            settings["temperature"] = VARIED_TEMPERATURE
        elif prompt.varied and getattr(model, "temperature", None) == 0:
            model = model.model_copy(update={"temperature": VARIED_TEMPERATURE})
        if tools := request.tools:
            choice = {"tool_choice": request.tool_choice} if request.tool_choice else {}
            model = for_tools(model)
            return model.bind_tools(for_model(model, tools), **settings | choice)
        if schema and (constrained := _constrained(run, model, schema, settings)):
            return constrained
        if prompt.stop and takes_stop(model):
            settings["stop"] = [*(settings.get("stop") or ()), *prompt.stop]
        return with_settings(model, settings)

    prepared = rebuild(request.model, bind_with_caching)
    return prepared.with_config(metadata={"agentgraphs_role": prompt.role})


def _constrained(
    run: Run, model: BaseChatModel, schema: Schema, settings: Mapping[str, Any]
) -> Model | None:
    """The model bound to structured output, or None if only the prompt can ask for the schema."""
    options = json_options(model, run.setup.options.get("structured_output"))
    if options is None or "properties" not in (shape := json_schema(schema)):
        return None
    shape |= {"title": allowed_name(shape["title"])}  # Providers use the title as a name.
    constrained = model.with_structured_output(shape, include_raw=True, **options)
    if not settings:
        return constrained
    # The structured-output chain does not forward settings, so bind them to the model inside it.
    raw = getattr(getattr(constrained, "first", None), "steps__", {}).get("raw")
    return RunnableParallel(raw=raw.bind(**settings)) if raw else None
