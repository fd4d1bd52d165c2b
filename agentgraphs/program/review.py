"""One review of all the writes that a program is about to make, and a dry run, which makes none."""

import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

from agentgraphs.core.exact import encode
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import save_now
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Change, Result
from agentgraphs.core.text import as_json, describe
from agentgraphs.core.tool.adapters import invoke_function
from agentgraphs.core.tool.approval import Approval, needs_approval
from agentgraphs.core.tool.arguments import ArgumentError, fit_arguments
from agentgraphs.core.tool.change_review import MAX_FAILED_RECHECKS, ask_about_changes, for_rule
from agentgraphs.core.tool.changes import as_change, current
from agentgraphs.errors import ToolError
from agentgraphs.program.functions import Request
from agentgraphs.program.placeholders import COMPUTED, filled, needed_by
from agentgraphs.program.playhead import Playhead
from agentgraphs.program.rehearsal import Foreseen, Planned
from agentgraphs.program.successors import successors

Rehearse = Callable[[Run], Awaitable[Foreseen]]

logger = logging.getLogger("agentgraphs")


@dataclass(frozen=True)
class Refusal:
    """A write is not made. The program is stopped there, unless the write is only `left_out`."""

    kind: Literal["error", "dry run", "rejected", "left out"]
    reason: str
    decision: dict[str, Any] | None = None
    id: str = ""
    """For a write that is left out, the id in its placeholder."""
    changes: Sequence[Planned] = ()
    """For a rejection, the whole list."""


class Recheck:
    """Time has passed in a pause, so the reads since the last write are to be made again."""


def is_reviewed(run: Run) -> bool:
    """Whether this turn's writes wait for a review, or are only listed."""
    return bool(run.turn.get("review_changes") or run.given.get("dry_run"))


