"""The store that keeps Reflexion's lessons across threads."""

from collections.abc import Sequence
from functools import partial
from uuid import uuid4

from langgraph.config import get_config
from langgraph.runtime import get_runtime
from langgraph.store.base import BaseStore, Item

from agentgraphs.core.prompt.template import fill, placeholders
from agentgraphs.core.runtime.run import Run
from agentgraphs.errors import ConfigError
from agentgraphs.patterns.shared.lessons import latest

_MOST_ITEMS = 100_000
"""A store's search needs a limit. Old lessons are deleted, so it is never reached."""


class LessonStore:
    """The lessons of one namespace, in whose labels `{name}` is that key of `configurable`.

    A store has no transactions, so each lesson is a new item that is never rewritten. An item is
    deleted only when enough newer ones exist, so processes need no lock to share a namespace.
    """

    def __init__(self, namespace: Sequence[str], limit: int) -> None:
        is_labels = isinstance(namespace, tuple | list) and all(
            isinstance(label, str) and label and "." not in label for label in namespace
        )
        if not is_labels or not namespace or namespace[0] == "langgraph":
            raise ConfigError(
                'namespace must be a tuple of labels without dots, such as ("lessons", '
                f'"{{user_id}}"), that does not start with "langgraph". It is {namespace!r}.'
            )
        self._labels, self._limit = namespace, limit

    async def read(self, run: Run) -> list[str]:
        items = await run.driver.offload(partial(_items, *self._place()))
        return latest([lesson for item in items for lesson in item.value["lessons"]], self._limit)

    async def add(self, run: Run, lesson: str) -> None:
        await run.driver.offload(partial(self._add, *self._place(), lesson))

    def _add(self, store: BaseStore, namespace: tuple[str, ...], lesson: str) -> None:
        items, key = _items(store, namespace), uuid4().hex
        # Lessons are numbered, because the clocks of two machines may disagree.
        number = 1 + max((item.value.get("number", 0) for item in items), default=0)
        value = {"lessons": [lesson], "number": number, "namespace": ".".join(namespace)}
        store.put(namespace, key, value, index=False)

        held = [(old, item.key) for item in items for old in item.value["lessons"]]
        held.append((lesson, key))
        kept = map(dict(held).get, latest([text for text, _ in held], self._limit))
        for stale in {item.key for item in items}.difference(kept):
            store.delete(namespace, stale)

    def _place(self) -> tuple[BaseStore, tuple[str, ...]]:
        store, configurable = get_runtime().store, get_config().get("configurable", {})
        if store is None:
            raise ConfigError("A namespace for lessons needs a store, such as InMemoryStore().")
        values = {}
        for name in placeholders(" ".join(self._labels)):
            if configurable.get(name) in (None, ""):
                raise ConfigError(f"The namespace needs {name!r} in the run's `configurable`.")
            # A store refuses dots, and an id may be an email address.
            values[name] = str(configurable[name]).replace("%", "%25").replace(".", "%2E")
        return store, tuple(fill(label, values) for label in self._labels)


def _items(store: BaseStore, namespace: tuple[str, ...]) -> list[Item]:
    """A namespace's items of lessons, oldest first."""
    # Without the filter, a search would also find the lessons of longer namespaces.
    found = store.search(namespace, filter={"namespace": ".".join(namespace)}, limit=_MOST_ITEMS)
    items: list[Item] = [*sorted(found, key=lambda item: (item.value["number"], item.key))]
    # Earlier releases kept all of a namespace's lessons in one item.
    return [shared, *items] if (shared := store.get(namespace, "lessons")) else items
