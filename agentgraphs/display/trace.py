"""What has happened in a run so far, gathered from its stream. Every view draws from this."""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt, StreamMode

from agentgraphs.core.state import Result, Step, Usage
from agentgraphs.core.usage import Tally, to_tally, to_usage
from agentgraphs.plan.order import dependencies

STREAM_MODES: list[StreamMode] = ["values", "updates", "tasks", "messages", "custom"]


@dataclass(eq=False)
class StepTrace:
    """A step, and how far it has come."""

    step: Step
    result: Result | None = None
    started: float | None = None
    paused: bool = False
    round: int = 0
    """Which visit of a node ran it. The steps of one round can overlap."""
    inner_calls: list[Step] = field(default_factory=list)
    """The calls of the agent that it was handed to."""
    earlier_at_line: int = 0
    """How many calls its line of a program made before it."""

    @property
    def id(self) -> str:
        return self.step["id"]

    @property
    def needs(self) -> list[str]:
        return [] if self.place else dependencies(self.step)

    @property
    def place(self) -> tuple[int, int] | None:
        """For a program's call, the number of the program and of the line."""
        return (self.step["round"], self.step["line"]) if "line" in self.step else None

    @property
    def status(self) -> str:
        if self.result:
            return self.result["status"]
        return "paused" if self.paused else "running" if self.started else "waiting"


@dataclass
class Visit:
    """One run of a node."""

    node: str
    started: float
    ended: float | None = None


