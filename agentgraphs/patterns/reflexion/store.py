"""The store that keeps Reflexion's lessons across threads."""

import threading
from collections.abc import Sequence
from functools import partial

from langgraph.config import get_config
from langgraph.runtime import get_runtime
from langgraph.store.base import BaseStore

from agentgraphs.core.prompt.template import fill, placeholders
from agentgraphs.core.runtime.run import Run
from agentgraphs.errors import ConfigError
from agentgraphs.patterns.shared.lessons import latest

_KEY = "lessons"
_writing = threading.Lock()


class LessonStore:
    """The lessons of one namespace, in whose labels `{name}` is that key of `configurable`.

    They are one item, read by its key: a search would also find those of longer namespaces.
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
        return await run.driver.offload(partial(self._read, *self._place()))

    async def add(self, run: Run, lesson: str) -> None:
        store, namespace = self._place()

        def write() -> None:
            with _writing:
                lessons = latest([*self._read(store, namespace), lesson], self._limit)
                store.put(namespace, _KEY, {_KEY: lessons}, index=False)

        await run.driver.offload(write)

    def _read(self, store: BaseStore, namespace: tuple[str, ...]) -> list[str]:
        item = store.get(namespace, _KEY)
        return latest(item.value[_KEY], self._limit) if item else []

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
