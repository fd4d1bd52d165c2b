"""Normalising a graph's functions, LangChain tools, retrievers and agents into `Tool`s."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, create_retriever_tool
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.function_calling import convert_to_openai_function
from langchain_core.utils.json_schema import dereference_refs

from agentgraphs.core.declaration import Declaration, checked, metadata_of
from agentgraphs.core.functions import as_async, taking_keywords
from agentgraphs.core.schemas import choice_in, with_all_parameters
from agentgraphs.errors import ConfigError

ToolLike = BaseTool | Runnable[Any, Any] | Callable[..., Any] | dict[str, Any]
Role = Literal["search", "calculator"]

_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Tool:
    """A tool of any kind, with its JSON Schema and what is declared about it."""

    name: str
    description: str
    schema: dict[str, Any]
    runnable: Runnable[Any, Any] | None = None
    """A LangChain tool, an agent that takes a task, or None for a built-in one such as `llm`."""
    read_only: bool = False
    role: Role | None = None
    """Set if the tool is known to be a search or a calculator. Never guessed from its name."""
    declared: Declaration = field(default_factory=lambda: Declaration())
    """The tool's metadata, including whatever `declare` added."""
    built_in: Callable[..., Awaitable[Any]] | None = None
    """Given the run and the arguments, works out a result. No middleware sees such a call."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of each parameter, by name."""
        return dict(self.schema.get("properties", {}))

    @property
    def main_parameter(self) -> str:
        """The first required parameter, else the first. It takes a lone unnamed argument."""
        return str(next(iter(self.schema.get("required") or self.parameters), ""))

    @property
    def safe_to_repeat(self) -> bool:
        """Whether the tool is declared idempotent, so that a call may be retried."""
        return bool(self.declared.get("safe_to_repeat"))

    @property
    def takes_call_id(self) -> bool:
        """Whether it takes `InjectedToolCallId`, which it can use as an idempotency key."""
        if not isinstance(self.runnable, BaseTool):
            return False
        hints = get_all_basemodel_annotations(self.runnable.get_input_schema()).values()
        marks = [mark for hint in hints for mark in get_args(hint)[1:]]
        return any(InjectedToolCallId in (mark, type(mark)) for mark in marks)

    @property
    def is_mcp(self) -> bool:
        """Whether the tool comes from an MCP server, going by its adapter's metadata."""
        return not self.declared.keys().isdisjoint({"mcp", "readOnlyHint", "openWorldHint"})


Toolbox = dict[str, Tool]


def _one_text(parameter: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {parameter: {"type": "string"}},
        "required": [parameter],
    }


LLM = Tool(
    "llm",
    "A language model, for any reading, deciding or writing. It sees only its prompt, so put "
    "there the results that it needs, and say what form the reply must have.",
    _one_text("prompt"),
    read_only=True,
)


def make_toolbox(
    tools: Iterable[ToolLike], read_only: Collection[str] | bool | None = None
) -> Toolbox:
    """The tools by name. `read_only` names those that only read, or is True for all of them.

    If it is given, MCP servers' read-only hints are ignored. A tool declared read-only stays so.
    """
    toolbox: Toolbox = {}
    for tool in map(_make_tool, _listed(tools)):
        if tool.name in toolbox:
            raise ConfigError(f"Two tools are named {tool.name!r}. Give each its own name.")
        is_named = tool.name in read_only if isinstance(read_only, Collection) else False
        if is_named or (read_only is True and tool.declared.get("read_only") is not False):
            declared = checked(tool.name, tool.declared | {"read_only": True})
            tool = replace(tool, read_only=True, declared=declared)
        elif read_only is None and "read_only" not in tool.declared and _is_hinted_read_only(tool):
            tool = replace(tool, read_only=True)
        toolbox[tool.name] = tool
    names = read_only if isinstance(read_only, Collection) else ()
    unknown = [name for name in names if name not in toolbox]
    # A pattern that ignores its tools has an empty toolbox, which is no error.
    if unknown and toolbox:
        valid = ", ".join(sorted(toolbox))
        raise ConfigError(
            f"Unknown tool in read_only: {unknown[0]!r}. The valid ones are: {valid}."
        )
    return toolbox


