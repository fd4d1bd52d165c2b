"""Building a pattern's graph from its nodes, each wrapped with the budget, ledger and so on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NotRequired, cast, get_args, get_origin, get_type_hints

from langchain_core.runnables import Runnable
from langgraph.constants import END, START, TAG_HIDDEN
from langgraph.graph import StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from agentgraphs.core.custom_state import CustomState, shown_in
from agentgraphs.core.graph.nodes import Node, open_run, run_node
from agentgraphs.core.graph.record import open_record
from agentgraphs.core.graph.turn import is_chat, start_turn, storable_input
from agentgraphs.core.graph.typed import Graph as Graph
from agentgraphs.core.model.answer import FORMATTER, SOLVER
from agentgraphs.core.prompt.template import Prompt, require_known
from agentgraphs.core.runtime.compiled import PatternGraph
from agentgraphs.core.runtime.drivers import Driver, DualRunnable
from agentgraphs.core.runtime.hooks import Hooks
from agentgraphs.core.runtime.options import Options, Setup
from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.runtime.slots import MAX_CONCURRENCY
from agentgraphs.core.state import MERGED, Input, State, Update
from agentgraphs.core.tool.question import ask_user, is_ask_user
from agentgraphs.core.toolbox import Tool, ToolLike, make_toolbox
from agentgraphs.errors import ConfigError
from agentgraphs.models import ModelSpec

Route = str | Callable[[Any], str]
"""A node's name, or a function of the state whose `Literal` return type lists its choices."""

DEFAULT_MODEL_CALLS = 500


class Blueprint:
    """A pattern's prompts, nodes and edges.

    The first node is where a run starts. It ends when the node named `solver` returns an `answer`,
    and goes straight there from any node if the budget runs out or a person rejects the plan.
    """

    def __init__(
        self,
        name: str,
        prompts: Sequence[Prompt[Any]],
        *,
        state: type = State,
        input: type = Input,
        start: Route | None = None,
        roles: Sequence[str] = (),
        agents: Iterable[Runnable[Any, Any]] = (),
        model_calls: int = DEFAULT_MODEL_CALLS,
        calls_natively: bool = False,
        repeats_calls: bool = False,
    ) -> None:
        """Describe a pattern, to which `add` then adds nodes.

        `roles` are the model roles of its executors, and `agents` the runnables that it delegates
        to. `model_calls` is its default limit. Set `calls_natively` if it or its executor uses
        native tool calls, which a provider's own tools need. Set `repeats_calls` if it repeats
        calls by design, as a tree search does: it then refuses tools that write without approval.
        """
        self.calls_natively, self.repeats_calls = calls_natively, repeats_calls
        self.name, self.state, self.input, self.start = name, state, input, start
        named = {prompt.name for prompt in prompts}
        self.prompts = [*prompts, *(p for p in (SOLVER, FORMATTER) if p.name not in named)]
        self.roles, self.agents, self.model_calls = roles, list(agents), model_calls
        self.nodes: dict[str, tuple[Node, Route | None]] = {}
        self.review: Node | None = None

    def add(
        self, name: str, node: Node, then: Route | None = None, review: Node | None = None
    ) -> None:
        """Add a node and the route after it. With `review_plan`, `review` runs before `tool`."""
        self.nodes[name] = node, then
        self.review = review or self.review

    def set_up(self, model: ModelSpec, tools: Iterable[ToolLike] | None, options: Options) -> Setup:
        """Check a factory's arguments against this pattern, and return them as a `Setup`."""
        hooks_for = _hooks_for if options.get("middleware") else None
        setup = Setup(self.prompts, model, tools, options, self.roles, hooks_for)
        options = setup.options
        is_native = self.calls_natively and options.get("tool_calling") is not False
        if setup.provider_tools and not is_native:
            raise ConfigError(
                f"{setup.provider_tools[0]!r} is not a tool that {self.name} can call: a provider "
                "runs its own tools only in native calls. Give it to create_react, and give that "
                "graph as a tool."
            )
        if options.get("review_plan") and not self.review:
            raise ConfigError(f"{self.name} makes no plan of steps, so there is none to review.")
        for name in options.get("approve_tools") or ():
            require_known("tool in approve_tools:", name, self.tool_names(setup))
        if self.repeats_calls:
            self._refuse_unguarded_writes(setup)
        return setup

    def tool_names(self, setup: Setup) -> set[str]:
        """The tools that a run may reach, those of nested patterns included."""
        names = set(setup.tools)
        for agent in [*self.agents, *(tool.runnable for tool in setup.tools.values())]:
            if isinstance(builder := getattr(agent, "builder", None), Builder):
                names |= builder.blueprint.tool_names(builder.setup)
        return names

    def reachable(self, setup: Setup, *, stop_at_gates: bool = False) -> Iterator[Tool]:
        """The tools that a run may call, with each nested pattern that writes expanded.

        With `stop_at_gates`, tools that need approval are left out.
        """
        gated = (setup.options.get("approve_tools") or ()) if stop_at_gates else ()
        agents = (tool for agent in self.agents for tool in make_toolbox([agent]).values())
        for tool in [*setup.tools.values(), *agents]:
            inner = getattr(tool.runnable, "builder", None)
            found: Iterable[Tool] = [tool]
            if isinstance(inner, Builder) and not (tool.read_only or inner.is_chosen_per_run):
                found = inner.blueprint.reachable(inner.setup, stop_at_gates=stop_at_gates)
            yield from (one for one in found if tool.name not in gated and one.name not in gated)

    def _refuse_unguarded_writes(self, setup: Setup) -> None:
        for tool in self.reachable(setup, stop_at_gates=True):
            is_harmless = tool.read_only or tool.safe_to_repeat or is_ask_user(tool)
            # Another library's agent is let through, since its tools cannot be inspected.
            if not is_harmless and not any(tool.runnable is agent for agent in self.agents):
                raise ConfigError(
                    f"{self.name} tries a task several times, so it could repeat a change that "
                    f"{tool.name} makes. If the tool only reads, name it in read_only=[...]. "
                    "Otherwise name it in approve_tools=[...], or declare it safe_to_repeat."
                )

    def compile(
        self, model: ModelSpec, tools: Iterable[ToolLike] | None, options: Options
    ) -> Graph:
        """Check a factory's arguments, and build the graph."""
        return Builder(self, self.set_up(model, tools, options)).build()


