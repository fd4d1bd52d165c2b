"""What a run of `program` stores so that it can be replayed, and reading that back."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from langchain_core.messages import convert_to_messages

from agentgraphs.core.exact import encode
from agentgraphs.core.files import File, content_of
from agentgraphs.core.state import Result, Step
from agentgraphs.core.text import as_json, describe, shorten
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.core.toolbox import Tool, Toolbox, reads_in
from agentgraphs.core.trust import FILE
from agentgraphs.errors import InputError
from agentgraphs.program.analysis import loaded
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.replay import Round, Setting, files_after, may_have_written
from agentgraphs.program.sandbox import MAX_SECONDS, World
from agentgraphs.program.shapes import output_schema
from agentgraphs.program.taint.files import ways_to_files
from agentgraphs.program.templates import parse
from agentgraphs.program.variables import Variable

NEEDS_STATE = "Give the thread's state, graph.get_state(config), and not the run's output."


def setting_of(world: World, functions: Functions, only_for: str | None) -> Setting:
    """What a run stores so that it can be replayed.

    It lists every tool or, if `only_for` is a program's source, the tools that this names.
    """
    named = loaded(parse(only_for)) if only_for else functions
    inputs, input_types = encode(world.inputs)
    setting = Setting(
        now=world.now.isoformat(),
        zone=world.zone,
        seed=world.seed,
        seconds=world.seconds,
        inputs=inputs,
        input_types=input_types,
        tools=as_json([_described(f.tool) for f in functions.given if f.name in named]),
        can_ask=functions["ask_user"].kind != "answer",
        old_values=functions.old_values,
    )
    if world.files is not None:
        setting["files"] = len(world.files)
    if functions.lookups:
        setting["lookups"] = as_json([*map(_described, functions.lookups.values())])
    return setting | {"untrusted": functions.trust["untrusted"]} if functions.trust else setting


def had_old_values(first_round: Mapping[str, Any]) -> bool:
    """Whether a run's programs got every value as plain JSON. True if the run does not say."""
    return bool(first_round.get("setting", {}).get("old_values", True))


