"""`ProgramMiddleware`: programs inside LangChain's `create_agent`."""

from agentgraphs.middleware.programs import ProgramMiddleware

__all__ = ["ProgramMiddleware"]
