"""`ProgramMiddleware`, which gives an agent of LangChain's `create_agent` the tool `run_python`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from agentgraphs.core.runtime.budget import Budget
from agentgraphs.core.runtime.drivers import Awaiting, Blocking, Driver
from agentgraphs.core.runtime.options import Options, Setup
from agentgraphs.core.state import Change, Update
from agentgraphs.core.tool.call import WORKER
from agentgraphs.errors import ConfigError
from agentgraphs.middleware.agent import arguments_of_create_agent, guards_around
from agentgraphs.middleware.direct import as_program, as_written, refusal_of, writes_in
from agentgraphs.middleware.history import for_the_model, with_writes_listed
from agentgraphs.middleware.record import begin_turn, catch_up
from agentgraphs.middleware.running import Runner
from agentgraphs.middleware.state import NAMES, ProgramsState, memory_in
from agentgraphs.middleware.tools import ProgramTool, tools_for
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.program.prompts import PLANNER, SOLVER
from agentgraphs.program.functions import Function
from agentgraphs.program.recipes.folder import Folder, Recipes

Response = ExtendedModelResponse[Any]


class ProgramMiddleware(AgentMiddleware[ProgramsState, Any, Any]):
    """Let an agent of LangChain's `create_agent` write programs over its own tools.

    The agent gains the tool `run_python`. Each call that a program makes passes the agent's other
    middleware, wherever that is in the list, and each write is made at most once.

    Example:
        ```python
        from langchain.agents import create_agent

        from agentgraphs import ProgramMiddleware
        from agentgraphs.tools import calculator

        agent = create_agent("openai:gpt-5.4-mini", [calculator], middleware=[ProgramMiddleware()])
        ```

    Args:
        read_only: Names of the tools that only read, or True for all of them. A program starts
            their calls together. The rest are writes, which run in order.
        recipes: A folder of recipes, which the agent can run with the tool `run_recipe`.
        review_changes: Pause once for a person to review all of a program's writes, or a rule
            that decides whether to, as in `create_program`. The writes that the model calls
            directly then run as a program too.
        llm: A model that programs may ask with `llm(prompt)`. Its calls do not pass the agent's
            middleware. By default programs have no `llm`.
        budget: Limits on each program, such as `Budget(step_seconds=900)`.
    """

    state_schema = ProgramsState

    def __init__(
        self,
        *,
        read_only: Sequence[str] | Literal[True] | None = None,
        recipes: Folder | None = None,
        review_changes: bool | Callable[[list[Change]], Any] = False,
        llm: ModelSpec = None,
        budget: Budget | None = None,
        untrusted: None = None,
    ) -> None:
        if untrusted is not None:
            raise ConfigError(
                "ProgramMiddleware cannot keep untrusted results from the agent's model, which "
                "reads them. Use create_program(untrusted=...)."
            )
        self._options = Options(read_only=read_only, budget=budget)
        self._recipes = None if recipes is None else Recipes(recipes)
        self._review_changes, self._llm = review_changes, llm
        self._reviewed: dict[str, Function] = {}

    @property
    def tools(self) -> Sequence[BaseTool]:  # type: ignore[override]
        """The tools for the agent that is being built. Each agent gets its own."""
        if not (agent := arguments_of_create_agent()):
            return []
        guards = guards_around(self, list(agent["middleware"]))
        options = self._options | {"state_schema": agent["state_schema"]}
        options |= {"models": {WORKER.role: self._llm} if self._llm else {}}
        prompts = [PLANNER, SOLVER, WORKER.with_parts(examples=())]
        setup = Setup(prompts, agent["model"], agent["tools"], options, (), lambda o: (guards, o))
        setup.review_changes = self._review_changes
        self._reviewed |= writes_in(setup.tools) if self._review_changes else {}
        if "tools" in (agent["interrupt_before"] or ()):  # The application looks at every call.
            setup.options["approve_tools"] = [n for n, t in setup.tools.items() if not t.read_only]
        return tools_for(Runner(setup), self._recipes, has_llm=bool(self._llm))

    def before_agent(self, state: ProgramsState, runtime: Any) -> Update:
        """Begin a turn of the user's."""
        return cast(Update, Blocking().adapt(begin_turn)(Blocking(), state))

    async def abefore_agent(self, state: ProgramsState, runtime: Any) -> Update:
        """`before_agent`, in an async run."""
        return await begin_turn(Awaiting(), state)

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: ProgramsState, runtime: Any) -> Update | None:
        """List the last program's writes, and end the run if a guard said so during it."""
        return Blocking().adapt(_after_a_program)(Blocking(), state) or None

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: ProgramsState, runtime: Any) -> Update | None:
        """`before_model`, in an async run."""
        return await _after_a_program(Awaiting(), state) or None

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> Response:
        """Note which tools the model is offered, since its program may call no others."""
        return self._as_stored(request, handler(_as_sent(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Response:
        """`wrap_model_call`, in an async run."""
        return self._as_stored(request, await handler(_as_sent(request)))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """If changes are reviewed, let no write be made outside a program."""
        return (self._review_changes and refusal_of(request)) or handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """`wrap_tool_call`, in an async run."""
        return (self._review_changes and refusal_of(request)) or await handler(request)

    def _as_stored(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> Response:
        result = [as_program(message, self._reviewed) for message in response.result]
        offer: Command[Any] = Command(update={"program_tools": _offered(request)})
        return ExtendedModelResponse(replace(response, result=result), offer)


async def _after_a_program(driver: Driver, state: ProgramsState) -> Update:
    # A hook around the tool is meant for tools' errors. It must not hide a guard's, or a pause.
    if isinstance(error := state.get("program_error"), GraphInterrupt):
        raise ConfigError(
            "A program had to pause for a person, but a wrap_tool_call hook caught the pause. In "
            "that hook, raise langgraph.errors.GraphBubbleUp again."
        )
    if error:
        raise error
    update = await catch_up(driver, state)
    memory = memory_in({**state, **update})
    if not (memory.get("unlisted") or memory.get("ending")):
        return update
    messages = with_writes_listed(state["messages"], memory.get("unlisted", ()), NAMES)
    update["program_memory"] = memory | {"unlisted": [], "ending": ""}
    if ending := memory.get("ending"):
        return update | {"messages": [*messages, AIMessage(ending)], "jump_to": "end"}
    return update | {"messages": messages}


def _offered(request: ModelRequest[Any]) -> list[str]:
    return [tool.name for tool in request.tools if isinstance(tool, BaseTool)]


def _as_sent(request: ModelRequest[Any]) -> ModelRequest[Any]:
    notices, offered = memory_in(request.state).get("notices", {}), set(_offered(request))
    tools = [t.offered_with(offered) if isinstance(t, ProgramTool) else t for t in request.tools]
    messages = as_written(for_the_model(request.messages, notices, NAMES))
    return request.override(messages=[*messages], tools=tools)
