"""`REWOOAgent` of the agent-patterns package, as a thin class over `create_rewoo`."""

import inspect
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool, StructuredTool

from agentgraphs.core.declaration import metadata_of
from agentgraphs.core.graph.blueprint import Graph
from agentgraphs.core.prompt.template import require_known
from agentgraphs.core.tool.call import WORKER
from agentgraphs.core.toolbox import LLM
from agentgraphs.errors import ConfigError, ToolError
from agentgraphs.files import read_text
from agentgraphs.models.choice import ModelSpec, TunedName
from agentgraphs.patterns.react import create_react
from agentgraphs.patterns.rewoo import create_rewoo

_PROMPT_NAMES = {"WorkerPlan": "planner", "WorkerIntegrate": "solver"}
_PLACEHOLDERS = {"WorkerPlan": "task|tools", "WorkerIntegrate": "task|plan|results"}
_JSON_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
# With room for further arguments, `llm` is told which missing tool it stands in for.
_LLM_OR_MISSING = LLM.schema | {"additionalProperties": True}


class REWOOAgent:
    """Plans with the "thinking" model, calls the tools, and integrates their results.

    Tools run one at a time, unless `declare(function, read_only=True)` says that they only read.
    The model of `solver_llm_role`, if there is one, stands in for a tool that is missing.
    """

    def __init__(
        self,
        llm_configs: Mapping[str, Mapping[str, Any] | BaseChatModel],
        tools: Mapping[str, Callable[..., Any]] | None = None,
        solver_llm_role: str = "solver",
        prompt_dir: str | os.PathLike[str] = "prompts",
        custom_instructions: str | None = None,
        prompt_overrides: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        if not isinstance(llm_configs, Mapping) or "thinking" not in llm_configs:
            raise ConfigError('llm_configs needs the role "thinking", which plans and integrates.')
        if not isinstance(tools, Mapping | None):
            raise ConfigError("tools must be a dict of names and functions.")
        if prompt_dir != "prompts" and not Path(prompt_dir).is_dir():
            warnings.warn(f"prompt_dir {str(prompt_dir)!r} is not a folder.", stacklevel=2)
        self.llm_configs = llm_configs
        self.tools = dict(tools or {})
        self.solver_llm_role = solver_llm_role
        self.prompt_dir = prompt_dir
        self.custom_instructions = custom_instructions
        self.prompt_overrides = dict(prompt_overrides or {})
        self.build_graph()

    def build_graph(self) -> Graph:
        """Compile the graph from the attributes as they are now, and keep it as `graph`."""
        tools = [
            self._tool(
                name,
                inspect.getdoc(function) or name,
                _schema(name, function),
                metadata_of(function),
            )
            for name, function in self.tools.items()
        ]
        if LLM.name not in self.tools:
            tools.append(
                self._tool(LLM.name, LLM.description, _LLM_OR_MISSING, {"read_only": True})
            )
        has_solver = self.solver_llm_role in self.llm_configs
        self._worker = create_react(  # With no tools, this is one call of the model.
            self._model(self.solver_llm_role if has_solver else "thinking"),
            prompts={"agent": WORKER.system},
            instructions=self.custom_instructions,
        )
        prompts = self._prompts()
        self.graph = create_rewoo(
            self._model("thinking"),
            tools,
            max_replans=0,  # The class that this one replaces plans once.
            fallback_to_worker=LLM.name not in self.tools,
            instructions=self.custom_instructions,
            prompts=prompts,
            examples=dict.fromkeys(prompts, ()),  # Ours would show another format than theirs.
        )
        return self.graph

    def run(self, task: str) -> str:
        self.on_start(task)
        try:
            answer: str = self.graph.invoke({"task": task})["answer"]
        except Exception as error:
            self.on_error(error)
            raise
        self.on_finish(answer)
        return answer

    def stream(self, task: str) -> Iterator[str]:
        """The answer, once. For progress, use `graph.stream`."""
        yield self.run(task)

    def on_start(self, task: str) -> None:
        """A subclass can override this and the next two."""

    def on_finish(self, answer: str) -> None:
        pass

    def on_error(self, error: Exception) -> None:
        pass

    def _call_solver(self, tool_name: str, params: dict[str, Any]) -> Any:
        """Make one call. A subclass can wrap this; independent reads come on several threads."""
        if tool_name in self.tools:
            return self.tools[tool_name](**params)
        if tool_name == LLM.name:
            request = params["prompt"]
        elif self.solver_llm_role in self.llm_configs:
            request = f"Act as the tool {tool_name!r}. Reply only with its result for: {params}"
        else:
            raise ToolError(f"There is no tool {tool_name!r}.")
        return self._worker.invoke({"task": request})["answer"]

    def _tool(
        self, name: str, description: str, schema: dict[str, Any], declared: dict[str, Any]
    ) -> BaseTool:
        def call(**params: Any) -> Any:
            if name not in self.tools and "call" in params:  # The planned tool is missing.
                return self._call_solver(params["call"]["tool"], params["call"]["args"])
            return self._call_solver(name, params)

        return StructuredTool(
            name=name, description=description, args_schema=schema, func=call, metadata=declared
        )

    def _model(self, role: str) -> ModelSpec:
        config = self.llm_configs[role]
        if isinstance(config, BaseChatModel):
            return config
        if not isinstance(config, Mapping):
            raise ConfigError(f"The role {role!r} needs a dict with a provider and a model.")
        provider = str(config.get("provider") or "").lower()
        name = config.get("model") or config.get("model_name")
        if not name and provider != "local":
            raise ConfigError(f'The role {role!r} needs "model" or "model_name".')
        tuning = {k: config[k] for k in ("temperature", "max_tokens") if config.get(k) is not None}
        return TunedName(":".join(filter(None, [provider, name])), **tuning)

    def _prompts(self) -> dict[str, dict[str, str]]:
        """The user's prompts, under our names. An override wins over a file, part by part."""
        for step, override in self.prompt_overrides.items():
            require_known("step in prompt_overrides:", step, _PROMPT_NAMES)
            if not isinstance(override, Mapping):
                raise ConfigError(f'The override of {step} must be {{"system": ..., "user": ...}}.')
        prompts = {}
        for step, name in _PROMPT_NAMES.items():
            parts = self._prompt_files(step) | dict(self.prompt_overrides.get(step, {}))
            if isinstance(system := parts.get("system"), str):
                parts["system"] = _keep_braces(system, _PLACEHOLDERS[step])
                if step == "WorkerPlan" and "{tools}" not in system:
                    parts.setdefault("user", "Tools:\n{tools}\n\nTask: {task}")
            if parts:
                prompts[name] = parts
        return prompts

    def _prompt_files(self, step: str) -> dict[str, str]:
        """A subclass may have a folder under its own name, which then comes first."""
        paths = [
            Path(self.prompt_dir, folder, step, f"{part}.md")
            for folder in ("REWOOAgent", type(self).__name__)
            for part in ("system", "user")
        ]
        return {path.stem: read_text(path).strip() for path in paths if path.is_file()}


def _keep_braces(system: str, placeholders: str) -> str:
    """A system prompt shows references such as `{name}` and JSON, which must stay as written."""
    return re.sub(rf"(\{{(?:{placeholders})\}})|[{{}}]", lambda m: m[1] or m[0] * 2, system)


def _schema(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    """The parameters of any callable: lambdas, partials and mocks are all in use as tools."""
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise ConfigError(f"The tool {name!r} must be a plain function. create_rewoo takes others.")
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    types = {p.name: getattr(p.annotation, "__name__", str(p.annotation)) for p in named}
    return {
        "type": "object",
        "properties": {
            key: {"type": _JSON_TYPES[kind]} if kind in _JSON_TYPES else {}
            for key, kind in types.items()
        },
        "required": [p.name for p in named if p.default is p.empty],
        "additionalProperties": any(p.kind is p.VAR_KEYWORD for p in parameters),
    }
