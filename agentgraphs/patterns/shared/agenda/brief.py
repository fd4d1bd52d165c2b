"""The brief that an executor gets as its task, and the words with which its reply may start."""

import re

from agentgraphs.core.prompt.template import Prompt

EXECUTOR = Prompt(
    "executor",
    system="Do one step of a job, and no other. If you cannot do the step, start your reply with "
    "'FAILED:' and say why. {report}",
    user="The job: {task}\nDone so far:\n{results}\nDo only this step: {step}",
)

# Either of these fills `{report}`.
TO_LATER_STEPS = (
    "Later steps see only your reply, so report briefly what you did and found, with every id, "
    "figure and text that they may need."
)
TO_USER = (
    "No other step is planned, so your reply is the user's answer to the job. But if the job "
    "needs a further step, start your reply with 'UNFINISHED:' and report what you did and found."
)

GAVE_UP = re.compile(r"\W*failed\b(?:\W*?:[\s*]*|\W*$)", re.IGNORECASE)
UNFINISHED = re.compile(r"\W*unfinished\W*?:", re.IGNORECASE)
