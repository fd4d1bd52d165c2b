"""An agent with `ProgramMiddleware` is killed, or resumed twice at once, in real processes."""

import asyncio
import itertools
import logging
import os
import signal
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langgraph.types import Command

from agentgraphs import ConflictError, ProgramMiddleware, read_changes
from agentgraphs.core.runtime import ledger
from agentgraphs.testing import ScriptedModel
from tests.durability import victim
from tests.durability.processes import exit_code_of, exit_codes_of_two
from tests.middleware.agents import program

pytestmark = pytest.mark.slow

SOURCE = """\
items = [0]
for _ in range(3):
    items.append(after(item=items[-1]))
for item in items[1:]:
    pay(item=item)"""
STRIDE = int(os.environ.get("AGENTGRAPHS_TEST_AGENT_KILL_STRIDE", "12"))


@dataclass(frozen=True)
class Desk:
    folder: Path
    is_async: bool
    is_gated: bool = True
    retries: bool = False

    @property
    def job(self):
        return victim.Job("agent", str(self.folder / "threads.db"), "1", self.is_async, "async")

    def note(self, kind, item):
        with (self.folder / kind).open("a") as log:
            log.write(f"{item}\n")

    def noted(self, kind):
        (log := self.folder / kind).touch()
        return [*map(int, log.read_text().split())]

    def build(self, saver, moment=lambda kind: None):
        def after(item: int) -> int:
            """The next item."""
            self.note("read", item)
            moment("read")
            return item + 1

        def pay(item: int) -> str:
            """Pay for an item."""
            if item not in self.noted("approved"):
                self.note("unasked", item)
            self.note("paid", item)
            moment("write")
            return "Paid."

        @lc.after_model
        def guard(state, runtime):
            if [call["name"] for call in state["messages"][-1].tool_calls] == ["pay"]:
                moment("before a write")

        def reply(call):
            if call.messages[-1].type != "tool":
                return program(SOURCE)
            moment("after the program")
            return "Done."

        for name in ("put", "put_writes", "aput", "aput_writes"):
            write = getattr(saver, name)
            setattr(saver, name, lambda *a, write=write, **k: (moment("save"), write(*a, **k))[1])
        gates = [lc.HumanInTheLoopMiddleware({"pay": True})] * self.is_gated
        gates += [lc.ToolRetryMiddleware(initial_delay=0, jitter=False)] * self.retries
        middleware = [ProgramMiddleware(read_only=["after"]), guard, *gates]
        model = ScriptedModel(reply, tool_calling=True)
        return create_agent(model, [after, pay], middleware=middleware, checkpointer=saver)

    def call(self, given, moment=lambda kind: None):
        async def awaiting():
            async with self.job.saver(is_async=True) as saver:
                return await self.build(saver, moment).ainvoke(given, self.job.config)

        if self.is_async:
            return asyncio.run(awaiting())
        with self.job.saver() as saver:
            return self.build(saver, moment).invoke(given, self.job.config)

    def start_or_resume(self, moment=lambda kind: None):
        with self.job.saver() as saver:
            has_begun = saver.get_tuple(self.job.config)
        return self.call(None if has_begun else {"messages": "Go."}, moment)

    def approving(self, output):
        actions = output["__interrupt__"][0].value["action_requests"]
        for action in actions:
            self.note("approved", action["args"]["item"])
        return Command(resume={"decisions": [{"type": "approve"}] * len(actions)})

    def statuses(self):
        with self.job.saver() as saver:
            return [one["status"] for one in read_changes(self.build(saver), self.job.config)]


def run(desk, kill_at=None):
    logging.disable()
    ledger.SILENCE_SECONDS, ledger.HEARTBEAT_SECONDS = 0.3, 0.1
    moments = defaultdict(itertools.count)

    def moment(kind):
        if (kind, next(moments[kind])) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    output = desk.start_or_resume(moment)
    while "__interrupt__" in output:
        moment("pause")
        output = desk.call(desk.approving(output), moment)
    assert output["messages"][-1].text == "Done."


@pytest.fixture(params=["invoke", "ainvoke"])
def is_async(request):
    return request.param == "ainvoke"


@pytest.mark.parametrize(
    ("kill_at", "statuses"),
    [
        (("read", 2), ["ok"] * 3),
        (("pause", 0), ["ok"] * 3),
        (("write", 1), ["ok", "unknown"]),
        (("before a write", 2), ["ok"] * 3),
        (("after the program", 0), ["ok"] * 3),
    ],
    ids=str,
)
def test_a_killed_agent_makes_each_write_once_and_approved(tmp_path, is_async, kill_at, statuses):
    desk = Desk(tmp_path, is_async)
    assert (exit_code_of(run, desk, kill_at), exit_code_of(run, desk)) == (-signal.SIGKILL, 0)
    assert desk.statuses() == statuses
    assert (desk.noted("paid"), desk.noted("unasked")) == ([1, 2, 3][: len(statuses)], [])


@pytest.mark.parametrize(
    ("kill_at", "reads"),
    [(("read", 2), [0, 1, 2] * 2), (("before a write", 1), [0, 1, 2])],
    ids=str,
)
def test_a_resume_repeats_only_a_stretch_of_reads_that_was_cut(tmp_path, is_async, kill_at, reads):
    desk = Desk(tmp_path, is_async, is_gated=False)
    assert (exit_code_of(run, desk, kill_at), exit_code_of(run, desk)) == (-signal.SIGKILL, 0)
    assert (desk.noted("read"), desk.noted("paid")) == (reads, [1, 2, 3])


def test_a_kill_at_any_save_repeats_no_write(tmp_path, is_async):
    for count in itertools.count(is_async, STRIDE):
        (folder := tmp_path / str(count)).mkdir()
        desk = Desk(folder, is_async)
        if exit_code_of(run, desk, ("save", count)) == 0:
            break
        assert exit_code_of(run, desk) == 0, count
        paid, statuses = desk.noted("paid"), Counter(desk.statuses())
        assert paid == [1, 2, 3][: len(paid)] and not desk.noted("unasked"), count
        assert len(paid) == 3 or statuses["unknown"], count
    assert count > STRIDE


def resume(desk, approval, _, both):
    both.wait()
    with suppress(ConflictError):
        desk.call(approval)


@pytest.mark.parametrize("retries", [False, True])
def test_of_two_callers_that_resume_at_once_only_one_writes(tmp_path, is_async, retries):
    desk = Desk(tmp_path, is_async, retries=retries)
    approval = desk.approving(desk.start_or_resume())
    assert exit_codes_of_two(resume, desk, approval) == [0, 0]
    assert exit_code_of(run, desk) == 0
    assert (desk.noted("paid"), desk.statuses()) == ([1, 2, 3], ["ok"] * 3)
