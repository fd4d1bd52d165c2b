"""From a `model` argument to a chat model."""

import os
from importlib.util import find_spec
from typing import Self, TypeAlias

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from agentgraphs.errors import ConfigError
from agentgraphs.models.provider_patches import mended
from agentgraphs.models.providers import provider_model
from agentgraphs.models.retries import without_retries
from agentgraphs.models.wrapped import Model, chat_models, check_model, rebuild, with_settings

ModelSpec: TypeAlias = Model | str | None

DEFAULT_OPENAI_MODEL = "openai:gpt-5.4-mini"
LOCAL_EXTRA_MODULES = ("filelock", "gguf", "huggingface_hub", "platformdirs", "xllamacpp")
INSTALL_LOCAL_EXTRA = "install the 'local' extra (in a clone: pip install '.[local]')"


class TunedName(str):
    """A model's name with settings such as `temperature`. Like any name, it loads at first use."""

    tuning: dict[str, float]

    def __new__(cls, name: str, **tuning: float) -> Self:
        tuned = super().__new__(cls, name)
        tuned.tuning = tuning
        return tuned


def model_name(spec: str | None) -> str:
    """Name the model that `spec` stands for, without loading it."""
    if spec is not None:
        return spec
    if chosen := os.environ.get("AGENTGRAPHS_MODEL", "").strip():
        return chosen
    if os.environ.get("OPENAI_API_KEY"):
        return DEFAULT_OPENAI_MODEL
    if _has_local_extra():
        return "local"
    raise ConfigError(
        "No model is chosen. Pass one, set AGENTGRAPHS_MODEL, set OPENAI_API_KEY, "
        f"or {INSTALL_LOCAL_EXTRA} to run a small model on this machine."
    )


def is_local(spec: ModelSpec) -> bool:
    """Whether `spec` names a model that we run on this machine."""
    return isinstance(spec, str | None) and model_name(spec).partition(":")[0] == "local"


def resolve_model(spec: ModelSpec) -> BaseChatModel:
    """Return the chat model for `spec`, with its client's own retries off.

    Of a wrapped model, this is the one that is tried first.

    A name is loaded once and then shared between threads. That first call blocks, for minutes
    if a local model must be downloaded.
    """
    if isinstance(spec, BaseChatModel):
        return _ready(spec)
    if isinstance(spec, Runnable):
        return chat_models(unpack(spec))[0]
    if not isinstance(spec, str | None):
        raise ConfigError(
            f"A model must be a LangChain chat model, a name or None, not {type(spec).__name__}."
        )

    name = model_name(spec).strip()
    provider, colon, source = name.partition(":")
    if not name or (colon and not source):
        raise ConfigError(
            f"{name!r} names no model. Write one like {DEFAULT_OPENAI_MODEL!r}, 'local', "
            "'local:smollm3' or 'local:model.gguf'."
        )
    tuning = spec.tuning if isinstance(spec, TunedName) else {}
    if provider != "local":
        return mended(provider_model(name, **tuning))
    if not _has_local_extra():
        raise ConfigError(f"To run the model {name!r}, {INSTALL_LOCAL_EXTRA}.")

    from agentgraphs.models.local import local_model

    model = local_model(source)
    return model.model_copy(update=tuning) if tuning else model


def unpack(model: Model) -> Model:
    """A wrapped model as this run's config chooses it, with its clients' own retries off."""
    check_model(model)
    return rebuild(model, lambda one, settings: with_settings(_ready(one), settings))


def _ready(model: BaseChatModel) -> BaseChatModel:
    return mended(without_retries(model))


def _has_local_extra() -> bool:
    return all(find_spec(module) for module in LOCAL_EXTRA_MODULES)
