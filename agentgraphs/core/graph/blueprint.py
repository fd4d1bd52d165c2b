"""Describing a pattern, and checking a factory's arguments against that description."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable

from agentgraphs.core.graph.builder import Builder, Route, TakeFiles
from agentgraphs.core.graph.nodes import Node
from agentgraphs.core.graph.typed import Graph as Graph
from agentgraphs.core.model.answer import FORMATTER, SOLVER
from agentgraphs.core.prompt.template import Prompt, require_known
from agentgraphs.core.runtime.hooks import CallStyle, Hooks
from agentgraphs.core.runtime.options import Options, Setup
from agentgraphs.core.state import Input, State
from agentgraphs.core.tool.question import is_ask_user
from agentgraphs.core.toolbox import Tool, ToolLike, make_toolbox
from agentgraphs.errors import ConfigError
from agentgraphs.models import ModelSpec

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
        call_style: CallStyle | None = None,
    ) -> None:
        """Describe a pattern, to which `add` then adds nodes.

        `roles` are the model roles of its executors, and `agents` the runnables that it delegates
        to. `model_calls` is its default limit. Set `calls_natively` if it or its executor uses
        native tool calls, which a provider's own tools need. Set `repeats_calls` if it repeats
        calls by design, as a tree search does: it then refuses tools that write without approval.
        `call_style` decides which middleware it refuses. By default it follows `calls_natively`.
        """
        self.call_style: CallStyle = call_style or ("native" if calls_natively else "plan")
        self.calls_natively, self.repeats_calls = calls_natively, repeats_calls
        self.name, self.state, self.input, self.start = name, state, input, start
        named = {prompt.name for prompt in prompts}
        self.prompts = [*prompts, *(p for p in (SOLVER, FORMATTER) if p.name not in named)]
        self.roles, self.agents, self.model_calls = roles, list(agents), model_calls
        self.nodes: dict[str, tuple[Node, Route | None]] = {}
        self.review: Node | None = None
        self.take_files: TakeFiles | None = None
        """For a pattern with a file system: what stores the input's files as a turn starts."""

    def add(
        self, name: str, node: Node, then: Route | None = None, review: Node | None = None
    ) -> None:
        """Add a node and the route after it. With `review_plan`, `review` runs before `tool`."""
        self.nodes[name] = node, then
        self.review = review or self.review

    def set_up(self, model: ModelSpec, tools: Iterable[ToolLike] | None, options: Options) -> Setup:
        """Check a factory's arguments against this pattern, and return them as a `Setup`."""
        style = self._call_style(options) if tools else None
        hooks_for = partial(_hooks_for, style) if options.get("middleware") else None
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
        for name in [*(options.get("approve_tools") or ()), *dict(setup.hooks.gates)]:
            require_known("tool in approve_tools:", name, self.tool_names(setup))
        if self.repeats_calls:
            self._refuse_unguarded_writes(setup)
        return setup

    def _call_style(self, options: Options) -> CallStyle:
        is_text = self.call_style != "plan" and options.get("tool_calling") is False
        return "text" if is_text else self.call_style

    def tool_names(self, setup: Setup) -> set[str]:
        """The tools that a run may reach, those of nested patterns included."""
        names = set(setup.tools)
        for agent in [*self.agents, *(tool.runnable for tool in setup.tools.values())]:
            if isinstance(builder := getattr(agent, "builder", None), Builder):
                names |= builder.blueprint.tool_names(builder.setup)
        return names

    def reachable(self, setup: Setup, *, stop_at_gates: bool = False) -> Iterator[Tool]:
        """The tools that a run may call, with each nested pattern that writes expanded.

        With `stop_at_gates`, tools whose every call needs approval are left out.
        """
        gated = {name for name, gate in setup.gates if gate is True and stop_at_gates}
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
            # Allow another library's agent, since its tools cannot be inspected.
            if not is_harmless and not any(tool.runnable is agent for agent in self.agents):
                raise ConfigError(
                    f"{self.name} tries a task several times, so it could repeat a change that "
                    f"{tool.name} makes. If the tool only reads, name it in read_only=[...]. "
                    "Otherwise name it in approve_tools=[...], with no rule, or declare it "
                    "safe_to_repeat."
                )

    def compile(
        self, model: ModelSpec, tools: Iterable[ToolLike] | None, options: Options
    ) -> Graph:
        """Check a factory's arguments, and build the graph."""
        return Builder(self, self.set_up(model, tools, options)).build()


def _hooks_for(style: CallStyle | None, options: Options) -> tuple[Hooks, Options]:
    from agentgraphs.core.middleware.install import hooks_for  # Imported late: it is slow.

    return hooks_for(options, style)
