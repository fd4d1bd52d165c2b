"""For the patterns that judge their own work: reflection, reflexion, tree_of_thoughts and lats."""

from agentgraphs.core.prompt.evidence import DATA_NOTICE
from agentgraphs.core.prompt.template import Small
from agentgraphs.patterns.small import Wording, one_example
from agentgraphs.patterns.small.episodes import worked_episodes

_JUDGE = Small(
    system="Judge whether the answer is right and does all that the task asks. Reply with "
    "'Critique:' and what is wrong or unsupported, in brief, then 'Score:' from 0 to 10, then "
    "'Verdict: pass' or 'Verdict: fail'.",
    examples=[
        {
            "task": "When did the Halden Bridge open?",
            "results": "<result>Halden Bridge: Begun in 1868, it opened in 1871.</result>",
            "answer": "1868",
            "reply": "Critique: 1868 is when it was begun, not opened.\nScore: 1\nVerdict: fail",
        },
        {
            "task": "What is half of 18?",
            "results": "(none)",
            "answer": "9",
            "reply": "Critique: 18 / 2 is 9, as the answer says.\nScore: 10\nVerdict: pass",
        },
    ],
)
_REFLECTOR = Small(
    system="An attempt at the task failed. In two sentences, say why it failed and what to do "
    "differently next time. Do not make another attempt.",
    user="{lessons}Task: {task}\nResults:\n{results}\nAnswer: {answer}\nFeedback: {feedback}\n"
    "In two sentences of advice, what went wrong and what should change?",
    examples=one_example(
        task="When did the Halden Bridge open?",
        results="<result>Halden Bridge: Work on it began in 1868.</result>",
        answer="1868",
        feedback="<result>Wrong year.</result>",
        reply="I gave the year that work began, but the task asks when it opened. "
        "Next time I should look for the opening date before I answer.",
    ),
)
_JUGS = {
    "task": "Get exactly 2 litres into a jug, with jugs of 5 and 3 litres.",
    "thoughts": "Fill the 5-litre jug.",
}

SMALL_REFLECTION = Wording(
    writer=Small(system="Do the task. Reply with the finished work alone."),
    critic=Small(
        system="Check the draft against everything that the task asks. Reply with 'Critique:' and "
        "what must change, in brief, then 'Score:' from 0 to 10, then 'Verdict: pass' if nothing "
        "must change or else 'Verdict: fail'. Do not rewrite the draft.",
        examples=[
            {
                "task": "Invite Ada to lunch. Say where and when.",
                "answer": "Ada, will you join me for lunch on Friday at noon?",
                "reply": "Critique: It says when, but not where. Name the place.\n"
                "Score: 5\nVerdict: fail",
            },
            {
                "task": "Name two rivers in Europe.",
                "answer": "The Danube and the Loire.",
                "reply": "Critique: There are two, and both are in Europe.\n"
                "Score: 10\nVerdict: pass",
            },
        ],
    ),
)
SMALL_REFLEXION = Wording(reflector=_REFLECTOR, judge=_JUDGE)
SMALL_TREE_OF_THOUGHTS = Wording(
    proposer=Small(
        system="List up to {branches} different steps that could come next, one a line. They are "
        "alternatives, not a sequence. If the steps so far settle the task, write 'Answer:' and "
        "the answer instead.",
        examples=[
            _JUGS | {"reply": "- Fill the 3-litre jug from the 5-litre jug.\n- Fill both jugs."}
        ],
    ),
    sampler=Small(
        system="Write the next step towards solving the task, and no more. If the steps so far "
        "settle it, write 'Answer:' and the answer instead.",
        examples=[_JUGS | {"reply": "Fill the 3-litre jug from the 5-litre jug."}],
    ),
    finisher=Small(
        system="Finish the task from the steps so far. Reply with 'Answer:' and the answer itself."
    ),
    rater=Small(
        examples=[
            _JUGS | {"reply": "Pouring 3 litres of it into the other jug leaves 2.\nsure"},
            _JUGS
            | {"thoughts": "Break both jugs.", "reply": "Nothing can hold water now.\nimpossible"},
        ]
    ),
    judge=_JUDGE,
)
SMALL_LATS = Wording(
    sampler=Small(
        system="Take the next step on the task: say in a sentence what you know and need, and call "
        "one tool. If you know the answer, reply with it alone."
    ),
    text_sampler=Small(
        system="Take the next step on the task, and then stop. Write two lines:\n"
        "Thought: what you know and need\nAction: tool[input]\n"
        f'For several arguments, write tool[a=1, b="x"]. {DATA_NOTICE} The tools:\n'
        "{tools}\nfinish[answer]: Gives your answer.",
        examples=worked_episodes,
    ),
    rater=Small(
        examples=[
            {
                "task": "Which is older, the Halden Bridge or the Marlow Tower?",
                "results": "<result>Halden Bridge: Opened in 1871.</result>",
                "reply": "One of the two dates has been found.\nScore: 5",
            },
            {
                "task": "Who wrote Salt Harbour?",
                "results": "<result>Salt: A mineral.</result>",
                "reply": "The result is about something else.\nScore: 1",
            },
        ]
    ),
    judge=_JUDGE,
    reflector=_REFLECTOR,
)
