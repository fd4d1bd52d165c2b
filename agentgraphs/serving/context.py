"""What a caller may choose for one run of a ready graph. Studio shows these fields as a form."""

from collections.abc import Callable
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError, model_validator
from pydantic.json_schema import SkipJsonSchema

from agentgraphs.core.runtime.budget import Budget
from agentgraphs.core.text import describe
from agentgraphs.errors import ConfigError


class Context(BaseModel):
    """Settings for one run. Those left empty come from the environment."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # JSON cannot make a model or a tool, so only a caller in this process can pass one.
    model: str | SkipJsonSchema[InstanceOf[BaseChatModel]] | None = Field(
        default=None,
        description="The model, such as openai:gpt-5.4-mini. Empty for the default one.",
    )
    tools: list[str | SkipJsonSchema[InstanceOf[Runnable] | Callable[..., Any]]] | None = Field(  # type: ignore[type-arg]
        default=None,
        description="The tools to use, by name, such as calculator. Unset for all of them.",
    )
    budget: Budget | None = Field(
        default=None, description="Limits on the run. At a limit, it gives its best answer so far."
    )
    review_plan: bool = Field(
        default=False, description="Pause before a plan runs, to approve, edit or reject it."
    )
    review_changes: bool = Field(
        default=False,
        description="In program: pause once before the first write, to review all the writes.",
    )
    approve_tools: list[str] = Field(
        default=[], description="Pause before each call of these tools."
    )
    chat: bool | None = Field(
        default=None,
        description="Stream only tool calls and the answer, and remember the calls. For a chat.",
    )

    @model_validator(mode="wrap")
    @classmethod
    def _explain(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:  # Its own text quotes the input, which may hold a key.
            raise ConfigError(f"The context cannot be used. {describe(error)}") from None
