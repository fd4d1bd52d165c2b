"""`run_python`, the one native tool of a model that acts by writing programs."""

from typing import Any

from langchain_core.messages import AIMessage

from agentgraphs.core.prompt.replies import record

NAME = "run_python"
DECLARATION: dict[str, Any] = {
    "type": "function",
    "function": {
        "name": NAME,
        "description": "Run a Python program.",
        "parameters": record(code={"type": "string"}),
    },
}


def fenced(code: str) -> str:
    """A program as a block of Markdown."""
    return f"```python\n{code}\n```"


def with_code_as_text(message: AIMessage) -> AIMessage:
    """The message with a block of code in place of each call of `run_python`."""
    blocks = [fenced(str(c["args"].get("code"))) for c in message.tool_calls if c["name"] == NAME]
    text = "\n".join([message.text, *blocks]).strip()
    return AIMessage(text, id=message.id) if blocks else message
