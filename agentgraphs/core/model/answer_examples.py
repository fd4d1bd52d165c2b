"""Worked answers for a solver's prompt.

A small model tends to answer with the first fact that it meets. So each thought states the facts
in turn, and ends by putting the answer into the words of the task.
"""

from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.prompt.template import Example


def worked_answer(results: dict[str, str], task: str, reply: str) -> Example:
    """A few-shot example for a solver, with its results laid out as in a real prompt."""
    shown = Evidence(list(results.items())).render(room=1000)
    return {"results": shown, "task": task, "reply": reply}


SOLVED = [
    worked_answer(
        {
            "#E1 = search[Halden Bridge]": "Halden Bridge: A stone bridge, opened in 1871.",
            "#E2 = search[Marlow Tower]": "Marlow Tower: A clock tower, built in 1902.",
        },
        "Which is older, the Marlow Tower or the Halden Bridge?",
        "Thought: The Marlow Tower was built in 1902. The Halden Bridge opened in 1871. "
        "So the older one is the Halden Bridge.\nAnswer: the Halden Bridge",
    ),
    worked_answer(
        {
            "#E1 = search[Salt Harbour author]": "Salt Harbour: A 1988 novel by Ines Varga.\n"
            "Paul Varga: A chemist from Graz.\nInes Varga: A novelist, born in Tolna."
        },
        "In which town was the author of Salt Harbour born?",
        "Thought: Salt Harbour is a novel by Ines Varga. Ines Varga was born in Tolna. "
        "So the town in which the author of Salt Harbour was born is Tolna.\nAnswer: Tolna",
    ),
]
