"""One visit to a thread of payments, in a process of its own, for `test_write_safety.py`.

Job 2's payments have the keys `j2-0`, `j2-1` and so on. The tools keep their own log, which is the
truth that the library is held to. The model makes the classic mistake: after any trouble it starts
again from the top, and it gives up only when it is told that a call looks like a repeat.
"""

import asyncio
import itertools
import logging
import os
import random
import re
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from langgraph.errors import GraphDrained
from langgraph.types import Command

from agentgraphs import ConflictError, create_rewoo
from agentgraphs.core.runtime import ledger
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.durability.safeguards import remove
from tests.durability.victim import Job

PLANNING = ["rewoo", "llm_compiler", "adaptive", "hugginggpt"]
ACTING = ["react", "plan_execute", "babyagi"]
RETRYING = ["reflexion", "lats"]  # These take only tools that are gated.
PATTERNS = ["program", *PLANNING, *ACTING, *RETRYING, "nested", "program"]
CALLS = 3


@dataclass(frozen=True)
class Visit:
    job: Job
    seed: int
    number: int
    log: Path
    action: str
    """`go` on in the natural way, start a `new` turn, or `rewind` to any checkpoint."""
    mishap: str | None
    """A `kill` or a `cancel`, at a moment that the seed picks."""
    removed: str | None

    @property
    def caller(self):
        return f"{self.number}.{os.getpid()}"

    def note(self, *words):
        with self.log.open("a") as log:
            log.write(" ".join(words) + "\n")

    def events(self):
        return [line.split() for line in self.log.read_text().splitlines()]

    def tool_for(self, key):
        is_gated = (
            self.job.workload in RETRYING or random.Random(f"{self.seed}{key}").random() < 0.4
        )
        return "wire" if is_gated else "pay"


def build(visit, saver, moment=lambda: None):
    def pay(key: str):
        """Make a payment."""
        fate = random.Random(f"fate {visit.seed} {key}").random()
        visit.note("started", key)
        moment()
        if fate < 0.06:
            raise ValueError("Not enough money.")
        if fate < 0.12:
            return "Error: the account is closed."
        time.sleep(0.03)
        visit.note("made", key)
        moment()
        if fate < 0.24:
            raise TimeoutError("The reply was lost.")
        visit.note("confirmed", key)
        return "Paid."

    def wire(key: str):
        """Make a payment that a person must approve."""
        return pay(key)

    def reply(call):
        visit.note("prompted", visit.caller, *set(re.findall(r"j\d+-\d", call.text)))
        return _reply(visit, call)

    model, name = ScriptedModel(reply, tool_calling=True), visit.job.workload
    tools = [wire] if name in RETRYING else [pay, wire]
    if name == "nested":
        name, tools = "rewoo", [create_rewoo(model, tools, name="clerk")]
    settings = {"reflexion": {"max_trials": 2}, "lats": {"branches": 1, "max_rollouts": 2}}
    options = {"approve_tools": ["wire"], "checkpointer": saver, **settings.get(name, {})}
    return factory(name)(model, tools, **options)


def _reply(visit, call):
    job = (re.findall(r"Do job (\d+)", call.text) or ["0"])[-1]
    calls = [(visit.tool_for(key), key) for key in (f"j{job}-{n}" for n in range(CALLS))]
    is_told = "looks like a repeat" in call.text
    said = [message.text for message in call.messages if message.type == "tool"]
    match call.prompt, visit.job.workload:
        case "planner" | "replan", "program":
            source = "".join(f"{tool}(key={key!r})\n" for tool, key in calls)
            is_over = is_told or call.text.rpartition("Do job")[2].count("It stopped") > 1
            code = f"{source}answer('Done.')"
            return "I give up." if is_over else tool_calls(("run_python", {"code": code}))
        case "planner", "nested" if "clerk[" in call.messages[0].text:
            return f"#E1 = clerk[Do job {job}.]"
        case "planner", "plan_execute" | "babyagi":
            return f"1. Do job {job}."
        case "replan", "babyagi":
            return "None"
        case "planner" | "replan", pattern if pattern != "plan_execute":
            lines = (f'#E{n} = {tool}[key="{key}"]' for n, (tool, key) in enumerate(calls, 11))
            is_over = is_told or "#E11" in call.question
            lines = (re.sub("#E1", "#E2", line) for line in lines) if is_over else lines
            return "" if is_told else "\n".join(lines)
        case "joiner", _ if not is_told and call.question.count("Paid.<") < CALLS:
            return "Replan: try again."
        case "sampler", _ if (
            not is_told and (done := call.question.count("<result>Paid.<")) < CALLS
        ):
            is_fine = not re.search("FAILED|UNKNOWN|REJECTED|A person", call.question)
            return (
                tool_calls((calls[done][0], {"key": calls[done][1]})) if is_fine else "I give up."
            )
        case "agent", _ if (
            not is_told and len(said) <= CALLS and "".join(said).count("Paid.") < CALLS
        ):
            return tool_calls(*((tool, {"key": key}) for tool, key in calls))
        case "judge", _:
            return "Try again.\nVerdict: fail"
        case "rater", _:
            return "Score: 5"
    return "Answer: That is all."


def run(visit, caller=0, everyone=None):
    """`everyone` is a barrier, at which two callers who have read the thread set off together."""
    logging.disable()
    ledger.SILENCE_SECONDS, ledger.HEARTBEAT_SECONDS = 0.5, 0.1
    remove(visit.removed)
    chance = random.Random(f"{visit.seed} {visit.number} {caller}")
    moments, fatal = itertools.count(), chance.randrange(4)

    def moment():
        if visit.mishap and next(moments) == fatal:
            os.kill(os.getpid(), signal.SIGKILL if visit.mishap == "kill" else signal.SIGINT)
            time.sleep(0.3)

    with visit.job.saver() as saver:
        given, config = _choose_input(visit, build(visit, saver), chance, caller, bool(everyone))
    if everyone:
        everyone.wait(30)

    async def awaiting():
        async with visit.job.saver(is_async=True) as saver:
            await build(visit, saver, moment).ainvoke(given, config)

    with suppress(ConflictError, KeyboardInterrupt, GraphDrained):
        if visit.job.is_async:
            asyncio.run(awaiting())
        else:
            with visit.job.saver() as saver:
                build(visit, saver, moment).invoke(given, config)


def _choose_input(visit, graph, chance, caller, is_racing):
    config, history = visit.job.config, [*graph.get_state_history(visit.job.config)]
    if visit.action == "rewind" and history:
        config = chance.choice(history).config
    state = graph.get_state(config)
    if visit.action == "new" or not state.tasks:
        visit.note("turn", visit.caller)
        # Callers who rewind to different points start different turns, so each has its own job.
        job = visit.number + (10 * caller if visit.action == "rewind" else 0)
        # A second caller could come after this turn has ended, and would rightly do the job again.
        return {"task": f"Do job {job}."}, state.config if is_racing else config
    if not state.interrupts or (visit.action == "rewind" and chance.random() < 0.5):
        return None, config
    decisions = {pause.id: _decide(visit, pause.value, chance) for pause in state.interrupts}
    return Command(resume=decisions), config


def _decide(visit, request, chance):
    key = request["args"]["key"]
    match chance.choices(["approve", "edit", "reject", "respond"], [9, 2, 1, 1])[0]:
        case "approve":
            visit.note("approved", key)
            return {"type": "approve"}
        case "edit":
            visit.note("approved", key := f"{key}-edited")
            return {"type": "edit", "edited_action": {"name": "wire", "args": {"key": key}}}
        case kind:
            return {"type": kind, "message": "No."}
