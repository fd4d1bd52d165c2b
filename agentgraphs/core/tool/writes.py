"""The rules for a write: it is recorded, made at most once, and never repeated on a guess."""

import logging
import time
import uuid
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphDrained

from agentgraphs.core.exact import Types
from agentgraphs.core.runtime.cancel import CANCELLED
from agentgraphs.core.runtime.compiled import is_pattern
from agentgraphs.core.runtime.ledger import Entry, may_have_been_made
from agentgraphs.core.runtime.place import Place, digest
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import wait_for_checkpoints
from agentgraphs.core.state import Outcome, Status, Update
from agentgraphs.core.tool.adapters import TimedOut
from agentgraphs.core.tool.arguments import call_identity
from agentgraphs.core.tool.failures import failure, leaves_doubt, not_made
from agentgraphs.core.tool.notice import describe_change
from agentgraphs.core.tool.question import is_ask_user
from agentgraphs.core.toolbox import Tool
from agentgraphs.errors import ToolError

logger = logging.getLogger("agentgraphs")

GRACE_SECONDS = 30.0
"""How long later writes wait for a blocking tool that is still running after its time-out."""

_STOPPED = Outcome(status="unknown", value=None, error="The run was stopped during this call.")

_stragglers: dict[Any, tuple[str, Future[Any], float]] = {}
"""By thread, a blocking tool that timed out: its name, its future, and when to stop waiting."""


def is_recorded(tool: Tool) -> bool:
    """Whether a tool's calls go in the ledger. A nested pattern records its own calls."""
    return not (
        tool.read_only or tool.runnable is None or is_pattern(tool.runnable) or is_ask_user(tool)
    )


def call_digest(tool: Tool, args: dict[str, Any]) -> str:
    """A hash that is equal for calls which give a tool the same arguments."""
    return digest(call_identity({tool.name: tool}, tool.name, args))


