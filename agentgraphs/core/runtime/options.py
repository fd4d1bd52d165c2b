"""The arguments that every factory takes, checked once."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer
from pydantic import BaseModel

from agentgraphs.core.custom_state import custom_hints
from agentgraphs.core.prompt.replies import Schema, check_schema
from agentgraphs.core.prompt.template import Examples, Overrides, Prompt, customise, require_known
from agentgraphs.core.runtime.budget import Budget
from agentgraphs.core.runtime.create_agent_args import in_our_words
from agentgraphs.core.runtime.gates import Gates, Rule, gates_in
from agentgraphs.core.runtime.hooks import Hooks
from agentgraphs.core.runtime.slots import Slots
from agentgraphs.core.toolbox import ToolLike, make_toolbox, split_tools
from agentgraphs.core.trust import Trust, refuse_trust
from agentgraphs.errors import ConfigError
from agentgraphs.models import ModelSpec, resolve_model
from agentgraphs.models.choice import is_local
from agentgraphs.models.wrapped import check_model

if TYPE_CHECKING:
    from langchain.agents.structured_output import ResponseFormat

    _Strategy = ResponseFormat[Any]
else:
    _Strategy = Any


class Options(TypedDict, total=False):
    """The keywords that every factory takes. `docs/api.md` explains each."""

    models: Mapping[str, ModelSpec] | None
    chat: bool | None
    today: date | str | None
    profile: Literal["small", "large"] | None
    evidence_chars: int | None
    instructions: str | None
    system_prompt: str | SystemMessage | None
    prompts: Overrides | None
    examples: Examples | Mapping[str, Examples] | None
    budget: Budget | None
    review_plan: bool
    approve_tools: Sequence[str] | Mapping[str, bool | Rule] | None
    read_only: Sequence[str] | Literal[True] | None
    response_format: type[BaseModel] | dict[str, Any] | _Strategy | None
    cite: bool
    tool_calling: bool | None
    structured_output: bool | None
    middleware: Sequence[Any] | None
    context_schema: type | None
    state_schema: type | None
    checkpointer: Checkpointer
    store: BaseStore | None
    name: str | None
    description: str | None


LEAST_EVIDENCE_CHARS = 1_000

_PASSED_DOWN = (
    "profile",
    "evidence_chars",
    "instructions",
    "read_only",
    "tool_calling",
    "structured_output",
)


class Setup:
    """A graph's models, tools, prompts and options. A model is loaded at its first call."""

    def __init__(
        self,
        prompts: Sequence[Prompt[Any]],
        model: ModelSpec,
        tools: Iterable[ToolLike] | None,
        options: Options,
        extra_roles: Sequence[str] = (),
        hooks_for: Callable[[Options], tuple[Hooks, Options]] | None = None,
    ) -> None:
        options = cast(Options, in_our_words(options))
        refuse_trust(options)
        for keyword in options:
            require_known("keyword", keyword, Options.__annotations__)
        for role in options.get("models") or {}:
            require_known("role", role, {*extra_roles, *(prompt.role for prompt in prompts)})
        if not isinstance(options.get("budget"), Budget | None):
            raise ConfigError("budget must be a Budget, such as Budget(model_calls=10).")
        gates_in(options.get("approve_tools"))
        if options.get("read_only") is not True and isinstance(
            options.get("read_only"), str | bool
        ):
            raise ConfigError("read_only must be a list of tool names, or True for all the tools.")
        if not isinstance(model, str | None):
            check_model(model)
        for role, spec in (options.get("models") or {}).items():
            if not isinstance(spec, str | None):
                check_model(spec, f"The {role} model")
        require_known("profile", options.get("profile") or "large", ("small", "large"))
        if (evidence_chars := options.get("evidence_chars")) is not None:
            at_least(LEAST_EVIDENCE_CHARS, evidence_chars=evidence_chars)
        if (response_format := options.get("response_format")) is not None:
            check_schema(response_format)
        if not isinstance(options.get("chat"), bool | None):
            raise ConfigError("chat must be True or False.")
        if (today := options.get("today")) is not None:
            on_date(today, datetime.now().astimezone())
        self.hooks, self.options = hooks_for(options) if hooks_for else (Hooks(), options)
        own, self.provider_tools = split_tools(() if tools is None else tools)
        self.tools = make_toolbox([*own, *self.hooks.tools], options.get("read_only"))
        self.tool_slots = {
            name: Slots(limit)
            for name, tool in self.tools.items()
            if (limit := tool.declared.get("concurrency"))
        }
        schema = options.get("state_schema")
        self.custom_hints = custom_hints([*self.hooks.state_schemas, *([schema] if schema else [])])
        self.is_executor = False
        self.chosen: dict[str, Any] = {}
        """In a ready graph (`serving/`): the caller's choices, which the turn stores."""
        self.trust: Trust | None = None
        """The rules for untrusted tools. Only the `program` pattern sets them."""
        self.review_changes: bool | Callable[[list[Any]], Any] = False
        """Whether, or by which rule, a program's writes are reviewed before any is made."""
        self.prompts = customise(prompts, options.get("prompts"), options.get("examples"))
        self.loaded: dict[str, BaseChatModel] = {}
        self._model = model
        self._agents: dict[Any, Runnable[Any, Any]] = {}
        self._with_tool: dict[str, Setup] = {}

    @property
    def gates(self) -> Gates:
        """The gates from `approve_tools` and middleware. An executor's are its outer graph's."""
        given = gates_in(self.options.get("approve_tools"))
        return given if self.is_executor else given + self.hooks.gates

    @property
    def response_format(self) -> Schema | None:
        """The schema that the answer must fit, if the caller gave one."""
        return cast(Schema | None, self.options.get("response_format"))

    def spec(self, role: str) -> ModelSpec:
        """The model or model name for a role, which defaults to the graph's main model."""
        return (self.options.get("models") or {}).get(role) or self._model

    def load(self, role: str) -> BaseChatModel:
        """Load and cache a role's model. This may block while the embedded model downloads."""
        return self.loaded.setdefault(role, resolve_model(self.spec(role)))

    def is_free(self, role: str) -> bool:
        """Whether the role uses the embedded local model, whose calls cost nothing."""
        return is_local(self.spec(role))

    def with_tool(self, tool: BaseTool) -> "Setup":
        """A copy of this setup with one more tool. It is cached, so its executors are reused."""
        if tool.name not in self._with_tool:
            own = copy.copy(self)
            own.tools, own._agents = self.tools | make_toolbox([tool]), {}
            self._with_tool[tool.name] = own
        return self._with_tool[tool.name]

    def agent(self, factory: Callable[..., Runnable[Any, Any]], role: str) -> Runnable[Any, Any]:
        """Build and cache an executor: a pattern with this graph's tools and a role's model."""
        if (factory, role) not in self._agents:
            tools = [tool.runnable for tool in self.tools.values()]
            options = {key: value for key, value in self.options.items() if key in _PASSED_DOWN}
            agent: Any = factory(self.spec(role), tools, **options)
            agent.builder.setup.tool_slots = self.tool_slots
            if self.hooks.stack or self.custom_hints or self.provider_tools:
                agent = agent.builder.as_executor_of(self)
            self._agents[factory, role] = agent
        return self._agents[factory, role]


def on_date(today: date | str, now: datetime) -> datetime:
    """The option `today` as a datetime. A bare date takes its time of day from `now`."""
    if isinstance(today, str):
        with suppress(ValueError):
            today = (datetime if ":" in today else date).fromisoformat(today)
    if isinstance(today, datetime):
        return today if today.tzinfo else today.replace(tzinfo=now.tzinfo)
    if isinstance(today, date):
        return datetime.combine(today, now.timetz())
    raise ConfigError(f"today must be a date, or text such as '2030-01-31', not {today!r}.")


def at_least(minimum: int, **settings: Any) -> None:
    """Raise `ConfigError` unless each setting is a whole number of at least `minimum`."""
    for name, value in settings.items():
        if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
            raise ConfigError(
                f"{name} must be a whole number of at least {minimum}, not {value!r}."
            )


def between(low: float, high: float, **settings: Any) -> None:
    """Raise `ConfigError` unless each setting is a number from `low` to `high`."""
    for name, value in settings.items():
        if not isinstance(value, int | float) or not low <= value <= high:
            raise ConfigError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
