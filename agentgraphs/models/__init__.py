"""Choosing a chat model: a provider's, the caller's own, or one that runs on this machine."""

from agentgraphs.models.choice import ModelSpec, model_name, resolve_model
from agentgraphs.models.retries import without_retries

__all__ = ["ModelSpec", "model_name", "resolve_model", "without_retries"]
