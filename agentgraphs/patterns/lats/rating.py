"""Rating a branch that has no answer yet, by what its calls have found."""

from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import describe
from agentgraphs.errors import ReplyError
from agentgraphs.patterns.shared.judge import Score, read_score
from agentgraphs.patterns.shared.lessons import show_lessons

RATER = Prompt(
    "rater",
    system="Rate how near these calls have come to answering the task. Reply with one sentence, "
    "then 'Score:' from 0 (of no use) to 10 (all that is needed has been found).",
    user="{lessons}Task: {task}\nCalls:\n{results}\nHow near is that?",
    output=read_score,
)


async def rate(run: Run, results: Evidence, lessons: list[str]) -> Score:
    try:
        return await ask(run, RATER, results=results, lessons=show_lessons(lessons))
    except ReplyError as error:
        return Score(0, False, describe(error))
