"""Splitting a prompt for middleware, and rejoining it with our format instructions intact."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from agentgraphs.core.model.messages import is_example
from agentgraphs.core.prompt.signatures import shortlist_in, without_tools
from agentgraphs.core.prompt.template import Prompt, placeholders
from agentgraphs.core.runtime.run import Run


@dataclass(frozen=True)
class Parts:
    """A prompt's messages, split into the parts that middleware may and may not change."""

    system: SystemMessage
    examples: list[BaseMessage]
    """The few-shot examples, which are hidden from middleware as they are not conversation."""
    messages: list[BaseMessage]
    has_tools: bool
    """Whether the prompt offers the tools in text."""
    listed: Collection[str]
    """The names of the tools that the prompt may list."""
    shortlists: dict[str | None, str]
    """By message id, the signatures that a user's message started with. They are kept from
    middleware, which would take them for the user's words."""

    @classmethod
    def of(cls, run: Run, prompt: Prompt[Any], messages: Sequence[BaseMessage]) -> "Parts":
        """Split the messages that `write_messages` built."""
        prompt = run.setup.prompts[prompt.name]
        system, *rest = messages
        assert isinstance(system, SystemMessage)
        has_tools = "tools" in placeholders(prompt.system) | placeholders(prompt.user)
        examples = [message for message in rest if is_example(message)]
        talk, shortlists = rest[len(examples) :], dict[str | None, str]()
        for place, message in enumerate(talk):
            if message.type == "human" and (shortlist := shortlist_in(message.text)):
                id_ = message.id or str(uuid.uuid4())
                shortlists[id_] = shortlist
                talk[place] = _with_start(message, "", len(shortlist))
                talk[place].id = id_
        return cls(system, examples, talk, has_tools, run.tools, shortlists)

    def joined(
        self, system: SystemMessage | None, messages: Sequence[BaseMessage], tools: Collection[str]
    ) -> list[BaseMessage]:
        """Rejoin the prompt. Middleware's system text is added to ours, and never replaces it.

        Our text then lists only the `tools` that middleware kept.
        """
        ours, hidden = str(self.system.text), {*self.listed} - {*tools}
        narrowed = without_tools(ours, hidden, self.listed) if self.has_tools else ours
        starts = {id_: without_tools(s, hidden, self.listed) for id_, s in self.shortlists.items()}
        messages = [_with_start(m, starts[m.id]) if m.id in starts else m for m in messages]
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


def _with_start(message: BaseMessage, start: str, replaced: int = 0) -> BaseMessage:
    """A copy of a message, with `start` in place of its first `replaced` characters."""
    content: Any = message.content
    if isinstance(content, str):
        return message.model_copy(update={"content": start + content[replaced:]})
    first, *rest = content
    if isinstance(first, dict) and "text" in first:
        blocks = [first | {"text": start + first["text"][replaced:]}, *rest]
    else:
        blocks = [{"type": "text", "text": start}, *content]
    return message.model_copy(update={"content": blocks})
