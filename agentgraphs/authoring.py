"""What it takes to write a pattern of your own, with the guarantees of ours."""

from agentgraphs.core.answering import answer
from agentgraphs.core.asking import ask
from agentgraphs.core.blueprint import Blueprint
from agentgraphs.core.calling import call_all
from agentgraphs.core.evidence import Evidence
from agentgraphs.core.prompts import Prompt
from agentgraphs.core.run import Run
from agentgraphs.core.state import State, Step, pending
from agentgraphs.core.tasks import parallel

__all__ = [
    "Blueprint",
    "Evidence",
    "Prompt",
    "Run",
    "State",
    "Step",
    "answer",
    "ask",
    "call_all",
    "parallel",
    "pending",
]
