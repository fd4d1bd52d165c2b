"""Models that play a workload perfectly: in this process, or behind a loopback server."""

import json
import sys
from pathlib import Path

import workloads
from workloads import Plan

from agentgraphs.testing import ScriptedModel, tool_calls

sys.path.append(str(Path(__file__).parents[1]))  # The stand-in belongs to the tests.
from tests.standin import OpenAIStandIn


def reply_to(prompt: str, plan: Plan, write_plan):
    """`write_plan` is for an agent that plans ahead. One that takes turns has None."""
    if write_plan is None:
        calls = workloads.ready_calls(plan, prompt)
        return tool_calls(*calls) if calls else workloads.verdict(plan, prompt)
    has_results = workloads.values({1: plan[1]})[1] in prompt
    return workloads.verdict(plan, prompt) if has_results else write_plan(plan)


def scripted(plan: Plan, write_plan=None) -> ScriptedModel:
    return ScriptedModel(
        lambda call: reply_to(call.text, plan, write_plan), tool_calling=write_plan is None
    )


def stand_in(plans: dict[str, Plan], write_plan, latency: float, **options) -> OpenAIStandIn:
    """It knows a plan by the task, which `task_for` writes."""

    def reply(request):
        prompt = json.dumps(request["messages"])
        plan = next(plan for name, plan in plans.items() if task_for(name) in prompt)
        return reply_to(prompt, plan, write_plan)

    return OpenAIStandIn(reply, latency, **options)


def task_for(name: str) -> str:
    return f"Look up the records of the job ({name})."
