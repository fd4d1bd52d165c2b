"""The move of learning from a failure, and the store that keeps lessons across threads."""

import threading
from collections.abc import Sequence
from functools import partial

from langgraph.config import get_config
from langgraph.runtime import get_runtime
from langgraph.store.base import BaseStore

from agentgraphs.core.asking import ask
from agentgraphs.core.evidence import Evidence
from agentgraphs.core.prompts import Prompt, fill, placeholders
from agentgraphs.core.replies import read_whole
from agentgraphs.core.run import Run
from agentgraphs.core.text import shorten
from agentgraphs.errors import ConfigError, ReplyError

MAX_LESSON_CHARACTERS = 1_000
_KEY = "lessons"
_writing = threading.Lock()


def read_lesson(text: str) -> str:
    """The advice alone: a small model goes on to write the next attempt, in a code fence."""
    advice = " ".join(text.partition("\n```")[0].removeprefix("Lesson:").split())
    if advice.endswith(":") and ". " in advice:  # As in "Here is the mended code:".
        advice = advice[: advice.rindex(". ") + 1]
    return shorten(read_whole(advice), MAX_LESSON_CHARACTERS)


REFLECTOR = Prompt(
    "reflector",
    system="An attempt at the task failed. In two sentences, say why it failed and what to do "
    "differently next time. Do not make another attempt.",
    user="{lessons}Task: {task}\nResults:\n{results}\nAnswer: {answer}\nFeedback: {feedback}\n"
    "In two sentences of advice, what went wrong and what should change?",
    output=read_lesson,
    partial=True,
    examples=[
        {
            "task": "When did the Halden Bridge open?",
            "results": "<result>Halden Bridge: Work on it began in 1868.</result>",
            "answer": "1868",
            "feedback": "<result>Wrong year.</result>",
            "reply": "I gave the year that work began, but the task asks when it opened. "
            "Next time I should look for the opening date before I answer.",
        }
    ],
)


async def learn(
    run: Run, answer: str, feedback: str, results: Evidence, earlier: Sequence[str]
) -> str:
    """What to do differently. If the model cannot say, the feedback is the lesson."""
    try:
        return await ask(
            run,
            REFLECTOR,
            lessons=show_lessons(earlier),
            results=results,
            answer=answer or "(none)",
            feedback=Evidence([("", feedback or "It did not pass.")]),
        )
    except ReplyError:
        return shorten(f"An attempt failed. {feedback}".strip(), MAX_LESSON_CHARACTERS)


def latest(lessons: Sequence[str], limit: int) -> list[str]:
    """The newest few, oldest first. A lesson that is learnt twice takes one place."""
    return list(dict.fromkeys(reversed(lessons)))[:limit][::-1]


def show_lessons(lessons: Sequence[str]) -> str:
    lines = "".join(f"- {lesson}\n" for lesson in lessons)
    return f"Lessons from attempts that failed:\n{lines}\n" if lessons else ""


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
