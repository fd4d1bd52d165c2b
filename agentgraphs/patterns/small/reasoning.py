"""For the patterns that reason with no tools: plan_and_solve and self_discover."""

from agentgraphs.core.prompt.template import Small
from agentgraphs.patterns.small import Wording, one_example

_GOATS = "A farm has 12 goats, sells a third and then buys 5. How many goats has it now?"
_ADAPTED = "- Update the amount after each gain or loss.\n- Note the starting amount."

SMALL_PLAN_AND_SOLVE = Wording(
    planner=Small(
        system="Solve the task. End with a line that has 'Answer:' and the answer alone."
    ),
    extractor=Small(
        system="Reply with the answer that the working reaches, and nothing else: "
        "a number, a name, an option or a few words.",
        user="Task: {task}\n\nWorking: {working}\n\nThe answer alone:",
        examples=[
            {
                "task": "How many legs do 3 stools have?",
                "working": "A stool has 3 legs, and 3 * 3 = 9. So the stools have 9 legs in all.",
                "reply": "9",
            },
            {
                "task": "Who is taller, Ada or Ben?",
                "working": "Ada is 170 cm and Ben is 165 cm, so Ada is the taller of the two.",
                "reply": "Ada",
            },
        ],
    ),
    solver=Small(
        system="Reply with the answer alone, and no explanation.",
        user="{task}\n\nThe answer alone:",
        examples=[
            {"task": "Which planet is nearest to the Sun?", "reply": "Mercury"},
            {"task": "Mia buys 4 pens at $3 each. What is her change from $20?", "reply": "8"},
            {"task": "Is ice warmer than steam?", "reply": "no"},
        ],
    ),
)
SMALL_SELF_DISCOVER = Wording(
    adapt=Small(
        examples=one_example(
            task=_GOATS, strategies="- Follow the events.\n- Note what is given.", reply=_ADAPTED
        )
    ),
    implement=Small(
        examples=one_example(
            task=_GOATS,
            strategies=_ADAPTED,
            reply="1. Note the starting amount.\n2. List each gain or loss in order.\n"
            "3. Work out the amount after each.\n4. State the last amount.",
        )
    ),
    follow=Small(
        system="Solve the task by carrying out each of the steps, and write down what each gives. "
        "End with a line that has 'Answer:' and the answer alone."
    ),
)