class Trace:
    """Feed it a stream with `take`. A view on another thread reads it under `lock`."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.state: dict[str, Any] = {}
        self.steps: dict[str, StepTrace] = {}
        self.plans: list[str] = []
        self.visits: list[Visit] = []
        self.pauses: dict[str, Interrupt] = {}
        self.writer = self.writing = ""
        """The role of the model that is writing now, and its text so far."""
        self.news: list[tuple[str, Any]] = []
        """Each plan, started step, ended step, attempt, tree node and program, as it came."""
        self.running = False
        self.error: str | None = None
        self.lock = threading.RLock()
        self._unsettled = Tally()
        self._places = Counter[tuple[int, int] | None]()
        self._reply_id: str | None = None
        self._stale_states = 0

    @classmethod
    def of_output(cls, output: Mapping[str, Any]) -> "Trace":
        """As much as an output state can tell: it has no earlier plans or times of nodes."""
        trace = cls()
        trace._take_state(output)
        pauses = output.get("__interrupt__") or ()
        trace.pauses = {pause.id: pause for pause in pauses if isinstance(pause, Interrupt)}
        return trace

    @property
    def output(self) -> dict[str, Any]:
        """What `invoke` would have returned."""
        public = {key: value for key, value in self.state.items() if not key.startswith("_")}
        return public | ({"__interrupt__": list(self.pauses.values())} if self.pauses else {})

    @property
    def task(self) -> str:
        asked = [message for message in self.state.get("messages", ()) if message.type == "human"]
        return str(asked[-1].text) if asked else ""

    @property
    def usage(self) -> Usage:
        settled = to_tally(self.state["usage"]) if self.state.get("usage") else Tally()
        return to_usage(settled + self._unsettled)

    @property
    def answer(self) -> str:
        return "" if self.running or self.error else str(self.state.get("answer") or "")

    @property
    def seconds(self) -> float:
        """Time spent in nodes, which leaves out time spent paused."""
        return sum((visit.ended or time.time()) - visit.started for visit in self.visits)

    @property
    def is_program(self) -> bool:
        return isinstance(self.state.get("rounds"), list)

    @property
    def approvals(self) -> list[dict[str, Any]]:
        """The calls that wait for a person."""
        return [one for one in self.requests("tool_approval") if "args" in one]

    @property
    def last_round(self) -> dict[str, Any]:
        return self.listed("rounds")[-1] if self.listed("rounds") else {}

    def requests(self, kind: str) -> list[dict[str, Any]]:
        """What the pauses of one type ask."""
        asked = [pause.value for pause in self.pauses.values() if isinstance(pause.value, dict)]
        return [one for one in asked if one.get("type") == kind]

    def listed(self, key: str) -> list[dict[str, Any]]:
        """A pattern's own list, such as `attempts` or `tree`, if this one has it."""
        items = self.state.get(key)
        return items if isinstance(items, list) else []

    def begin(self, *, resumes: bool) -> None:
        with self.lock:
            self.running, self.pauses = True, {}
            self._stale_states = int(not resumes)  # A new turn's stream opens with the last one's.

    def end(self, error: str | None) -> None:
        with self.lock:
            self.running, self.error, self.writing = False, error, ""
            self._end_visit()
            for traced in self.steps.values():
                traced.paused = bool(traced.started)

    def end_with(self, answer: str) -> None:
        """End a paused run here. The calls of the node that paused are not in its state yet."""
        made = [traced for traced in self.steps.values() if traced.result]
        self.pauses = {}
        self._take_state(
            self.state
            | {"answer": answer, "stop_reason": "done", "usage": self.usage}
            | {"steps": [t.step for t in made], "results": {t.id: t.result for t in made}}
        )

    def take(self, namespace: tuple[str, ...], mode: str, data: Any) -> None:
        with self.lock:
            match mode, data:
                case "messages", (message, {"agentgraphs_role": role}):
                    self._take_text(role, message)
                case "custom", {"type": "step_started", "step": step, "started": started}:
                    self._take_start(namespace, step, started)
                case "custom", {"type": "step_ended", "step": step, "result": result}:
                    if not namespace[1:]:
                        self._take_results({step["id"]: result})
                case _ if namespace:
                    pass  # The state of a nested graph is its own.
                case "values", _ if self._stale_states:
                    self._stale_states -= 1
                case "values", dict() if "__interrupt__" not in data:
                    self._take_state(data)
                case "tasks", {"name": name, "input": dict()}:
                    self._end_visit()
                    self.visits.append(Visit(name, time.time()))
                case "updates", {"__interrupt__": pauses}:
                    self.pauses |= {pause.id: pause for pause in pauses}
                case "updates", dict():
                    for name, update in data.items():
                        self._take_update(name, update if isinstance(update, dict) else {})

    def _take_text(self, role: str, chunk: BaseMessage) -> None:
        """Of several replies at once, follow one to its end."""
        if chunk.text and self._reply_id is None:
            self._reply_id, self.writer, self.writing = chunk.id, role, ""
        if chunk.id == self._reply_id:
            self.writing += chunk.text
            if getattr(chunk, "chunk_position", "last") == "last":
                self._reply_id = None

    def _take_start(self, namespace: tuple[str, ...], step: Step, started: float) -> None:
        # The first part names our own node. Further ones name the tasks of nested work.
        owners = [part.partition("-")[0] for part in namespace[1:]]
        if not owners:
            traced = self._add_step(step)
            traced.started, traced.paused, traced.round = started, False, len(self.visits)
            self.news.append(("started", traced))
        outer = next((self.steps[owner] for owner in owners if owner in self.steps), None)
        if outer and step != outer.step:  # A step with `each` starts again for every item.
            outer.inner_calls.append(step)

    def _take_update(self, name: str, update: dict[str, Any]) -> None:
        if self.visits and name == self.visits[-1].node:
            self._end_visit()
            return
        # A task within a node: its usage is its own, and is not in the state until the node ends.
        if "usage" in update:
            self._unsettled.update(to_tally(update["usage"]))
        self._take_plan(update)
        self._take_results(update.get("results") or {})
        if "result" in update and "id" in update:
            if update["id"] not in self.steps:  # It was skipped while its planner was writing.
                self._add_step(
                    Step(id=update["id"], tool=update["tool"], purpose="", args={}, after=[])
                )
            self._end_step(update["id"], update["result"])

    def _take_state(self, state: Mapping[str, Any]) -> None:
        known = {key: len(self.listed(key)) for key in ("attempts", "tree", "rounds")}
        before, self.state = self.state, dict(state)
        if state.get("usage") != before.get("usage"):
            self._unsettled.clear()
        planned = {step["id"] for step in state.get("steps") or ()}
        results = state.get("results") or {}
        # A review or a new plan may drop steps that had not started, or reopen ones that failed.
        reopened = (before.get("results") or {}).keys() - results.keys()
        for step_id, traced in list(self.steps.items()):
            if (traced.status == "waiting" and step_id not in planned) or (
                step_id in reopened and step_id in planned
            ):
                del self.steps[step_id]
        self._take_plan(state)
        self._take_results(results)
        for key in known:
            self.news += [(key, n) for n in range(known[key], len(self.listed(key)))]

    def _take_plan(self, holder: Mapping[str, Any]) -> None:
        for step in holder.get("steps") or ():
            self._add_step(step)
        plan = holder.get("plan")
        if not plan or plan in self.plans[-1:]:
            return
        if "tree" in holder:  # A search's plan is only the path that it is on.
            self.plans = [plan]
            return
        self.plans.append(plan)
        # ReAct writes its plan at the end, when every step of it has been shown.
        if not (holder.get("answer") and self.steps):
            self.news.append(("plan", len(self.plans) - 1))

    def _take_results(self, results: Mapping[str, Result]) -> None:
        for step_id, result in results.items():
            if step_id in self.steps:
                self._end_step(step_id, result)

    def _add_step(self, step: Step) -> StepTrace:
        if not (traced := self.steps.get(step["id"])):
            traced = self.steps[step["id"]] = StepTrace(step, round=len(self.visits))
            if traced.place:
                traced.earlier_at_line = self._places[traced.place]
                self._places[traced.place] += 1
        traced.step = step
        return traced

    def _end_step(self, step_id: str, result: Result) -> None:
        traced = self.steps[step_id]
        if traced.result != result:
            is_flag_alone = traced.result and {**traced.result, "truncated": True} == result
            traced.result = result
            self.news.append(("cut" if is_flag_alone else "ended", traced))

    def _end_visit(self) -> None:
        self.writing, self._reply_id = "", None
        if self.visits and not self.visits[-1].ended:
            self.visits[-1].ended = time.time()


class Watched(dict[str, Any]):
    """An output state that remembers how it came about, for `write_report`."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.output)
        self.trace = trace

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict."""
        return dict, (dict(self),)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """As a cell's value, it would repeat the view above it at great length."""
        printer.text(f"<output with the keys {', '.join(self)}>")
