"""Planning patterns for LLM agents, as compiled LangGraph graphs."""
