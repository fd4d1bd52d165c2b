"""What Plan-and-Execute and BabyAGI leave out to cost less, and when they must not."""

import pytest
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_babyagi, create_plan_execute
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Where is order 7?"}
LONG = "Your parcel left the depot on Monday, and it will be with you by Friday."
CHECKED = "I have checked, and this is what I can tell you of your parcel."
TRACK = tool_calls(("track", {"order": "7"}))


def track(order: str):
    """Track an order, e.g. A parcel. It takes a minute.

    Args:
        order: The number on the receipt.
    """
    if order != "7":
        raise KeyError(order)
    return "ZX-7"


def model_with(*turns, plan="1. Track it."):
    checks = dict.fromkeys(["replan", "solver"], lambda _: f"Answer: {CHECKED}")
    return ScriptedModel({"planner": [plan], "agent": turns, **checks}, tool_calling=True)


def prompts(model):
    return [call.prompt for call in model.calls]


@pytest.mark.parametrize("replan", ["always", "on_failure", "never"])
def test_the_executor_of_a_lone_step_answers_the_user(invoke, replan):
    model = model_with(TRACK, LONG)
    output = invoke(create_plan_execute(model, [track], replan=replan), TASK)
    assert (output["answer"], output["stop_reason"]) == (LONG, "done")
    assert prompts(model) == ["planner", "agent", "agent"]
    assert "the user's answer" in model.calls[1].question


@pytest.mark.parametrize(
    "turns",
    [
        [TRACK, f"Answer: FAILED: {LONG}"],
        [TRACK, f"Answer: UNFINISHED: {LONG}"],
        [tool_calls(("track", {"order": "8"})), f"Answer: {LONG}"],
    ],
)
def test_a_lone_step_that_went_badly_is_checked_and_its_report_is_not_streamed(turns):
    graph = create_plan_execute(model_with(*turns), [track], chat=True)
    heard = [message for message, _ in graph.stream(TASK, stream_mode="messages")]
    assert "".join(message.text for message in heard if message.type != "tool") == CHECKED


@pytest.mark.parametrize(
    "options",
    [{"profile": "small"}, {"cite": True}, {"prompts": {"replan": "Answer in verse."}}],
)
def test_the_replanner_answers_where_the_executor_would_do_worse(options):
    model = model_with(TRACK, LONG)
    assert create_plan_execute(model, [track], **options).invoke(TASK)["answer"] == CHECKED
    assert "the user's answer" not in model.calls[1].question


def test_the_first_of_two_steps_does_not_answer():
    model = model_with(LONG, plan="1. Track it.\n2. Work out the date.")
    assert create_plan_execute(model, [track]).invoke(TASK)["answer"] == CHECKED


def test_the_executors_answer_streams_to_a_chat_also_after_a_pause(thread):
    gate = {"approve_tools": ["track"], "checkpointer": InMemorySaver()}
    graph = create_plan_execute(model_with(TRACK, f"Answer: {LONG}"), [track], chat=True, **gate)
    graph.invoke(TASK, thread)
    events = graph.stream(Command(resume={"type": "approve"}), thread, stream_mode="messages")
    chunks = [message for message, _ in events if message.text and message.type != "tool"]
    final = graph.get_state(thread).values["messages"][-1]
    assert "".join(chunk.text for chunk in chunks) == final.text == LONG
    assert len(chunks) > 5 and {chunk.id for chunk in chunks} == {final.id}


def test_a_structured_answer_is_made_from_the_executors_reply():
    script = {"planner": ["1. Go."], "agent": [LONG], "formatter": ['{"day": 5}']}
    schema = {"type": "object", "properties": {"day": {"type": "integer"}}}
    graph = create_plan_execute(ScriptedModel(script), response_format=schema)
    assert graph.invoke(TASK)["output"] == {"day": 5}


@pytest.mark.parametrize("create", [create_plan_execute, create_babyagi])
@pytest.mark.parametrize("profile", ["large", "small"])
def test_a_large_model_is_sent_and_asked_for_no_more_than_it_needs(create, profile):
    model = model_with(LONG)
    create(model, [track], profile=profile, instructions="Be kind.").invoke(TASK)
    planner, executor = model.calls[:2]
    assert "track: Track an order, e.g. A parcel." in planner.text
    assert "receipt" in str(executor.tools) and "Be kind." in executor.messages[0].text
    extras = ["a minute" in planner.text, "Before you call" in executor.text]
    assert [*extras, "Be kind." in executor.question] == [profile == "small"] * 3


def test_a_tool_with_a_json_schema_is_described_to_the_executor_once():
    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    tool = StructuredTool(name="track", description="Follows it.", args_schema=schema, func=track)
    model = model_with(LONG)
    create_plan_execute(model, [tool]).invoke(TASK)
    assert f"{model.calls[1].tools}{model.calls[1].text}".count("Follows it.") == 1
