"""One call of a tool: checked, approved, within the budget, and recorded if it writes."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

from agentgraphs.core.exact import Types, encode
from agentgraphs.core.prompt.evidence import show_call
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.hooks import Verdict
from agentgraphs.core.runtime.retry import is_transient, retrying
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import Record, Tasks, task_name
from agentgraphs.core.state import Outcome
from agentgraphs.core.tool.adapters import TimedOut
from agentgraphs.core.tool.agents import AgentFailed
from agentgraphs.core.tool.approval import (
    Approval,
    Rejected,
    ask_approval,
    kind_of,
    needs_approval,
    task_id,
)
from agentgraphs.core.tool.arguments import fit_arguments
from agentgraphs.core.tool.artifacts import stored
from agentgraphs.core.tool.attempt import WORKER as WORKER
from agentgraphs.core.tool.attempt import Attempts
from agentgraphs.core.tool.failures import (
    Vetoed,
    ends_the_run,
    failure,
)
from agentgraphs.core.tool.messages import Returned
from agentgraphs.core.tool.rules import always_asks
from agentgraphs.core.tool.writes import Write, is_recorded, logger
from agentgraphs.core.toolbox import Tool, Toolbox
from agentgraphs.errors import ConfigError, ToolError

ATTEMPTS = 3


async def call_tool(
    run: Run,
    name: str,
    args: dict[str, Any],
    toolbox: Toolbox | None = None,
    *,
    retry_any_error: bool = False,
    approval: Approval | None = None,
    asks: bool | None = None,
    about: dict[str, Any] | None = None,
    call_id: str = "",
) -> Outcome:
    """Make one call, inside a task of its own. Most nodes want `call_all`.

    A failure is returned as an outcome. Only a pause, or a fault that ends the run, is raised.

    Args:
        retry_any_error: Retry a tool that is safe to repeat after any error of its own, and not
            only after a network fault.
        approval: A person's decision on this call, if they have been asked already.
        asks: True if the call needs approval whatever the gates say. False if the caller has
            applied the rules to it already, so that they judge only a change by middleware.
        about: Further keys for a request for approval, such as `sources`.
    """
    toolbox = run.tools if toolbox is None else toolbox
    args, types = encode(args)  # People, middleware and the ledger all deal in plain JSON.
    try:
        if name not in toolbox:
            known = ", ".join(toolbox) or "none"
            raise ToolError(f"Unknown tool {name!r}. The tools are: {known}.")
        args = fit_arguments(toolbox[name], args)
    except ToolError as error:
        if name in toolbox and is_recorded(toolbox[name]):
            logger.warning("A call of %s failed: %s", name, error)
        return failure(error)
    call = _Call(run, toolbox, toolbox[name], args, types, about or {}, asks)
    return await call.make(approval, call_id, retry_any_error)


class _Call:
    """A call in progress. Middleware may change or retry it, but only by way of `_send`."""

    def __init__(
        self,
        run: Run,
        toolbox: Toolbox,
        tool: Tool,
        args: dict[str, Any],
        types: Types,
        about: dict[str, Any],
        asks: bool | None,
    ) -> None:
        self._run, self._toolbox, self._about = run, toolbox, about
        self._tool, self._args, self._id = tool, args, ""
        self._write = Write(run, tool, args, types)
        self._attempts = Attempts(run, self._write, types)
        self._must_ask = asks is True
        self._judged = [tool.name, args] if asks is False else None
        self._passed: list[Any] = []
        """The forms of this call that the rules have let pass."""
        self._approval: Approval | None = None
        self._verdict: Verdict | None = None
        self._last_write: tuple[tuple[str, Any], Returned | Exception] | None = None
        self._notes = self._attempts.notes

    async def make(self, approval: Approval | None, call_id: str, retry_any: bool) -> Outcome:
        run, write, known = self._run, self._write, set(self._run.custom.changes)
        try:
            if settled := await write.earlier_outcome() or write.hold_if_repeat():
                return settled
            verdict = approval.get("verdict") if approval else None
            if verdict or not (approval and "rejection" in approval):
                self._tool, self._args = await self._checked(self._tool, self._args, verdict)
            if not approval and await self._needs_approval(self._tool, self._args):
                approval = ask_approval(run, self._tool, self._args, self._toolbox, self._about)
            call_id = approval["call_id"] if approval else call_id or task_id()
            self._id = write.earlier_call_id or call_id
            outcome = self._attempts.success(await self._through_middleware(approval, retry_any))
        except GeneratorExit:
            raise
        except BaseException as error:
            if ends_the_run(error):
                await write.interrupted(error)
                raise
            outcome = error.outcome if isinstance(error, AgentFailed) else failure(error)
        outcome |= stored(self._attempts.artifact)
        for update in self._attempts.updates:
            run.custom.change(update, self._tool.name)
        if self._verdict and (note_result := run.setup.hooks.note_result):
            note_result(run, self._verdict, outcome)
        updates = list(run.custom.changes_since(known).values())
        return await write.end(cast(Outcome, outcome | self._notes), updates)

    async def _checked(
        self, tool: Tool, args: dict[str, Any], verdict: Verdict | None = None
    ) -> tuple[Tool, dict[str, Any]]:
        """The call as middleware's guards leave it. Raises `Vetoed` if they refuse it."""
        if not (check_call := self._run.setup.hooks.check_call) or tool.runnable is None:
            return tool, args
        verdict = verdict or await check_call(self._run, tool, args, will_pause=self._must_ask)
        self._verdict = verdict
        if refusal := verdict.get("refusal"):
            await self._write.refused(refusal, task_id(), None, "failed")
            raise Vetoed(refusal)
        if (verdict["tool"], verdict["args"]) != (tool.name, args):
            self._notes["args"] = verdict["args"]
        return self._toolbox[verdict["tool"]], verdict["args"]

    async def _needs_approval(self, tool: Tool, args: dict[str, Any]) -> bool:
        run, call = self._run, [tool.name, args]
        if self._must_ask or tool.name not in run.turn.get("approval_rules", ()):
            return self._must_ask or always_asks(run, tool.name)

        async def judge(run: Run) -> Record:
            if call == self._judged:
                return {"passed": None if always_asks(run, tool.name) else call}
            return {"passed": None if await needs_approval(run, tool.name, args) else call}

        # Save the answer as a task. A rule that ran again on resume might let the call pass, and
        # it would then be made whatever the person had decided.
        if call not in self._passed:
            record = await Tasks(replace(run, has_asked=False)).run(task_name("rule", call), judge)
            self._passed.append(record["passed"])
        return call not in self._passed

    async def _through_middleware(self, approval: Approval | None, retry_any: bool) -> Returned:
        run, tool, args = self._run, self._tool, self._args
        if approval:
            if reply := await self._follow(approval, tool, args):
                return reply
            tool, args = await self._as_decided(approval, tool, args)
        if run.answer_stream:
            self._notes["args"] = args
        attempts = ATTEMPTS if tool.safe_to_repeat else 1
        may_pass = _is_tools_fault if retry_any else is_transient
        if (hooks := run.setup.hooks.tool_call) and tool.runnable is not None:
            returned: Returned = await hooks(
                run, tool, args, self._id, self._toolbox, self._send, attempts, may_pass
            )
            if is_recorded(tool) and not (
                self._last_write or run.setup.hooks.is_emulated(tool.name)
            ):
                # A hook answered without making the write, so later writes must not rely on it.
                self._notes.setdefault(
                    "overruled", "The call was not made. Middleware answered it."
                )
            return returned
        return await retrying(run, partial(self._send, tool, args), attempts, may_pass)

    async def _as_decided(
        self, approval: Approval, tool: Tool, args: dict[str, Any]
    ) -> tuple[Tool, dict[str, Any]]:
        """The call that a person let through. If they edited it, the guards see it again."""
        if kind_of(approval, tool.name, args) == "approve":
            return tool, args
        return await self._checked(self._toolbox[approval["tool"]], approval["args"])

    async def _follow(
        self, approval: Approval, tool: Tool, args: dict[str, Any]
    ) -> Returned | None:
        """Act on a person's decision. Returns their reply, if they gave one instead of the call."""
        self._approval, kind = approval, kind_of(approval, tool.name, args)
        refusal = approval.get("rejection")
        if not refusal and kind not in self._run.setup.hooks.decisions.get(tool.name, [kind]):
            refusal = f"A person chose to {kind}, which is not allowed for {tool.name}."
        if refusal or kind == "respond":
            reason = refusal or f"A person replied instead: {approval['reply']}"
            await self._write.refused(reason, self._id, approval.get("decision"))
        if refusal:
            raise Rejected(refusal)
        if kind == "respond":
            self._notes["overruled"] = "The call was not made. A person replied instead."
            return Returned(approval["reply"])
        if kind == "edit":
            edited = show_call(approval["tool"], approval["args"])
            why = approval.get("decision", {}).get("message") or ""
            self._notes["overruled"] = f"A person changed this call to {edited}. {why}".strip()
            self._notes["edited"] = {"tool": approval["tool"], "args": approval["args"]}
            self._notes["edited"] |= {"why_edited": why} if why else {}
        return None

    async def _send(self, tool: Tool, args: dict[str, Any]) -> Returned:
        """One attempt. An approval covers one exact call, and a write is not made a second time."""
        if (earlier := self._earlier_ending(tool, args)) is not None:
            if isinstance(earlier, Exception):
                raise earlier
            return earlier
        approval = self._approval
        is_gated = approval or await self._needs_approval(tool, args)
        if is_gated and not (approval and kind_of(approval, tool.name, args) == "approve"):
            approval = await self._ask_about_changed_call(tool, args)
            if reply := await self._follow(approval, tool, args):
                return reply
            decided, args = await self._as_decided(approval, tool, args)
            return await self._send(tool if decided.name == tool.name else decided, args)
        ending: Returned | Exception
        decision = approval and approval.get("decision")
        try:
            ending = await self._attempts.make(tool, args, self._id, decision)
        except Exception as error:
            ending = error
        if not tool.read_only:
            self._last_write = (tool.name, args), ending
        if isinstance(ending, Exception):
            raise ending
        return ending

    def _earlier_ending(self, tool: Tool, args: dict[str, Any]) -> Returned | Exception | None:
        """The last attempt's result or error, if another attempt could make a change twice."""
        if not self._last_write or tool.read_only:
            return None
        call, ending = self._last_write
        is_same = call == (tool.name, args)
        if is_same and tool.safe_to_repeat:
            return None
        was_refused = isinstance(ending, Exception) and not self._write.is_in_doubt
        if was_refused and not (is_same and self._approval):
            return None
        return ending if is_same or isinstance(ending, Exception) else None

    async def _ask_about_changed_call(self, tool: Tool, args: dict[str, Any]) -> Approval:
        if self._last_write and not isinstance(self._last_write[1], Exception):
            raise ConfigError(f"Middleware called {tool.name} after its one approval was used.")

        async def ask_person(run: Run) -> Record:
            return {"approval": ask_approval(run, tool, args, self._toolbox, self._about)}

        # Name the task after the call. Hooks run again on resume and may then ask for a different
        # call, which must not inherit this approval.
        tasks = Tasks(replace(self._run, has_asked=False))
        record = await tasks.run(
            task_name("approval", tool.name, args), ask_person, f"approve {tool.name}"
        )
        return cast(Approval, record["approval"])


def _is_tools_fault(error: Exception) -> bool:
    return not (isinstance(error, BudgetExceeded | Rejected | TimedOut) or ends_the_run(error))