def split_tools(tools: Iterable[ToolLike]) -> tuple[list[ToolLike], list[dict[str, Any]]]:
    """Split the tools into those that run here and the dicts that the model's provider runs."""
    tools = _listed(tools)
    providers = [tool for tool in tools if isinstance(tool, dict)]
    for tool in providers:
        if tool.get("type") == "function" or tool.keys() & {"parameters", "input_schema"}:
            raise ConfigError(f"{tool!r} is not a tool: it has no code to run. Give the function.")
    return [tool for tool in tools if not isinstance(tool, dict)], providers


def _listed(tools: Iterable[ToolLike]) -> list[ToolLike]:
    if isinstance(tools, str | Runnable | dict) or not isinstance(tools, Iterable):
        raise ConfigError("tools must be a list, such as [calculator].")
    return list(tools)


def as_base_tool(tool: Tool) -> BaseTool:
    """The tool as middleware expects it. An agent or a retriever gets a stub that cannot run."""
    if isinstance(tool.runnable, BaseTool):
        return tool.runnable
    return StructuredTool(name=tool.name, description=tool.description, args_schema=tool.schema)


def reaches_open_web(tool: Tool) -> bool:
    """Whether a tool's arguments may reach third parties. MCP servers' hints are ignored."""
    if tool.is_mcp:
        return tool.declared.get("open_world", True) or not tool.declared.get("read_only")
    if "open_world" in tool.declared:
        return tool.declared["open_world"]
    setup = getattr(getattr(tool.runnable, "builder", None), "setup", None)
    return bool(
        setup and (setup.provider_tools or any(map(reaches_open_web, setup.tools.values())))
    )


def reads_in(toolbox: Toolbox) -> set[str]:
    """The names of the tools that only read."""
    return {name for name, tool in toolbox.items() if tool.read_only}


def with_llm(toolbox: Toolbox) -> Toolbox:
    """The toolbox plus the built-in `llm` tool, unless it has its own tool of that name."""
    return {**toolbox, LLM.name: toolbox.get(LLM.name, LLM)}


def find_search(toolbox: Toolbox) -> Tool | None:
    """The first read-only search tool that takes a single text, if there is one."""
    return _find(toolbox, "search")


def find_calculator(toolbox: Toolbox) -> Tool | None:
    """The first read-only calculator that takes a single text, if there is one."""
    return _find(toolbox, "calculator")


def calculator_in(toolbox: Toolbox) -> str | None:
    """The name of the calculator, if there is one."""
    return tool.name if (tool := find_calculator(toolbox)) else None


def _find(toolbox: Toolbox, role: Role) -> Tool | None:
    """The first tool in this role that only reads, and needs just one text."""
    for tool in toolbox.values():
        kind = tool.parameters.get(tool.main_parameter, {"type": "none"}).get("type", "string")
        takes_text = kind == "string" and len(tool.schema.get("required", ())) <= 1
        if takes_text and tool.role == role and tool.read_only:
            return tool
    return None


def _make_tool(tool: ToolLike) -> Tool:
    if isinstance(tool, BaseTool):
        _check_parameter_names(tool)
        if isinstance(tool, StructuredTool) and tool.func and not tool.coroutine:
            awaiting = as_async(tool.func)
            tool = (
                tool.model_copy(update={"func": None, "coroutine": awaiting}) if awaiting else tool
            )
        metadata = {key: value for key, value in metadata_of(tool).items() if value is not None}
        declared = checked(tool.name, metadata)
        role = _role_of(tool, declared)
        read_only = declared.get("read_only", role is not None)
        schema = _schema_of(tool)
        description = " ".join(filter(None, [tool.description, choice_in(schema)]))
        return Tool(tool.name, description, schema, tool, read_only, role, declared)
    if isinstance(tool, BaseRetriever):
        description = "Searches the documents and returns the best passages."
        return Tool(tool.get_name(), description, _one_text("task"), tool, True, "search")
    if isinstance(tool, Runnable):
        holder = getattr(tool, "builder", tool)
        description = getattr(holder, "description", "An agent that carries out a task.")
        read_only = getattr(holder, "read_only", False)
        return Tool(tool.get_name(), description, _one_text("task"), tool, read_only)
    if callable(tool):
        return _make_tool(_wrap_function(tool))
    raise ConfigError(f"{tool!r} is not a tool, a function or a graph.")


