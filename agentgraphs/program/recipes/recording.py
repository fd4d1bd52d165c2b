"""A finished run as a recording, on which a program can be replayed with no tool called."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langchain_core.messages import convert_to_messages

from agentgraphs.core.exact import encode
from agentgraphs.core.state import Result, Step
from agentgraphs.core.text import as_json, describe, shorten
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import InputError
from agentgraphs.program.analysis import loaded
from agentgraphs.program.execution import MAX_CALLS
from agentgraphs.program.functions import Functions, Request
from agentgraphs.program.programs import Programs
from agentgraphs.program.replay import Round, Setting, may_have_written
from agentgraphs.program.sandbox import World
from agentgraphs.program.session import Session
from agentgraphs.program.surprises import WRONG_KIND, Surprises
from agentgraphs.program.templates import parse

_RECORDED = ("name", "description", "schema", "read_only")


def setting_of(world: World, functions: Functions, only_for: str | None) -> Setting:
    """What a run stores so that it can be replayed.

    It lists every tool or, if `only_for` is a program's source, the tools that this names.
    """
    named = loaded(parse(only_for)) if only_for else functions
    tools = [function.tool for function in functions.given if function.name in named]
    recorded = [{key: getattr(tool, key) for key in _RECORDED} for tool in tools]
    setting = Setting(
        now=world.now.isoformat(),
        inputs=encode(world.inputs)[0],
        tools=as_json(recorded),
        old_values=functions.old_values,
        zone=world.zone,
    )
    return setting | {"untrusted": functions.trust["untrusted"]} if functions.trust else setting


def had_old_values(first_round: Mapping[str, Any]) -> bool:
    """Whether a run's programs got every value as plain JSON. True if the run does not say."""
    return bool(first_round.get("setting", {}).get("old_values", True))


@dataclass
class Replay:
    """The calls that a replayed program made, and its answer."""

    calls: list[str] = field(default_factory=list)
    answer: Any = None
    fault: str = ""
    """How the replay differed from the run, if it did. It quotes no untrusted data."""


