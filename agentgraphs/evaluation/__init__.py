"""Measuring patterns, or any other runnables, on your own questions and tasks."""

from agentgraphs.evaluation.conversation import simulated_user
from agentgraphs.evaluation.environment import Environment
from agentgraphs.evaluation.questions import Question, read_questions
from agentgraphs.evaluation.report import Report, read_report
from agentgraphs.evaluation.running import evaluate
from agentgraphs.evaluation.scorers import judge

__all__ = [
    "Environment",
    "Question",
    "Report",
    "evaluate",
    "judge",
    "read_questions",
    "read_report",
    "simulated_user",
]
