"""The Thought/Action/Observation protocol, for models that act one step at a time in text."""

# Only an invented observation starts so. A bare "Observation:" may be part of an answer.
STOP = ("\nObservation: <result>",)
_REMINDER_CHARACTERS = 400


def write_observation(seen: str, task: str | None) -> str:
    """The reply to an action. A small model follows what it last read, so give it the `task`.

    A long one is not repeated: after a whole brief, the model starts afresh.
    """
    if task is None:
        return f"Observation: {seen}"
    is_short = len(task) <= _REMINDER_CHARACTERS and "\n" not in task
    reminder = f" The task is: {task}" if is_short else ""
    return f"Observation: {seen}\nWhat does this result say about the task?{reminder}"