class Recording:
    """The calls and results of a successful run of `program`, read from its output."""

    def __init__(self, output: Mapping[str, Any]) -> None:
        """Raises InputError unless `output` is that of a program's run that went well."""
        try:
            if flaw := _why_unlearnable(output):
                raise InputError(f"No recipe can be learned from this run: {flaw}.")
            self.rounds: list[Round] = output["rounds"]
            self.steps: list[Step] = output["steps"]
            ids = (step["id"] for step in self.steps)
            self.results: dict[str, Result] = {id_: output["results"][id_] for id_ in ids}
            messages = convert_to_messages(output["messages"])
            self.task = [str(message.text) for message in messages if message.type == "human"][-1]
            setting = self.rounds[0]["setting"]
            self.now, self.inputs = datetime.fromisoformat(setting["now"]), setting["inputs"]
            self.zone = setting.get("zone")
            self.untrusted = setting.get("untrusted", [])
            self.read_untrusted = any(step["tool"] in self.untrusted for step in self.steps)
            tools = {tool["name"]: Tool(**tool) for tool in setting["tools"]}
            reads = [name for name, tool in tools.items() if tool.read_only]
            old_values = had_old_values(self.rounds[0])
            self.functions = Functions(tools, reads, can_ask=True, old_values=old_values)
            self.writes = [step for step in self.steps if self._wrote(step)]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"This is not the whole output of a run: {describe(error)}") from None

    def show(self, tool: str, args: Mapping[str, Any]) -> str:
        """A call written as Python, for a prompt or an error."""
        function = next(f for f in self.functions.values() if f.tool.name == tool)
        names = {real: name for name, real in function.parameters.items()}
        given = ", ".join(f"{names.get(name, name)}={value!r}" for name, value in args.items())
        return f"{function.name}({shorten(given, 2_000)})"

    def identity(self, call: Mapping[str, Any]) -> str:
        """A key that is equal for calls which give a tool the same arguments."""
        return call_identity(self.functions.toolbox, call["tool"], call["args"])

    def value_of(self, step: Step) -> Any:
        """A step's result as the program got it."""
        return self.functions.value_of(step["tool"], self.results[step["id"]])

    def replay(self, source: str) -> Replay:
        """Run a checked program on the recorded results. This blocks."""
        replay, steps, writes = Replay(), self._steps_by_key(), deque(self.writes)

        def recorded_result(request: Request) -> Result | None:
            if request.kind != "read" and (surprised := surprises.found(session.missed)):
                replay.fault = f"It is stopped at line {request.line}. {' '.join(surprised)}"
                return None
            replay.calls.append(identity := self.identity(vars(request)))
            recorded = steps[len(self.writes) - len(writes), identity]
            if not recorded or len(replay.calls) > len(self.steps) + MAX_CALLS:
                endless = "It makes calls without end."
                replay.fault = endless if recorded else self._unrecorded(request, writes)
                return None
            step = recorded.popleft() if len(recorded) > 1 else recorded[0]
            if writes and step is writes[0]:
                writes.popleft()
            surprises.note(step["tool"], self.results[step["id"]])
            return self.results[step["id"]]

        programs = Programs([source], self.functions)
        surprises = Surprises(programs)
        world = World(self.now, "", {}, zone=self.zone)
        with Session(programs, world) as session:
            session.start()
            session.advance(recorded_result)
        if end := session.end:
            cause = "." if self.read_untrusted else f": {end.error}"
            replay.fault = f"It stops at line {end.line or 1}{cause}"
        elif session.answer and (surprised := surprises.found(session.missed)):
            replay.fault = f"It is stopped before its reply. {' '.join(surprised)}"
        elif session.answer and writes:
            replay.fault = f"It never calls {self._quote(writes[0]['tool'], writes[0]['args'])}."
        elif session.answer:
            [replay.answer] = session.answer.args.values()
        return replay

    def _steps_by_key(self) -> dict[tuple[int, str], deque[Step]]:
        """The steps by the number of writes before them, since a write may change any result."""
        steps: dict[tuple[int, str], deque[Step]] = defaultdict(deque)
        written = 0
        for step in (one for one in self.steps if "held" not in self.results[one["id"]]):
            equal = steps[written, self.identity(step)]
            # A later round's result replaces an earlier one's, which may have been a failure.
            if equal and equal[-1]["round"] != step["round"]:
                equal.clear()
            equal.append(step)
            written += self._wrote(step)
        return steps

    def _unrecorded(self, request: Request, writes: deque[Step]) -> str:
        call = f"Line {request.line} calls {self._quote(request.tool, request.args)}"
        if request.kind != "write":
            return f"{call}. The run did not make that call at that point, so it has no result."
        wanted = self._quote(writes[0]["tool"], writes[0]["args"]) if writes else "none"
        return f"{call}, but the run's next write was {wanted}."

    def _quote(self, tool: str, args: Mapping[str, Any]) -> str:
        return f"{self.show(tool, {})[:-1]}...)" if self.read_untrusted else self.show(tool, args)

    def _wrote(self, step: Step) -> bool:
        return may_have_written(step, self.results[step["id"]], self.functions)


def _why_unlearnable(output: Mapping[str, Any]) -> str | None:
    if "rounds" not in output or (output["steps"] and not output["rounds"]):
        return "it is not a run of the pattern program"
    if output.get("__interrupt__") or not output["stop_reason"]:
        return "it has not ended"
    if output["stop_reason"] != "done":
        return f"its stop_reason is {output['stop_reason']!r}"
    if any(one.get("refused") == "dry run" for one in output["rounds"]):
        return "it was a dry run"
    if not output["steps"]:
        return "it made no call"
    if any(result["status"] == "rejected" for result in output["results"].values()):
        return "a person rejected one of its calls"
    if any(step.keys() & {"edited", "replied"} for step in output["steps"]):
        return "a person changed one of its calls, or replied in its place"
    if any("borrowed" in one for one in output["rounds"]):
        return "it used the variables of an earlier turn"
    for note in (note for one in output["rounds"] for note in one.get("surprises", ())):
        if note.endswith(WRONG_KIND):
            return f"{note} A recipe would be stopped there, so correct that type first"
    if output["rounds"][-1]["error"]:
        return "its last program ended in an error"
    return None