class Recording:
    """The programs, calls and results of a turn that has ended. It holds no tool's code."""

    def __init__(self, run: Any, more_tools: Toolbox | None = None) -> None:
        """Read a run's output or state, or raise InputError. See `replay` for `more_tools`."""
        self.run = run = _values_of(run)
        try:
            _require_ended_program(run)
            self.rounds: list[Round] = run["rounds"]
            self.steps: list[Step] = list(run["steps"])
            self.results: dict[str, Result] = {s["id"]: run["results"][s["id"]] for s in self.steps}
            self.is_dry_run = self.rounds[-1].get("refused") == "dry run"
            if self.is_dry_run:
                self._add_rehearsed_calls()
            self._setting = setting = self.rounds[0]["setting"]
            self.now, self.inputs = datetime.fromisoformat(setting["now"]), setting["inputs"]
            # Release 0.2 kept the seed, which is the turn's id, only in the state.
            self.seed: str | None = setting.get("seed") or run.get("_turn", {}).get("id")
            self.untrusted = [*setting["untrusted"], FILE] if "untrusted" in setting else []
            described = [*map(_described, (more_tools or {}).values()), *setting["tools"]]
            self._tools = {tool["name"]: Tool(**tool) for tool in described}
            self._identities: dict[str, str] = {}
            self.functions = self.functions_for(old_values=had_old_values(self.rounds[0]))
            self.writes = [step for step in self.steps if self._is_change(step)]
            """The writes that were made, that may have been, or that a dry run planned."""
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"This is not the whole output of a run: {describe(error)}") from None

    @cached_property
    def task(self) -> str:
        """The user's words."""
        try:
            messages = convert_to_messages(self.run["messages"])
            return [str(message.text) for message in messages if message.type == "human"][-1]
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"This is not the whole output of a run: {describe(error)}") from None

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The variables that earlier turns left. A state has them, and an output does not."""
        own, latest = self.run.get("_turn", {}).get("id"), dict[str, Variable]()
        for key, one in (self.run.get("_thread_variables") or {}).items():
            turn, _, name = key.partition("/")
            latest |= {} if turn == own else {name: one}
        return {name: one for name, one in latest.items() if one["kind"] != "dropped"}

    def files_after(self, round_: int) -> dict[str, File]:
        """The files as a round left them. Those that the turn began with are only in a state."""
        stored, turn = self.run.get("_thread_files") or {}, self.run.get("_turn", {}).get("id")
        return files_after(stored, turn, round_)

    def uses_files(self, sources: Sequence[str]) -> bool:
        """Whether these programs may reach a file. Raises if they do and the files are lacking."""
        if not (self.functions.has_files and ways_to_files([*map(parse, sources)])):
            return False
        has_lost_round = any(one.get("lost") for one in self.rounds[:-1])
        if (self._setting["files"] or has_lost_round) and "_turn" not in self.run:
            raise InputError(f"This run had files, which its output does not hold. {NEEDS_STATE}")
        return True

    def changed_files(self, contents: Mapping[str, bytes]) -> dict[str, bytes]:
        """Those of these files that the turn did not begin with."""
        first = {name: content_of(file) for name, file in self.files_after(0).items()}
        return {name: content for name, content in contents.items() if first.get(name) != content}

    @cached_property
    def written_files(self) -> dict[str, bytes] | None:
        """The files that the run wrote. None if it could have kept none."""
        is_refused = self.rounds[-1].get("refused") in ("dry run", "rejected")
        if is_refused or not self.functions.has_files:
            return None
        return self.changed_files({f["name"]: content_of(f) for f in self.run.get("files") or ()})

    def functions_for(self, *, old_values: bool) -> Functions:
        """The run's tools as a program sees them. Any write may get a placeholder for a result."""
        has_asked = any(step["tool"] == "ask_user" for step in self.steps)
        can_ask, reads = self._setting.get("can_ask", has_asked), reads_in(self._tools)
        lookups = {tool["name"]: Tool(**tool) for tool in self._setting.get("lookups", ())}
        functions = Functions(
            self._tools, reads, can_ask=can_ask, old_values=old_values, lookups=lookups
        )
        functions.rehearses, functions.has_files = True, "files" in self._setting
        return functions

    def world(self, functions: Functions, first_round: int = 0) -> World:
        """The clock, seed, inputs and files of the sandbox for the round at an index."""
        setting = self._setting
        seed = (self.seed or "") + ("+" * first_round if "seed" in setting else "")
        inputs = functions.inputs_from(self.inputs, setting.get("input_types"))
        seconds = setting.get("seconds", MAX_SECONDS)
        files = self.files_after(first_round) if functions.has_files else None
        return World(self.now, seed, inputs, seconds, zone=setting.get("zone"), files=files)

    def show(self, tool: str, args: Mapping[str, Any]) -> str:
        """A call written as Python, for a prompt, a report or an error."""
        function = self.functions[self.functions.name_of(tool)]
        names = {real: name for name, real in function.parameters.items()}
        given = ", ".join(f"{names.get(name, name)}={value!r}" for name, value in args.items())
        return f"{function.name}({shorten(given, 2_000)})"

    def identity(self, call: Mapping[str, Any]) -> str:
        """A key that is equal for calls which ask a tool for the same, before any person's edit."""
        asked = call.get("asked", call)
        tool, args = asked["tool"], asked["args"]
        if (exact := Request("read", tool, args).identity) not in self._identities:
            self._identities[exact] = call_identity(self.functions.toolbox, tool, args)
        return self._identities[exact]

    def is_tool(self, name: str) -> bool:
        """False for the functions that every program has, such as `llm`."""
        return name in self._tools

    def value_of(self, step: Step) -> Any:
        """A step's result as the program got it."""
        return self.functions.value_of(step["tool"], self.results[step["id"]])

    def _is_change(self, step: Step) -> bool:
        result = self.results[step["id"]]
        if result["status"] == "planned":  # A read that needs approval is only planned too.
            return not self._tools[step["tool"]].read_only
        return may_have_written(step, result, self.functions)

    def _add_rehearsed_calls(self) -> None:
        """Put a dry run's rehearsed calls in place of its last step, at which it was stopped."""
        del self.results[self.steps.pop()["id"]]
        for number, call in enumerate(self.run["rounds"][-1]["rehearsed"]):
            id_, result = f"R{number}", call["result"]
            self.steps.append(call | {"id": id_, "round": len(self.rounds)})
            self.results[id_] = result | ({"status": "planned"} if "placeholder" in result else {})


def _described(tool: Tool) -> dict[str, Any]:
    """All that a program's run depends on in a tool, apart from its results, as `Tool` takes it."""
    described = {key: getattr(tool, key) for key in ("name", "description", "schema", "read_only")}
    returns = output_schema(tool)
    return described | {"declared": {"output_schema": returns}} if returns else described


def _values_of(run: Any) -> Mapping[str, Any]:
    """An output, or the values of a state from `get_state` or from a server."""
    values = run.get("values", run) if isinstance(run, Mapping) else getattr(run, "values", None)
    if not isinstance(values, Mapping):
        raise InputError(f"A run is a graph's output or state, not a {type(run).__name__}.")
    return values


def _require_ended_program(run: Mapping[str, Any]) -> None:
    rounds = run.get("rounds")
    if not run:
        raise InputError("This state is empty. Its thread has no run.")
    if not isinstance(rounds, list) or (run["steps"] and "round" not in run["steps"][0]):
        raise InputError("This is not a run of the pattern program, which alone can be replayed.")
    if run.get("__interrupt__") or not run["stop_reason"]:
        raise InputError("This run has not ended. Resume it first.")
    if not rounds:
        raise InputError("This run made no call, and no program ran in it.")