class Write:
    """The ledger's side of one call, at `run.place`. For a read, it does nothing."""

    def __init__(self, run: Run, tool: Tool, args: dict[str, Any], types: Types = None) -> None:
        self._run, self._ledger, self._tool, self._args = run, run.ledger, tool, args
        self._types = types
        self._place = run.place or Place(uuid.uuid4().hex)
        self._asked = call_digest(tool, args) if is_recorded(tool) else ""
        self._is_repeat = False
        self._open: Entry | None = None
        self._sent_to = tool
        """The tool of the latest attempt, which a person or middleware may have replaced."""
        self._error: BaseException | None = None
        self._changes: list[str] = []
        self.is_in_doubt = False
        """Whether the latest attempt failed in a way that may have left the change made."""

    async def earlier_outcome(self) -> Outcome | None:
        """The recorded outcome, if a resume, a rewind or a second caller has reached this call."""
        if not (entry := self._last_attempt()) or entry.get("paused"):
            return None
        if "outcome" not in entry:
            await self._ledger.require_dead(self._run.driver, entry)
        outcome = entry.get("outcome") or _in_doubt(_STOPPED, self._tool)
        if outcome["status"] == "rejected" or self._is_made_on_resume(outcome):
            return None
        if "outcome" not in entry:
            _warn(entry, outcome)
        self._run.meter.take("tool_calls")
        for update in entry.get("updates", ()):
            self._run.custom.change(update, entry["tool"])
        return outcome | {"changes": [entry["id"]]}

    @property
    def earlier_success(self) -> Outcome | None:
        """The recorded outcome if this very call has been made, so that it would be replayed."""
        outcome = (entry := self._last_attempt()) and entry.get("outcome")
        return outcome if outcome and outcome["status"] == "ok" else None

    @property
    def earlier_call_id(self) -> str | None:
        """The id that an earlier attempt was given, which a tool may use as an idempotency key."""
        return entry["call_id"] if (entry := self._last_attempt()) else None

    def hold_if_repeat(self) -> Outcome | None:
        """Stop a write that looks like a repeat, unless the model was told so and asks again."""
        if not self._asked or self._tool.safe_to_repeat:
            return None
        last = self._last_attempt()
        is_replay = last and ("outcome" not in last or last["outcome"]["status"] != "rejected")
        if is_replay or not (earlier := self._look_alike()):
            return None
        # The token includes the earlier write's id, so asking again permits only one repeat of it.
        token = digest(self._asked, earlier["id"])
        if token in self._place.told or self._is_repeating(earlier):
            self._is_repeat = True
            return None
        made = describe_change(earlier, hide_data=self._run.hides_data)
        reason = (
            f"Not made, because it looks like a repeat of an earlier call in this turn: {made}. "
            "Leave it out, unless the task needs this call too. In that case, ask for it again."
        )
        return not_made(reason) | {"held": [token]}

    async def begin(
        self, run: Run, tool: Tool, args: dict[str, Any], call_id: str, decision: Any
    ) -> Run:
        """Record an attempt before it is made. Returns the run in which to make it."""
        if not is_recorded(tool):
            return run
        if run.given.get("dry_run"):  # Middleware may have turned a read into this write.
            raise ToolError("Not made, because this is a dry run.")
        if self._open:  # Middleware, or our own retry, is making a second attempt.
            unkept = Outcome(status="ok", value=None, error=None)
            await self._close(self._doubted(failure(self._error)) if self._error else unkept, [])
        await self._wait_for_stragglers(run)
        await wait_for_checkpoints(run)
        run.stop_if_drained()
        entry = self._entry(tool, args, call_id, decision)
        await self._ledger.append(run.driver, entry)
        self._open, self._sent_to, self._error, self.is_in_doubt = entry, tool, None, False
        return replace(run, while_waiting=partial(self._ledger.beat, run.driver, entry))

    def note_error(self, tool: Tool, error: BaseException) -> None:
        """Note what the tool itself raised, whatever middleware then makes of it."""
        if self._open and is_recorded(tool):
            self._error, self.is_in_doubt = error, leaves_doubt(tool, error)
            if isinstance(error, TimedOut) and error.running:
                thread = self._ledger.thread_key
                _stragglers[thread] = tool.name, error.running, time.monotonic() + GRACE_SECONDS
                error.running.add_done_callback(lambda _: _stragglers.pop(thread, None))

    async def end(self, outcome: Outcome, updates: list[Update]) -> Outcome:
        """Record the call's outcome, and return it with the ids of its `changes`."""
        if self._open:
            if self._error and outcome["status"] == "ok":
                # The tool raised and middleware made that a result, but the write still failed.
                outcome = outcome | failure(self._error) | {"error": str(outcome["value"])}
            await self._close(outcome := self._doubted(outcome), updates)
        return outcome | {"changes": self._changes} if self._changes else outcome

    async def refused(
        self, reason: str, call_id: str, decision: Any, status: Status = "rejected"
    ) -> None:
        """Record that the call was not made, because a person or middleware stopped it."""
        if self._asked and not self._open:
            entry = self._entry(self._tool, self._args, call_id, decision)
            entry["outcome"] = not_made(reason, status)
            await self._ledger.append(self._run.driver, entry)
            self._changes.append(entry["id"])

    async def interrupted(self, error: BaseException) -> None:
        """Record that the run is pausing or ending in the middle of the call."""
        if not (entry := self._open):
            return
        is_cancelled = isinstance(error, GraphDrained) and error.reason == CANCELLED
        # Ignore a failure to store this, since an entry with no outcome is also read as `unknown`.
        with suppress(Exception):
            if isinstance(self._error, GraphBubbleUp) and not is_cancelled:
                await self._ledger.finish(self._run.driver, entry, paused=True)
            elif self._error and not self.is_in_doubt:
                # The tool failed with no change made, and then middleware stopped the run.
                await self._close(failure(self._error), [])
            else:
                outcome = _in_doubt(_STOPPED, self._sent_to)
                await self._close(outcome, [], warns=not self._is_made_on_resume(outcome))

    def _is_made_on_resume(self, outcome: Outcome) -> bool:
        """Whether the call is in doubt, and idempotent, so that a resume just makes it again."""
        is_idempotent = self._tool.safe_to_repeat or self._tool.takes_call_id
        return outcome["status"] == "unknown" and is_idempotent

    def _last_attempt(self) -> Entry | None:
        attempts = [e for e in self._ledger.at(self._place.path) if e["asked"] == self._asked]
        return attempts[-1] if attempts else None

    def _look_alike(self) -> Entry | None:
        """The latest write of this turn that the call may be repeating by mistake."""
        place, ledger = self._place, self._ledger
        # First suspect a write at this same `Place`: a replay may reach it with other arguments,
        # because the data has changed.
        same_place = list(filter(may_have_been_made, ledger.at(place.path)))
        equal = [
            entry
            for entry in ledger.made(self._asked)
            if not _is_ok(entry) or not (entry["plan"] == place.plan or entry["id"] in place.seen)
        ]
        same_line = (e for e in reversed(ledger.entries) if e["id"] == place.same_line)
        if suspects := same_place or equal:
            return max(suspects, key=lambda entry: entry["position"])
        return next(same_line, None) if place.same_line else None

    def _is_repeating(self, earlier: Entry) -> bool:
        """Whether this plan was already allowed to repeat a call of this tool, as in a loop."""
        return _is_ok(earlier) and any(
            entry["is_repeat"]
            and (entry["plan"], entry["tool"]) == (self._place.plan, self._tool.name)
            for entry in self._ledger.entries
        )

    def _entry(self, tool: Tool, args: dict[str, Any], call_id: str, decision: Any) -> Entry:
        is_as_asked = self._asked and tool is self._tool and args == self._args
        sent = self._asked if is_as_asked else call_digest(tool, args)
        last = self._last_attempt()
        is_retry = last and last["sent"] == sent and not _is_ok(last)
        new_id = (not last and self._place.change) or str(uuid.uuid4())
        return Entry(
            id=last["id"] if last and is_retry else new_id,
            turn=self._ledger.turn,
            plan=self._place.plan,
            path=self._place.path,
            asked=self._asked,
            sent=sent,
            tool=tool.name,
            args=args,
            arg_types=self._types,
            call_id=call_id,
            started=time.time(),
            decision=decision,
            is_repeat=self._is_repeat,
        )

    def _doubted(self, outcome: Outcome) -> Outcome:
        return _in_doubt(outcome, self._sent_to) if self.is_in_doubt else outcome

    async def _close(self, outcome: Outcome, updates: list[Update], *, warns: bool = True) -> None:
        entry, self._open = self._open, None
        assert entry
        if outcome["status"] == "skipped":
            # The budget ran out inside the tool, so the call was started and not skipped.
            outcome = outcome | {"status": "failed"}
        await self._ledger.finish(self._run.driver, entry, outcome=outcome, updates=updates)
        if entry["id"] not in self._changes:
            self._changes.append(entry["id"])
        if warns:
            _warn(entry, outcome)

    async def _wait_for_stragglers(self, run: Run) -> None:
        """Wait for an earlier write that timed out but is still running.

        Python cannot stop a thread, so that write could otherwise take effect after this one.
        """
        if not (straggler := _stragglers.get(self._ledger.thread_key)):
            return
        name, running, until = straggler
        while not running.done():
            if time.monotonic() > until or not run.meter.is_within_budget:
                raise ToolError(f"Not made, because an earlier call of {name} is still running.")
            await run.wait_a_while(running)


def _in_doubt(outcome: Outcome, tool: Tool) -> Outcome:
    """Mark an outcome as `unknown`, and say whether the call may be made again."""
    advice = (
        "and is safe to repeat" if tool.safe_to_repeat else "so do not repeat it without checking"
    )
    error = f"{str(outcome['error']).rstrip('.')}. The change may have been made, {advice}."
    return outcome | {"status": "unknown", "error": error}


def _is_ok(entry: Entry) -> bool:
    return "outcome" in entry and entry["outcome"]["status"] == "ok"


def _warn(entry: Entry, outcome: Outcome) -> None:
    if outcome["status"] != "ok":
        fate = "has an unknown outcome" if outcome["status"] == "unknown" else "failed"
        logger.warning("A call of %s %s: %s", entry["tool"], fate, outcome["error"])
