"""A pattern as a LangChain tool, for `create_agent` and other libraries' agents."""

from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from agentgraphs.core.model.native_calls import allowed_name
from agentgraphs.core.text import as_text
from agentgraphs.core.tool.agents import failed_last_write, outcome_of_agent
from agentgraphs.core.tool.artifacts import artifact_of
from agentgraphs.core.toolbox import make_toolbox, reaches_open_web

_STOPPED_EARLY = "A limit stopped the agent before its task was done. It said: "


def task_tool(graph: Any, name: str | None, description: str | None) -> BaseTool:
    """A tool that gives the graph a task, and returns its answer and its tools' artifacts.

    The call is an error if the task failed or was rejected, or if its last write did not succeed.
    """

    def run(task: str) -> tuple[str, Any]:
        return _result(graph, graph.invoke({"task": task}))

    async def arun(task: str) -> tuple[str, Any]:
        return _result(graph, await graph.ainvoke({"task": task}))

    [own] = make_toolbox([graph]).values()
    return StructuredTool.from_function(
        run,
        arun,
        name=name or allowed_name(own.name),
        description=description or own.description,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={"read_only": own.read_only or None, "open_world": reaches_open_web(own)},
    )


def _result(graph: Any, output: dict[str, Any]) -> tuple[str, Any]:
    outcome = outcome_of_agent(output | {"missed_write": failed_last_write(graph, output)})
    if outcome["status"] != "ok":
        raise ToolException(outcome["error"])
    warning = _STOPPED_EARLY if output["stop_reason"] == "budget" else ""
    return warning + as_text(outcome["value"]), artifact_of(outcome)
