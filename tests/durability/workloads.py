"""Graphs to interrupt: each pattern on its contract case, and some wide, nested plans."""

import random
import time

from agentgraphs import create_react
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


def build(workload, checkpointer, note=lambda call: None, **options):
    """`note` is told of each call of a model or a tool, as it starts."""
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
        tools += [echo, tasks, create_react(model, [search], name="finder")]
    return factory(name)(model, tools, checkpointer=checkpointer, **case.settings | options)


def outcome(output):
    """What must be the same however a run was interrupted."""
    results = {
        step_id: (result["status"], result["value"], result["error"])
        for step_id, result in output["results"].items()
    }
    said = [message.text for message in output["messages"]]
    kept = ("answer", "plan", "steps", "stop_reason", "usage")
    return {"results": results, "messages": said, **{key: output[key] for key in kept}}