class Builder(StateGraph[Any, Any, Any, Any]):
    """The `StateGraph` of a blueprint. In a ready graph, `choose` picks each run's setup."""

    def __init__(
        self,
        blueprint: Blueprint,
        setup: Setup,
        context: type | None = None,
        choose: Callable[[Any, dict[str, Any]], Setup] | None = None,
    ) -> None:
        self.blueprint, self.setup, self._choose = blueprint, setup, choose
        self.is_chosen_per_run = choose is not None
        self.description = setup.options.get("description") or _describe(setup)
        self.read_only = not choose and all(tool.read_only for tool in blueprint.reachable(setup))
        self._hints = get_type_hints(blueprint.state, include_extras=True)
        if not setup.options.get("cite"):
            del self._hints["citations"], self._hints["_retrieved"]
        # Naming the class in the state's type lets a strict checkpointer deserialise it.
        if schema := setup.response_format:
            self._hints["structured_response"] = schema | None if isinstance(schema, type) else Any
        self._input_hints = get_type_hints(blueprint.input, include_extras=True)
        public = {key: hint for key, hint in self._hints.items() if not key.startswith("_")}
        state, input = blueprint.state, blueprint.input
        self._custom = setup.custom_hints
        if taken := self._custom.keys() & {*self._hints, *self._input_hints}:
            raise ConfigError(f"{blueprint.name} has its own {min(taken)!r}. Rename your key.")
        if setup.is_executor:  # The outer graph owns the custom keys, so return changes to it.
            self._custom = {"_changes": Annotated[dict[str, Any], MERGED]}
        if self._custom or setup.response_format:
            state = _typed_dict("State", self._hints | self._custom)
            input = _typed_dict("Input", self._input_hints | shown_in("input", self._custom))
        super().__init__(
            state,
            context or setup.options.get("context_schema"),
            input_schema=input,
            output_schema=_typed_dict("Output", public | shown_in("output", self._custom)),
        )

    storable_input = staticmethod(storable_input)

    def as_executor_of(self, outer: Setup) -> Graph:
        """Rebuild this graph to share the middleware and custom state of the outer pattern."""
        self.setup.hooks = replace(outer.hooks, open_turn=None, close_turn=None)
        self.setup.provider_tools, self.setup.is_executor = outer.provider_tools, True
        return Builder(self.blueprint, self.setup).build()

    def build(self) -> Graph:
        """Add the hidden `start` node, the blueprint's nodes and their edges, and compile."""
        blueprint, options = self.blueprint, self.setup.options
        nodes = dict(blueprint.nodes)
        if blueprint.review and (options.get("review_plan") or self._choose):
            nodes["review"] = blueprint.review, "tool"
        opening = _typed_dict("Opening", self._hints | self._input_hints | self._custom)
        self.add_node("start", DualRunnable("start", self._start), input_schema=opening)
        for name, (node, _) in nodes.items():
            self.add_node(name, DualRunnable(name, partial(self._run, name, node)))
        self.add_edge(START, "start")
        self._connect("start", blueprint.start or next(iter(nodes)))
        for name, (_, then) in nodes.items():
            self._connect(name, then)

        name = options.get("name") or blueprint.name
        graph = self.compile(options.get("checkpointer"), store=options.get("store"), name=name)
        graph.__class__ = PatternGraph
        graph.stream_eager = True  # Stream each step's update before its node ends.
        graph.nodes["start"].tags = [TAG_HIDDEN]
        return cast(Graph, graph.with_config(max_concurrency=MAX_CONCURRENCY))

    def _connect(self, source: str, route: Route | None) -> None:
        """Add a node's edges, with the detours to plan review and to the solver on a stop."""
        targets = get_args(get_type_hints(route)["return"]) if callable(route) else [route or END]
        paths = {target: target for target in targets}
        if "tool" in paths and "review" in self.nodes and source != "review":
            paths["review"] = "review"
            if not self._choose:
                del paths["tool"]
        if source == "solver":
            paths[END] = END
        elif (source != "start" or self.setup.hooks.open_turn) and "solver" not in paths:
            paths["stop early"] = "solver"

        async def choose_path(_: Driver, state: Any) -> str:
            if state["stop_reason"] and source == "solver":
                return END
            if state["stop_reason"]:
                return "solver" if "solver" in paths else "stop early"
            target = route(state) if callable(route) else route or END
            reviewed = target == "tool" and "review" in paths and state["_turn"]["review_plan"]
            return "review" if reviewed else target

        if len(paths) == 1:
            self.add_edge(source, *paths.values())
            return
        self.add_conditional_edges(source, DualRunnable("route", choose_path), cast(Any, paths))

    async def _setup_now(self, driver: Driver, chosen: dict[str, Any]) -> Setup:
        if not self._choose:
            return self.setup
        return await driver.offload(partial(self._choose, get_runtime().context, chosen))

    def _for_turn(self, setup: Setup, chat: bool) -> Setup:
        """The setup for this turn. In a chat, a pattern that uses tools also gets `ask_user`."""
        is_own_chat = chat and (setup.options.get("chat") or not enclosing_run())
        uses_tools = setup.tools and (self.blueprint.review or self.blueprint.roles)
        is_wanted = is_own_chat and uses_tools and ask_user.name not in setup.tools
        return setup.with_tool(ask_user) if is_wanted else setup

    async def _start(self, driver: Driver, state: Any) -> Update:
        """The hidden first node: reset the state, start the turn and run its opening hooks."""
        given = self._input_hints.keys() - Input.__annotations__.keys()
        blank = {key: _blank(hint) for key, hint in self._hints.items()}
        setup = await self._setup_now(driver, {})
        setup = self._for_turn(setup, is_chat(state, setup))
        # This may block, since the name of the time zone is read from a file.
        update = blank | await driver.offload(partial(start_turn, state, setup, sorted(given)))
        update["_turn"] = await open_record(driver, update["_turn"], state, setup)
        if setup.chosen:
            update["_turn"]["chosen"] = setup.chosen
        if not setup.hooks.open_turn:
            return update
        messages = [*(state.get("messages") or ()), *update["messages"]]
        fresh = {key: getattr(value, "value", value) for key, value in update.items()}
        run = await self._open({**state, **fresh, "messages": messages}, setup, driver)
        with run.enclosing():
            update |= await setup.hooks.open_turn(run)
        return update | run.custom.as_update() | {"usage": run.meter.usage}

    async def _run(self, name: str, node: Node, driver: Driver, state: Any) -> Update:
        setup = await self._setup_now(driver, state["_turn"].get("chosen", {}))
        setup = self._for_turn(setup, state["_turn"].get("chat"))
        run = await self._open(state, setup, driver)
        update = await run_node(node, state, run, solves=name == "solver")
        if run.setup.is_executor:
            return update | {"_changes": run.custom.changes}
        return update | run.custom.as_update()

    async def _open(self, state: Any, setup: Setup, driver: Driver) -> Run:
        run = await open_run(state, setup, driver, self.blueprint.model_calls)
        if setup.is_executor and (outer := enclosing_run()):
            run.custom, run.guard_lock = outer.custom.branch(), outer.guard_lock
            run.custom.changes |= state["_changes"]
        elif self._custom:
            run.custom = CustomState({key: self.channels[key] for key in self._custom}, state)
        return run


def _hooks_for(options: Options) -> tuple[Hooks, Options]:
    from agentgraphs.core.middleware.install import hooks_for  # Imported late: it is slow.

    return hooks_for(options)


def _blank(hint: Any) -> Any:
    """The value that a key of the state has as a turn starts."""
    if get_origin(hint) is NotRequired:
        return _blank(get_args(hint)[0])
    if get_origin(hint) is Annotated:
        return Overwrite(_blank(get_args(hint)[0]))
    kind = get_origin(hint) or hint
    return kind() if kind in (list, dict, str, int, float, bool) else None


def _typed_dict(name: str, hints: dict[str, Any]) -> Any:
    return cast(Any, TypedDict)(name, hints, total=False)


def _describe(setup: Setup) -> str:
    using = f", using {', '.join(setup.tools)}" if setup.tools else ""
    return f"An agent that carries out a task{using}."
