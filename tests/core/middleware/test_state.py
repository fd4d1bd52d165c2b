"""A call sees the changes that earlier calls made to the state, however its tool reaches it."""

from typing import Annotated

import pytest
from langchain.agents import AgentState
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph._internal._constants import CONFIG_KEY_READ, CONFIG_KEY_SEND
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.types import Command

from agentgraphs import create_program, create_rewoo
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
GIVEN = {"task": "Edit.", "files": {"a": "one two", "b": "kept"}}
EDITED = {"a": "ONE TWO", "b": "kept"}
SOURCE = "shout(word='one')\nshout(word='two')\nanswer('Done.')"
CALLS = tool_calls(("shout", {"word": "one"}), ("shout", {"word": "two"}))
FIRST_REPLIES = {
    "program": {"planner": tool_calls(("run_python", {"code": SOURCE}))},
    "rewoo": {"planner": "#E1 = shout[one]\n#E2 = shout[two]"},
    "react": {"agent": CALLS},
    "plan_execute": {"planner": "1. Edit.", "agent": CALLS},
}


def merge(files, writes):
    return {name: text for batch in (files, *writes) for name, text in batch.items()}


class Files(AgentState):
    files: Annotated[dict[str, str], DeltaChannel(merge)]


@tool("shout")
def through_config(word: str):
    """Capitalise a word. It reaches the state as the file tools of deepagents do."""
    settings = get_config()["configurable"]
    text = settings[CONFIG_KEY_READ]("files", True)["a"]
    settings[CONFIG_KEY_SEND]([("files", {"a": text.replace(word, word.upper())})])
    return "Edited."


@tool("shout")
def through_command(word: str, runtime: ToolRuntime):
    """Capitalise a word."""
    text = runtime.state["files"]["a"].replace(word, word.upper())
    said = ToolMessage("Edited.", tool_call_id=runtime.tool_call_id)
    return Command(update={"files": {"a": text}, "messages": [said]})


@pytest.mark.parametrize("name", FIRST_REPLIES)
@pytest.mark.parametrize("shout", [through_config, through_command])
@pytest.mark.parametrize("gated", [[], ["shout"]])
def test_the_second_edit_builds_on_the_first(name, shout, gated):
    replies = dict(FIRST_REPLIES[name])
    model = ScriptedModel(lambda call: replies.pop(call.prompt, "Answer: Done."), tool_calling=True)
    options = {"approve_tools": gated, "checkpointer": InMemorySaver(), "chat": True}
    graph = factory(name)(model, [shout], state_schema=Files, **options)
    output = graph.invoke(GIVEN, THREAD)
    while "__interrupt__" in output:
        output = graph.invoke(Command(resume={"type": "approve"}), THREAD)
    assert output["files"] == graph.get_state(THREAD).values["files"] == EDITED


@pytest.mark.parametrize("create", [create_program, create_rewoo])
def test_a_write_that_is_replayed_from_the_record_brings_its_change(create):
    plan = FIRST_REPLIES["program" if create is create_program else "rewoo"]["planner"]
    model = ScriptedModel(lambda call: plan if call.prompt == "planner" else "Answer: Done.")
    graph = create(model, [through_config], state_schema=Files, checkpointer=InMemorySaver())
    first = graph.invoke(GIVEN, THREAD)
    before = next(one for one in graph.get_state_history(THREAD) if one.next == ("tool",))
    again = graph.invoke(None, graph.update_state(before.config, {}))
    assert (again["changes"], again["files"]) == (first["changes"], EDITED)
