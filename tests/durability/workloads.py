"""Graphs to interrupt: each pattern on its contract case, and some wide, nested plans."""

import random
import time
import uuid
from typing import Annotated

from langchain_core.tools import InjectedToolCallId

from agentgraphs import create_program, create_react
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.testing import ScriptedModel
from tests.contract.cases import COMMON, case_of, code_of, task_for

TASK = {"task": task_for("alpha")}
WIDE = ("wide rewoo", "wide llm_compiler", "wide adaptive")
WORKLOADS = (*PATTERNS, *WIDE)

# Branches of uneven length, nested graphs, a model step and a fan-out over graphs.
PLAN = """\
#E1 = search[alpha]
#E2 = echo[one]
#E3 = echo[#E2 two]
#E4 = finder[What is the code of beta?]
#E5 = echo[#E3 #E4]
#E6 = llm[Repeat #E3]
#E7 = tasks[gamma delta epsilon]
#E8 = finder[#item] for each #E7
#E9 = echo[#E5 #E6 #E8]
#E10 = echo[three]
"""

# Two rounds of writes, some gated, that depend on reads and plans which differ every time.
PAYING = "paying program"
PAYMENTS = 7
PROGRAMS = {
    "planner": "pay('PLAN')\nfor rate in [quote(n) for n in range(2)]:\n    pay(rate)\n1 / 0",
    "replan": "for new in [quote(0), quote(1)]:\n    refund(new)\npay(rate + quote(2))\n"
    "answer(pay('PLAN'))",
}


def build_paying(checkpointer, note):
    def quote(n: int):
        return str(uuid.uuid4())

    def pay(amount: str, call_id: Annotated[str, InjectedToolCallId]):
        note(f"{amount} {call_id}")

    def refund(amount: str, call_id: Annotated[str, InjectedToolCallId]):
        note(f"{amount} {call_id}")

    model = ScriptedModel(
        lambda call: f"```python\n{PROGRAMS[call.prompt].replace('PLAN', quote(0))}\n```"
    )
    options = {"read_only": ["quote"], "approve_tools": ["refund"], "checkpointer": checkpointer}
    return create_program(model, [quote, pay, refund], **options)


def build(workload, checkpointer, note=lambda call: None, **options):
    """`note` is told of each call of a model or a tool, as it starts."""
    if workload == PAYING:
        return build_paying(checkpointer, note)
    name = workload.removeprefix("wide ")
    case = case_of(name)
    script = COMMON | case.script

    def work(call, value):
        note(call)
        time.sleep(random.uniform(0, 0.01))  # So that steps end in another order each time.
        return value

    def search(query: str):
        text = f"It is {code_of(query.split()[-1].strip('?'))}."
        return work(f"search {query}", [{"title": "Codes", "source": "codes.txt", "text": text}])

    def echo(text: str):
        return work(f"echo {text}", f"({text})")

    def tasks(words: str):
        return work(f"tasks {words}", [task_for(word) for word in words.split()])

    model = ScriptedModel(lambda call: work(call.text, script[call.prompt](call)))
    tools = [search] if case.calls_search else []
    if workload in WIDE:
        script |= {"planner": lambda _: PLAN, "worker": lambda call: call.question}
        tools += [echo, tasks, create_react(model, [search], read_only=True, name="finder")]
    return factory(name)(
        model, tools, checkpointer=checkpointer, **{"read_only": True} | case.settings | options
    )


def outcome(output):
    """What must be the same however a run was interrupted."""
    results = {
        step_id: (result["status"], result["value"], result["error"])
        for step_id, result in output["results"].items()
    }
    said = [message.text for message in output["messages"]]
    kept = ("answer", "plan", "steps", "stop_reason", "usage")
    return {"results": results, "messages": said, **{key: output[key] for key in kept}}
