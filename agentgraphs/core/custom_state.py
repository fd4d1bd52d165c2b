"""The application's own keys of the state, from `state_schema` and from middleware.

Tools and hooks change them from inside tasks, which cannot write to the graph's state. So each
change is saved with its task, and the node applies them all as it ends.
"""

import copy
import functools
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin, get_type_hints

from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import CONFIG_KEY_READ, CONFIG_KEY_SEND
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.config import get_config
from langgraph.types import Overwrite

from agentgraphs.core.state import Update
from agentgraphs.errors import ConfigError

_AGENT_KEYS = ("messages", "jump_to", "structured_response")


def custom_hints(schemas: Iterable[type]) -> dict[str, Any]:
    """The keys that the schemas add to LangChain's `AgentState`, with their types."""
    hints: dict[str, Any] = {}
    for schema in schemas:
        if not (isinstance(schema, type) and issubclass(schema, dict)):
            raise ConfigError(f"state_schema must be a TypedDict, not {schema!r}.")
        for key, hint in get_type_hints(schema, include_extras=True).items():
            if key not in _AGENT_KEYS:
                is_marked = get_origin(hint) in (Required, NotRequired)
                hints[key] = get_args(hint)[0] if is_marked else hint
    return hints


def shown_in(side: str, hints: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that LangChain's `OmitFromSchema` leaves in the "input" or the "output"."""

    def is_omitted(hint: Any) -> bool:
        marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        return any(getattr(mark, side, None) is True for mark in marks)

    return {key: hint for key, hint in hints.items() if not is_omitted(hint)}


@dataclass
class CustomState:
    """The keys as one node or task sees them: as they were at the start, with the changes since."""

    channels: Mapping[str, Any] = field(default_factory=dict)
    start: Mapping[str, Any] = field(default_factory=dict)
    parent: "CustomState | None" = None
    changes: dict[str, Update] = field(default_factory=dict)
    """By id, so that one which is both made and read back from its task counts once."""

    def branch(self) -> "CustomState":
        return CustomState(self.channels, self.start, self)

    def change(self, update: Mapping[str, Any], author: str) -> None:
        if unknown := [key for key in update if key not in self.channels]:
            raise ConfigError(
                f"{author} ran, and returned a Command or an update for {unknown[0]!r}, which "
                "is not a key of state_schema. Declare it there."
            )
        if update:
            self.changes[uuid.uuid4().hex] = dict(update)

    @property
    def values(self) -> dict[str, Any]:
        values = {key: self.start[key] for key in self.channels if key in self.start}
        writes: dict[str, list[Any]] = {}
        for update in self._all_changes().values():
            for key, value in update.items():
                if isinstance(value, Overwrite):
                    values[key], writes[key] = value.value, []
                else:
                    writes.setdefault(key, []).append(value)
        return values | {key: self._reduce(key, values, new) for key, new in writes.items() if new}

    def as_update(self) -> Update:
        if not self.changes:
            return {}
        values = self.values
        return {
            key: Overwrite(values[key]) if self._has_reducer(key) else values[key]
            for update in list(self.changes.values())
            for key in update
        }

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Let other tasks see the changes made in here, without waiting for this task to end."""
        known = set(self.changes)
        yield
        new, outer = self.changes_since(known), self.parent
        while outer:
            outer.changes |= new
            outer = outer.parent

    def changes_since(self, known: set[str]) -> dict[str, Update]:
        return {key: update for key, update in self.changes.copy().items() if key not in known}

    @contextmanager
    def in_config(self) -> Iterator[None]:
        """Serve these keys to code that reaches the state through LangGraph's config.

        The file tools of deepagents do. LangGraph would show them the state as the node began, so
        one call would overwrite the change that the call before it made.
        """
        config: Any = get_config()
        settings = config["configurable"]

        def read(select: str | list[str], fresh: bool = False) -> Any:
            if not isinstance(select, str):
                others = [key for key in select if key not in self.channels]
                own = {key: value for key, value in self.values.items() if key in select}
                return settings[CONFIG_KEY_READ](others, fresh) | own
            if select in self.channels:
                return self.values.get(select)
            return settings[CONFIG_KEY_READ](select, fresh)

        def send(writes: Sequence[tuple[str, Any]]) -> None:
            for key, value in writes:
                if key in self.channels:
                    self.change({key: value}, "A tool")
            if others := [write for write in writes if write[0] not in self.channels]:
                settings[CONFIG_KEY_SEND](others)

        own = settings | {CONFIG_KEY_READ: read, CONFIG_KEY_SEND: send}
        token = var_child_runnable_config.set(config | {"configurable": own})
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)

    def _all_changes(self) -> dict[str, Update]:
        return (self.parent._all_changes() if self.parent else {}) | self.changes

    def _has_reducer(self, key: str) -> bool:
        return isinstance(self.channels[key], BinaryOperatorAggregate | DeltaChannel)

    def _reduce(self, key: str, values: Mapping[str, Any], writes: list[Any]) -> Any:
        # The value is copied, since a reducer may change its first argument in place.
        channel = self.channels[key]
        if isinstance(channel, DeltaChannel):
            return channel.reducer(copy.copy(values.get(key, channel.typ())), writes)
        if not self._has_reducer(key):
            return writes[-1]
        first, *rest = [values[key], *writes] if key in values else writes
        return functools.reduce(channel.operator, rest, copy.copy(first))
