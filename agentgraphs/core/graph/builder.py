"""Building a pattern's graph from its nodes, each wrapped with the budget, ledger and so on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NotRequired, Protocol, cast, get_args, get_origin, get_type_hints

from langgraph.config import get_config
from langgraph.constants import END, START, TAG_HIDDEN
from langgraph.graph import StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from agentgraphs.core.custom_state import CustomState, shown_in
from agentgraphs.core.graph.as_tool import task_tool
from agentgraphs.core.graph.nodes import Node, open_run, run_node
from agentgraphs.core.graph.record import open_record
from agentgraphs.core.graph.remote import changes_of_turn, undoing_graph
from agentgraphs.core.graph.turn import is_chat, start_turn, storable_input
from agentgraphs.core.graph.typed import Graph
from agentgraphs.core.runtime.admission import is_served
from agentgraphs.core.runtime.compiled import PatternGraph
from agentgraphs.core.runtime.drivers import Driver, DualRunnable
from agentgraphs.core.runtime.options import Setup
from agentgraphs.core.runtime.run import Run, enclosing_run
from agentgraphs.core.runtime.slots import MAX_CONCURRENCY
from agentgraphs.core.state import MERGED, Input, Turn, Update
from agentgraphs.core.tool.question import ask_user
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import ConfigError, InputError

Route = str | Callable[[Any], str]
"""A node's name, or a function of the state whose `Literal` return type lists its choices."""


TakeFiles = Callable[[Any, Setup, Turn, bool], Update]
"""Gets the state, the setup, the new turn and whether the graph is served."""


class Design(Protocol):
    """What a `Builder` needs to know of a `Blueprint`, which imports this module."""

    name: str
    state: type
    input: type
    start: Route | None
    nodes: dict[str, tuple[Node, Route | None]]
    review: Node | None
    take_files: TakeFiles | None
    roles: Sequence[str]
    model_calls: int

    def tool_names(self, setup: Setup) -> set[str]: ...

    def reachable(self, setup: Setup, *, stop_at_gates: bool = False) -> Iterator[Tool]: ...


class Builder(StateGraph[Any, Any, Any, Any]):
    """The `StateGraph` of a blueprint. In a ready graph, `choose` picks each run's setup."""

    def __init__(
        self,
        blueprint: Design,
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
        self._custom = setup.custom_hints
        self.takes_files = bool(blueprint.take_files) and "files" not in self._custom
        if blueprint.take_files and not self.takes_files:  # deepagents, for one, has that key.
            del self._hints["files"], self._input_hints["files"]
        public = {key: hint for key, hint in self._hints.items() if not key.startswith("_")}
        state, input = blueprint.state, blueprint.input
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

    def storable_input(self, given: Any) -> Any:
        """The input as a checkpointer can store it."""
        # The key `files` is also output, so an input that lacked it would inherit the last turn's.
        has_files = self.takes_files and isinstance(given, dict)
        return storable_input({"files": []} | given if has_files else given)

    task_tool = staticmethod(task_tool)
    changes_of_turn = staticmethod(changes_of_turn)

    def undoing(self, saver: Any, input: Any, config: Any) -> Any:
        """The graph that carries out a remote caller's request to undo."""

        async def with_tools(driver: Driver) -> Any:
            builder = Builder(self.blueprint, await self._setup_now(driver, {}))
            return (await driver.offload(builder.build)).copy({"checkpointer": saver})

        return undoing_graph(with_tools, input, config)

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
        """Add a node's edges, plus those to plan review and, for an early stop, to the solver."""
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
        given -= {"files"} if (take_files := self.blueprint.take_files) else set()
        blank = {k: _blank(hint) for k, hint in self._hints.items() if not k.startswith("_thread_")}
        setup = await self._setup_now(driver, {})
        setup = self._for_turn(setup, is_chat(state, setup))
        # `start_turn` may block, since it reads the name of the time zone from a file.
        update = blank | await driver.offload(
            partial(start_turn, state, setup, sorted(given), has_files=self.takes_files)
        )
        if take_files:
            served = is_served(self, get_config()["configurable"])
            update |= await driver.offload(
                partial(take_files, state, setup, update["_turn"], served)
            )
        update["_turn"] = await open_record(driver, update["_turn"], state, setup)
        if setup.chosen:
            update["_turn"]["chosen"] = setup.chosen
        if setup.options.get("context_schema") and get_runtime().context is not None:
            update["_turn"]["has_context"] = True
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
        if self._choose and setup.review_changes and not state["_turn"].get("review_changes"):
            raise ConfigError(
                "Changes must be reviewed, and this turn began with no review or has been edited. "
                "Send its task again."
            )
        if state["_turn"].get("has_context") and get_runtime().context is None:
            raise InputError("This turn began with a context, so pass context= again to resume it.")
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
            run.owner = outer.owner or outer
        elif self._custom:
            run.custom = CustomState({key: self.channels[key] for key in self._custom}, state)
        return run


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