class Review:
    """Decides on each write of one program, by what a person or the rule said of its rehearsal."""

    def __init__(self, run: Run, playhead: Playhead, rehearse: Rehearse) -> None:
        self._run, self._playhead, self._rehearse = run, playhead, rehearse
        self.times_asked = self._failed_rechecks = 0
        self.planned: Foreseen | None = None
        """In a dry run, the writes that were not made."""
        self._approved: deque[tuple[Planned, dict[str, Any]]] = deque()
        """The changes that the program has yet to reach, each with its arguments as asked."""
        self._listed: list[Planned] = []
        """The whole of the last list that was decided on."""
        self._decision: dict[str, Any] | None = None
        self._left_out: set[str] = set()
        self._results: dict[str, Any] = {}
        self.current = ""
        """The id of the change that was last decided on, until it has passed."""
        self._is_rechecking = False

    @property
    def is_settled(self) -> bool:
        """Whether no decision is still needed. One that left a change out is, to the end."""
        return not (self._approved or self._left_out)

    async def decide(self, request: Request) -> Approval | Refusal | Recheck | None:
        """What becomes of a write. None if the rule has let it pass with nobody asked."""
        try:
            fit_arguments(self._run.tools[request.tool], request.args)
        except ArgumentError:  # Making the call will raise this again, and report it.
            if not needed_by(request.args):
                return None
        while self._is_rechecking or not (change := self._take(request)):
            if self._left_out and needed_by(request.args) & {COMPUTED, *self._left_out}:
                return self._leave_out(COMPUTED)
            foreseen = await self._foresee(request)
            if foreseen["error"]:
                return Refusal(
                    "error", f"This call and those after it were not made. {foreseen['error']}"
                )
            if self._run.given.get("dry_run"):
                ruling = await self._ruling(foreseen["changes"])
                self.planned = foreseen | {"refusal": ruling.get("refusal", "")}
                return Refusal("dry run", "This was a dry run, so no change was made.")
            if not foreseen["changes"]:  # The ledger holds the call as a repeat.
                return Refusal("error", "This call and those after it were not made.")
            was_rechecking, self._is_rechecking = self._is_rechecking, False
            self._keep_left_out(foreseen["changes"])
            if was_rechecking and self._to_make(foreseen["changes"]) == self._to_make(self._listed):
                self._adopt(foreseen)
                continue
            if refusal := await self._ask(request, foreseen, has_changed=was_rechecking):
                return refusal
            if self._is_rechecking and self._playhead.has_read:
                return Recheck()
        self.current = change["id"]
        if change["id"] in self._left_out:
            return self._leave_out(change["id"])
        if self._decision is None:
            return None
        return Approval(call_id="", tool=request.tool, args=request.args, decision=self._decision)

    def passed(self, tool: str, result: Result) -> None:
        """Keep the result of the write that was last decided on, as later ones may hold it."""
        if self.current and result["status"] == "ok":
            self._results[self.current] = self._playhead.programs.functions.value_of(tool, result)
        self.current = ""

    def _take(self, request: Request) -> Planned | None:
        """The first approved change that is this very call. Those before it were not reached."""
        for place, (change, asked) in enumerate(self._approved):
            forms = asked, filled(asked, self._results)
            calls = (Request("write", change["tool"], as_json(encode(args)[0])) for args in forms)
            is_same = any(call.identity == request.identity for call in calls)
            if is_same and change["line"] == request.line:
                for _ in range(place + 1):
                    self._approved.popleft()
                return change
        return None

    def _leave_out(self, id_: str) -> Refusal:
        reason = (self._decision or {}).get("reasons", {}).get(id_, "")
        message = f"A person left this change out, or one that it needs. {reason}".strip()
        return Refusal("left out", message, self._decision, id_)

    async def _foresee(self, request: Request) -> Foreseen:
        async def rehearse(run: Run) -> Record:
            return {"foreseen": await self._rehearse(run)}

        name = task_name("rehearse", request.identity)
        foreseen: Foreseen = (await Tasks(self._run, save_now).run(name, rehearse))["foreseen"]
        self._playhead.reused.add_replies(foreseen["replies"])
        return foreseen

    async def _ask(
        self, request: Request, foreseen: Foreseen, *, has_changed: bool
    ) -> Refusal | None:
        settled = self._left_out.union(foreseen["made"])
        changes = [change for change in foreseen["changes"] if change["id"] not in settled]
        ruling = await self._ruling(changes)
        if refusal := ruling.get("refusal"):
            return Refusal(
                "error", f"The application refused these changes, so none was made. {refusal}"
            )
        failed = self._failed_rechecks = self._failed_rechecks + 1 if has_changed else 0
        if has_changed:
            seen = {change["id"] for change in self._listed}
            changes = [one if one["id"] in seen else one | {"changed": True} for one in changes]
        self._adopt(foreseen)
        if not ruling["asks"]:
            self._decision = None if changes else self._decision
            return None

        async def ask(run: Run) -> Record:
            return dict(ask_about_changes(changes, foreseen["complete"], failed_rechecks=failed))

        self.times_asked += 1
        said = await Tasks(self._run, save_now).run(task_name("review", _calls(changes)), ask)
        self._decision = said["decision"]
        if said["decision"]["type"] == "reject":
            reason = f"A person rejected these changes. {said['decision'].get('message') or ''}"
            reason = reason.strip() + "." * (not reason.strip().endswith((".", "!", "?")))
            return Refusal("rejected", reason, said["decision"], changes=changes)
        self._left_out.update(said["skip"])
        self._spread_leaving_out(foreseen["changes"])
        if said["decision"].get("recheck") is False or failed >= MAX_FAILED_RECHECKS:
            self._playhead.reused.add_reads(foreseen["reads"])
        else:
            self._is_rechecking = self._playhead.has_read or foreseen["has_read"]
        return None

    async def _ruling(self, changes: list[Planned]) -> Record:
        name = task_name("rule", _calls(changes))
        return await Tasks(self._run, save_now).run(name, partial(_apply_rule, changes))

    def _adopt(self, foreseen: Foreseen) -> None:
        self._listed = foreseen["changes"]
        self._approved = deque(zip(foreseen["changes"], foreseen["asked"], strict=True))

    def _to_make(self, changes: list[Planned]) -> list[Any]:
        """The calls that are not left out, each with its id, which placeholders refer to."""
        kept = (change for change in changes if change["id"] not in self._left_out)
        return [(change["id"], change["args"]) for change in kept]

    def _keep_left_out(self, changes: list[Planned]) -> None:
        """What was left out stays out of a new list, also if its arguments have changed."""
        if waiting := self._left_out & {change["id"] for change, _ in self._approved}:
            self._left_out |= successors(waiting, self._listed, changes)
        self._spread_leaving_out(changes)

    def _spread_leaving_out(self, changes: list[Planned]) -> None:
        """A change that is left out takes with it those that need its result."""
        for change in changes if self._left_out else ():
            if needed_by(change["args"]) & self._left_out:
                self._left_out.add(change["id"])


async def _apply_rule(changes: list[Planned], run: Run) -> Record:
    """Whether a person must decide, or else the rule's refusal."""
    rule, asks = run.setup.review_changes, bool(changes)
    if callable(rule) and changes:
        earlier = map(as_change, current(run.ledger.entries))
        made = [one for one in earlier if one["status"] in ("ok", "unknown")]
        planned = [as_planned(run, change) for change in changes]
        try:
            asks = bool(await invoke_function(run, rule, for_rule(run.tools, made + planned)))
        except ToolError as error:
            return {"refusal": str(error)}
        except Exception as error:  # The rule may have taken a placeholder for a number.
            if not needed_by([change["args"] for change in changes]):
                raise
            logger.warning("The rule for changes failed, so a person decides: %s", describe(error))
    for change in () if asks else changes:
        if "untrusted" in change or await needs_approval(run, change["tool"], change["args"]):
            return {"asks": True}
    return {"asks": asks}


def as_planned(run: Run, change: Planned) -> Change:
    """A change that has not been made, as `output["changes"]` lists it."""
    blank = {"value": None, "error": None, "decision": None}
    about = {"turn": run.ledger.turn, "status": "planned", "started": time.time()}
    return cast(Change, {**change, **about, **blank})


def _calls(changes: Iterable[Planned]) -> list[Any]:
    return [[change["tool"], change["args"]] for change in changes]
