"""The tools that the agent gains: `run_python`, and `run_recipe` if there are recipes."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool
from pydantic import create_model

from agentgraphs.core.custom_state import write_to_state
from agentgraphs.core.model.code_tool import NAME as RUN_PYTHON
from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver
from agentgraphs.errors import InputError
from agentgraphs.middleware.ending import hand_back
from agentgraphs.middleware.running import Runner, callable_in
from agentgraphs.middleware.state import NAMES, RUN_RECIPE, memory_in
from agentgraphs.patterns.program.choosing import show_recipe
from agentgraphs.patterns.program.state import own_tools
from agentgraphs.program import shapes
from agentgraphs.program.functions import LLM, Functions
from agentgraphs.program.recipes.folder import Recipes
from agentgraphs.program.reply import called_in

_PYTHON = """\
Run sequential Python, in which your other tools are functions that take keyword arguments. Use it \
for a job of several calls, such as paging, filtering or a change to each of many records, and \
for any result that may be large.
- You see only what it prints, or samples of its results if it prints nothing. Variables last \
through the conversation. JSON arrives parsed. There are no files and no network.
- Write the least code for the expected case. A failed call raises, and a refused one raises \
PermissionError. After an error or an unexpected result it stops, and you see which calls were made.
"""
_GATED = """\
- A person may refuse some calls and approve the rest. In a loop of changes, catch PermissionError \
and go on to the next item.
"""
_LLM = "- llm(prompt, schema=None) has a model read or write text, or JSON for a schema.\n"
_DIRECT = "- These are not functions, so call them directly: {}.\n"
_NOT_RUN = "The program was not run. {}"
_RECIPE = "Run a reviewed program, if one does just what the task asks:\n"


class ProgramTool(StructuredTool):
    """A tool that runs a program. Its description depends on which other tools are on offer."""

    describe: Callable[[Collection[str]], str]
    toolbox: Any
    """The tools that its programs can call, for `undo`."""

    def offered_with(self, tools: Collection[str]) -> "ProgramTool":
        """A copy to show the model beside these tools."""
        return self.model_copy(update={"description": self.describe(tools)})


def tools_for(runner: Runner, recipes: Recipes | None, *, has_llm: bool) -> list[ProgramTool]:
    """The tools for one agent."""
    functions = Functions(own_tools(runner.setup.tools), (), can_ask=True)
    # Middleware that comes later may still hide a tool, whose name must then not be given away.
    may_name_tools = not runner.setup.hooks.stack.custom_wrappers
    notes = {f.tool.name: _note(f) for f in functions.given} if may_name_tools else {}
    # A review leaves a change out with no error, but a rejected approval stops the program.
    gated = _GATED if runner.setup.gates and not runner.setup.review_changes else ""

    def describe(offered: Collection[str]) -> str:
        lines = {name: note for name, note in notes.items() if note and name in offered}
        # These are the tools with `return_direct`, and those that a hook adds to a request.
        others = sorted({*offered} - callable_in(runner.setup.tools) - {*NAMES})
        direct = _DIRECT.format(", ".join(others)) if others and may_name_tools else ""
        return f"{_PYTHON}{gated}{_LLM * has_llm}{direct}{shapes.once_each(lines)}".strip()

    def python(code: str) -> str:
        if not has_llm and functions[LLM.name].tool is LLM and LLM.name in called_in(code):
            raise InputError("There is no function llm.")
        return code

    tools = [_tool(RUN_PYTHON, describe, {"code": str}, python, runner)]
    if recipes and (usable := recipes.usable(functions)):
        listing = _RECIPE + "\n".join(map(show_recipe, usable))

        def recipe(name: str, arguments: dict[str, Any]) -> str:
            return python(recipes.named(name).program(arguments))

        parameters = {"name": str, "arguments": dict[str, Any]}
        tools.append(_tool(RUN_RECIPE, lambda _: listing, parameters, recipe, runner))
    return tools


def _note(function: Any) -> str:
    """What a tool's own schema does not tell the model: its name in Python, and its result."""
    result = function.result_type()
    renamed = f" is {function.tool.name}" * (function.name != function.tool.name)
    return (
        f"{function.name}(){f' -> {result}' * bool(result)}{renamed}" if result or renamed else ""
    )


def _tool(
    name: str,
    describe: Callable[[Collection[str]], str],
    parameters: dict[str, Any],
    source_of: Callable[..., str],
    runner: Runner,
) -> ProgramTool:
    async def run(driver: Driver, runtime: ToolRuntime[Any, Any], args: dict[str, Any]) -> Any:
        reply = partial(ToolMessage, tool_call_id=runtime.tool_call_id, name=name)
        try:
            _require_ready(runtime)
            source = source_of(**args)
        except InputError as error:
            return reply(_NOT_RUN.format(error), status="error")
        try:
            progress = await runner.run(driver, runtime.state, source)
        except Exception as error:  # Keep it, so that it ends the run even if a hook catches it.
            write_to_state([("program_error", error)])
            raise
        if fault := progress["updates"][-1].get("_fault"):
            return reply(_NOT_RUN.format(fault), status="error")
        return reply(hand_back(runner, runtime.state, progress))

    def func(runtime: ToolRuntime, **args: Any) -> Any:
        return Blocking().adapt(run)(Blocking(), runtime, args)

    async def coroutine(runtime: ToolRuntime, **args: Any) -> Any:
        return await run(Awaiting(), runtime, args)

    fields: Any = {key: (kind, ...) for key, kind in parameters.items()}
    return ProgramTool(
        name=name,
        description=describe(()),
        describe=describe,
        toolbox=runner.setup.tools,
        args_schema=create_model(name, **fields),
        func=func,
        coroutine=coroutine,
    )


def _require_ready(runtime: ToolRuntime[Any, Any]) -> None:
    """Refuse all but the first program of a reply, since the agent would run them at once."""
    if "turn" not in memory_in(runtime.state):  # It was resumed past the hooks that begin a turn.
        raise InputError("Send it again.")
    reply = next(one for one in reversed(runtime.state["messages"]) if isinstance(one, AIMessage))
    programs = [call["id"] for call in reply.tool_calls if call["name"] in NAMES]
    if runtime.tool_call_id in programs[1:]:
        raise InputError("Send one program at a time.")
