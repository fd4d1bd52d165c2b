"""Streaming the answer to a chat client, while hiding other model calls and nested graphs."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage, RemoveMessage
from langchain_core.runnables.config import (
    RunnableConfig,
    set_config_context,
    var_child_runnable_config,
)
from langgraph._internal._constants import CONFIG_KEY_STREAM
from langgraph.config import get_config
from langgraph.graph.message import push_message
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel.protocol import StreamProtocol

from agentgraphs.core.prompt.thinking import without_thinking
from agentgraphs.core.scoped import scoped
from agentgraphs.core.state import Said


class AnswerStream:
    """Streams the answer from one node. `said` is what earlier nodes have already sent."""

    def __init__(self, said: Said | None) -> None:
        self.said = said or Said(id=str(uuid.uuid4()), text="")
        self._config: Any = get_config()
        self._role = "solver"
        handlers = getattr(self._config.get("callbacks"), "handlers", ())
        self._handlers = [one for one in handlers if isinstance(one, StreamMessagesHandler)]
        # Stream chunks only to the base class. Its subclass, for `stream_events(version="v3")`, is
        # sent only whole messages.
        self.is_heard = any(type(one) is StreamMessagesHandler for one in self._handlers)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hide this block's messages and nested states from the client.

        A tag would not hide nested nodes' messages. A client takes every state that it is streamed
        for the chat's own, so it would show an executor's prompt in place of the conversation.
        """
        config: Any = get_config()
        if stream := config["configurable"].get(CONFIG_KEY_STREAM):
            own = StreamProtocol(stream, stream.modes - {"values"})
            config = config | {"configurable": config["configurable"] | {CONFIG_KEY_STREAM: own}}
        if self._handlers:
            config = config | {"callbacks": config["callbacks"].copy()}
        for handler in self._handlers:
            config["callbacks"].remove_handler(handler)
        with scoped(var_child_runnable_config, config):
            yield

    def listen(self, role: str, so_far: Callable[[str], str]) -> Callable[[str], None]:
        """Return a callback that takes a reply's chunks and streams the answer in them.

        `so_far` gives the part of the unfinished reply that is safe to stream.
        """
        self._role, reply, read = role, "", 0

        def take(text: str) -> None:
            nonlocal reply, read
            reply += text
            # Parse a long reply less often, since parsing it on every chunk takes quadratic time.
            if len(reply) - read > read // 500:
                read = len(reply)
                answer = so_far(without_thinking(reply))
                if not self.said["text"].startswith(answer):
                    self.say(answer)

        return take

    def say(self, text: str, *, last: bool = False) -> None:
        """Send the part of `text` that the client lacks. If its message differs, replace that."""
        if not text.startswith(self.said["text"]):
            self._push(RemoveMessage(id=self.said["id"]))
            self.said = Said(id=str(uuid.uuid4()), text="")
        if new := text.removeprefix(self.said["text"]):
            position: Any = "last" if last else None
            self._push(AIMessageChunk(content=new, id=self.said["id"], chunk_position=position))
            self.said = Said(id=self.said["id"], text=text)

    def _push(self, message: BaseMessage) -> None:
        if self.is_heard:
            metadata = self._config["metadata"] | {"agentgraphs_role": self._role}
            config: RunnableConfig = self._config | {"metadata": metadata}
            with set_config_context(config) as context:
                context.run(push_message, message, state_key=None)
