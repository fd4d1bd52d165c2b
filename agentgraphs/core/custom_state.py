"""The state keys that the application adds, through `state_schema` or middleware.

Tools and hooks change them from inside tasks, which cannot write to the graph's state. So each
change is saved with its task, and the node applies them all as it ends.
"""

import copy
import functools
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin, get_type_hints

from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import CONFIG_KEY_READ, CONFIG_KEY_SEND
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.config import get_config
from langgraph.types import Overwrite

from agentgraphs.core.scoped import scoped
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
    """The keys of the "input" or "output" schema: those that `OmitFromSchema` does not hide."""

    def is_omitted(hint: Any) -> bool:
        marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        return any(getattr(mark, side, None) is True for mark in marks)

    return {key: hint for key, hint in hints.items() if not is_omitted(hint)}


def write_to_state(writes: Sequence[tuple[str, Any]]) -> None:
    """Add to the running node's update, without returning anything from it."""
    get_config()["configurable"][CONFIG_KEY_SEND](writes)


@dataclass
class CustomState:
    """One node's or task's view of the custom keys: the values at its start, plus later changes."""

    channels: Mapping[str, Any] = field(default_factory=dict)
    start: Mapping[str, Any] = field(default_factory=dict)
    parent: "CustomState | None" = None
    changes: dict[str, Update] = field(default_factory=dict)
    """Updates by id, so that one read back from a saved task is not applied twice."""
    _applied: tuple[int, dict[str, Any]] | None = None
    """How many changes were last applied, and the result. A guard reads it for every call."""

    def branch(self) -> "CustomState":
        """A view for a task, which sees this view's changes but records its own separately."""
        return CustomState(self.channels, self.start, self)

    def change(self, update: Mapping[str, Any], author: str) -> None:
        """Record an update. `author` names the tool or middleware if a key is unknown."""
        if unknown := [key for key in update if key not in self.channels]:
            raise ConfigError(
                f"{author} ran, and returned a Command or an update for {unknown[0]!r}, which "
                "is not a key of state_schema. Declare it there."
            )
        if update:
            self.changes[uuid.uuid4().hex] = dict(update)

    @property
    def values(self) -> dict[str, Any]:
        """The current values, with every change applied through its key's reducer."""
        root, later = self, dict[str, Update]()
        while root.parent:
            root, later = root.parent, root.changes | later
        count, values = root._applied or (0, self.start)
        changes = root.changes.copy()  # Other tasks may add to them, but none is ever removed.
        values = self._after(values, islice(changes.values(), count, None))
        root._applied = len(changes), values
        return self._after(values, (one for key, one in later.items() if key not in changes))

    def as_update(self) -> Update:
        """The changed keys as a node's update.

        The values have been through their reducers already, so `Overwrite` stops a second pass.
        """
        if not self.changes:
            return {}
        values = self.values
        return {
            key: Overwrite(values[key]) if self.has_reducer(key) else values[key]
            for update in list(self.changes.values())
            for key in update
        }

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Share this block's changes with other tasks now, and not only when this task ends."""
        known = set(self.changes)
        yield
        new, outer = self.changes_since(known), self.parent
        while outer:
            outer.changes |= new
            outer = outer.parent

    def changes_since(self, known: set[str]) -> dict[str, Update]:
        """The changes whose ids are not in `known`."""
        return {key: update for key, update in self.changes.copy().items() if key not in known}

    @contextmanager
    def in_config(self) -> Iterator[None]:
        """Route reads and writes of these keys through LangGraph's config to this object.

        The file tools of deepagents use the state that way. LangGraph would show them the state as
        the node began, so one call would overwrite the change that the call before it made.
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
        with scoped(var_child_runnable_config, config | {"configurable": own}):
            yield

    def _after(self, start: Mapping[str, Any], updates: Iterable[Update]) -> dict[str, Any]:
        values = {key: start[key] for key in self.channels if key in start}
        writes: dict[str, list[Any]] = {}
        for update in updates:
            for key, value in update.items():
                if isinstance(value, Overwrite):
                    values[key], writes[key] = value.value, []
                else:
                    writes.setdefault(key, []).append(value)
        return values | {key: self._reduce(key, values, new) for key, new in writes.items() if new}

    def has_reducer(self, key: str) -> bool:
        """Whether an update is combined with this key's value, and does not replace it."""
        return isinstance(self.channels[key], BinaryOperatorAggregate | DeltaChannel)

    def _reduce(self, key: str, values: Mapping[str, Any], writes: list[Any]) -> Any:
        # The value is copied, since a reducer may change its first argument in place.
        channel = self.channels[key]
        if isinstance(channel, DeltaChannel):
            return channel.reducer(copy.copy(values.get(key, channel.typ())), writes)
        if not self.has_reducer(key):
            return writes[-1]
        first, *rest = [values[key], *writes] if key in values else writes
        return functools.reduce(channel.operator, rest, copy.copy(first))