def _schema_of(tool: BaseTool) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments, in which every parameter's schema is a dict."""
    schema = tool.tool_call_schema
    if not isinstance(schema, dict):
        made: dict[str, Any] = convert_to_openai_function(tool)["parameters"]
        # `__arg1` is LangChain's name for an unnamed text input.
        if "__arg1" in made["properties"]:
            return _one_text("tool_input")
        # LangChain lists *args and **kwargs as parameters, but cannot pass values to them.
        starred = {p.name for p in _parameters_of(tool) if p.kind in _STARRED}
        starred -= set(made.get("required", ()))
        kept = {name: kind for name, kind in made["properties"].items() if name not in starred}
        return made | {"properties": kept}
    # Drop the tool's description, which LangChain copies into the schema: a model would get it
    # twice.
    schema = {key: value for key, value in schema.items() if key != "description"}
    with suppress(KeyError, ValueError):  # A `$ref` that cannot be resolved is left in.
        schema = dereference_refs(schema)
    if "properties" not in (schema := with_all_parameters(schema)):
        return schema
    allowed = {name: kind for name, kind in schema["properties"].items() if kind is not False}
    return schema | {"properties": {n: {} if kind is True else kind for n, kind in allowed.items()}}


def _parameters_of(tool: BaseTool) -> list[inspect.Parameter]:
    if isinstance(tool, StructuredTool) and (function := tool.func or tool.coroutine):
        with suppress(ValueError):  # A built-in may have no signature.
            return list(inspect.signature(function).parameters.values())
    return []


def _check_parameter_names(tool: BaseTool) -> None:
    """Refuse a parameter, such as `args`, that LangChain silently drops from the schema."""
    for parameter in _parameters_of(tool):
        name, is_named = parameter.name, parameter.kind not in _STARRED
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise ConfigError(
                f"LangChain cannot pass the positional-only argument {name!r} to {tool.name}. "
                "Give the plain function, without @tool."
            )
        is_for_langchain = name in ("callbacks", "run_manager") and (
            parameter.annotation in (parameter.empty, Any, "Any")
            or "Callback" in str(parameter.annotation)
        )
        is_reserved = name in ("args", "kwargs", "self", "cls", "callbacks", "run_manager")
        if is_named and is_reserved and not is_for_langchain and name not in tool.args:
            raise ConfigError(
                f"LangChain cannot pass an argument named {name!r} to {tool.name}. Rename it."
            )


def _role_of(tool: BaseTool, declared: Declaration) -> Role | None:
    if (role := declared.get("role")) in get_args(Role):
        return role
    made_in = getattr(getattr(tool, "func", None), "__module__", None)
    return "search" if made_in == create_retriever_tool.__module__ else None


def _is_hinted_read_only(tool: Tool) -> bool:
    match dict(tool.declared):
        case {"readOnlyHint": True} | {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}:
            return "undo" not in tool.declared
    return False


def _wrap_function(function: Callable[..., Any]) -> BaseTool:
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise ConfigError(f"{function!r} has no name. Define it with def, or wrap it with @tool.")
    function = taking_keywords(function)
    form: dict[str, Any] = {
        "coroutine" if inspect.iscoroutinefunction(function) else "func": function
    }
    description = inspect.getdoc(function) or name.replace("_", " ")
    return StructuredTool.from_function(**form, name=name, description=description)
