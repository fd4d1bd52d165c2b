"""Plan-and-Execute: steps in prose, each of which an agent carries out."""

from agentgraphs.patterns.plan_execute.executor import default_executor
from agentgraphs.patterns.plan_execute.graph import create_plan_execute

__all__ = ["create_plan_execute", "default_executor"]
