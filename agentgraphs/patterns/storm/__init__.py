"""STORM: a cited article, researched through interviews (Shao et al., 2024)."""

from agentgraphs.patterns.storm.graph import create_storm

__all__ = ["create_storm"]
