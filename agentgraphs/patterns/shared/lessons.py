"""Turning a failed attempt into a written lesson for the next."""

from collections.abc import Sequence

from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.markers import without_markers
from agentgraphs.core.prompt.replies import read_whole, whole_lines
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import shorten
from agentgraphs.errors import ReplyError

MAX_LESSON_CHARACTERS = 1_000


def read_lesson(text: str) -> str:
    """The advice alone: a small model goes on to write the next attempt, in a code fence."""
    advice = " ".join(without_markers(text.partition("\n```")[0], "lesson").split())
    if advice.endswith(":") and ". " in advice:  # As in "Here is the fixed code:".
        advice = advice[: advice.rindex(". ") + 1]
    return shorten(read_whole(advice), MAX_LESSON_CHARACTERS)


REFLECTOR = Prompt(
    "reflector",
    system="An attempt at the task failed. The next starts afresh and sees only your advice. "
    "Say why this one failed, what to do differently, and which changes were made and must not "
    "be made again. Keep to a few sentences, and do not make another attempt.",
    user="{lessons}Task: {task}\nResults:\n{results}\nAnswer: {answer}\nFeedback: {feedback}",
    output=read_lesson,
    salvage=whole_lines,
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
