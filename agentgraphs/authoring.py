"""What it takes to write a pattern of your own, with the guarantees of ours."""

from agentgraphs.core.graph.blueprint import Blueprint, Graph
from agentgraphs.core.model.answer import answer, answer_from_results
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.options import Options
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import PlanInput, State, Step, Update, pending
from agentgraphs.core.tool.call import WORKER
from agentgraphs.core.tool.steps import call_all
from agentgraphs.patterns.small.worked_plans import worked_plans
from agentgraphs.plan.planning import make_plan, review_plan
from agentgraphs.plan.scheduler import run_plan

__all__ = [
    "WORKER",
    "Blueprint",
    "Evidence",
    "Graph",
    "Options",
    "PlanInput",
    "Prompt",
    "Run",
    "State",
    "Step",
    "Update",
    "answer",
    "answer_from_results",
    "ask",
    "call_all",
    "make_plan",
    "parallel",
    "pending",
    "review_plan",
    "run_plan",
    "worked_plans",
]
