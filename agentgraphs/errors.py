"""Every error that agentgraphs raises on purpose."""


class AgentGraphsError(RuntimeError):
    """The base of all our errors. LangGraph's server hides the message of a plain `Exception`."""


class ConfigError(AgentGraphsError):
    """A graph, model or tool is set up in a way that cannot work."""


class InputError(AgentGraphsError):
    """A task, file or decision cannot be used as given."""


class PlanError(AgentGraphsError):
    """A plan cannot be read or run. The message names the step and the cause."""


class ModelError(AgentGraphsError):
    """A model could not be reached, refused the call or gave no usable reply."""


class ReplyError(ModelError):
    """A model works, but not for this prompt: it is too long, or no reply could be read."""


class ToolError(AgentGraphsError):
    """A tool could not do what it was asked. The message is written for the model to act on."""


class ConflictError(AgentGraphsError):
    """Another caller is running the same turn of a thread, so this one made no further change."""


def mark_fatal(error: BaseException) -> None:
    """Have an error of any class end the run, where it would only have failed one step."""
    vars(error)["ends_the_run"] = True


def is_fatal(error: BaseException) -> bool:
    return "ends_the_run" in vars(error)
