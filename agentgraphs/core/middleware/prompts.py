"""Splitting a prompt for middleware, and rejoining it with our format instructions intact."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from agentgraphs.core.model.messages import is_example
from agentgraphs.core.prompt.template import Prompt, placeholders
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import python_names

# A tool's entry in a prompt is its signature, and any indented lines below that.
_ENTRY = r"^(?:{names})[\[(].*(?:\n[ \t].*)*\n?"


@dataclass(frozen=True)
class Parts:
    """A prompt's messages, split into the parts that middleware may and may not change."""

    system: SystemMessage
    examples: list[BaseMessage]
    """The few-shot examples, which are hidden from middleware as they are not conversation."""
    messages: list[BaseMessage]
    has_tools: bool
    """Whether the prompt offers the tools in text."""
    listed: dict[str, str]
    """The tools that the system text lists, each with its entry."""

    @classmethod
    def of(cls, run: Run, prompt: Prompt[Any], messages: Sequence[BaseMessage]) -> "Parts":
        """Split the messages that `write_messages` built."""
        prompt = run.setup.prompts[prompt.name]
        system, *rest = messages
        assert isinstance(system, SystemMessage)
        has_tools = "tools" in placeholders(prompt.system) | placeholders(prompt.user)
        examples = [message for message in rest if is_example(message)]
        listed = _entries(system.text, run.tools) if has_tools else {}
        return cls(system, examples, rest[len(examples) :], has_tools, listed)

    def joined(
        self, system: SystemMessage | None, messages: Sequence[BaseMessage], tools: Collection[str]
    ) -> list[BaseMessage]:
        """Rejoin the prompt. Middleware's system text is added to ours, and never replaces it.

        Our text then lists only the `tools` that middleware kept.
        """
        ours = narrowed = str(self.system.text)
        for name, entry in self.listed.items():
            if name not in tools:
                narrowed = re.sub(f"(?m)^{re.escape(entry)}", "", narrowed, count=1)
        content: Any = system.content if system else ""
        if isinstance(content, str):
            content = content if ours in content else f"{ours}\n\n{content}".rstrip()
            content = content.replace(ours, narrowed)
        else:
            blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
            if not any(ours in block.get("text", "") for block in blocks):
                blocks.insert(0, {"type": "text", "text": f"{ours}\n\n"})
            content = [
                block | {"text": block["text"].replace(ours, narrowed)}
                if "text" in block
                else block
                for block in blocks
            ]
        return [SystemMessage(content, id=self.system.id), *self.examples, *messages]


def _entries(text: str, names: Collection[str]) -> dict[str, str]:
    entries = {}
    for in_python, name in python_names(names).items():
        spellings = f"{re.escape(name)}|{re.escape(in_python)}_*"
        if entry := re.search(_ENTRY.format(names=spellings), text, re.MULTILINE):
            entries[name] = entry[0]
    return entries
