import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, after_agent
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel, Field

from agentgraphs import ConfigError, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel

TASK = {"task": "Who is it?"}


class Contact(BaseModel):
    email: str = Field(pattern="@")


class Note(BaseModel):
    text: str


def model():
    return ScriptedModel(lambda _: '{"email": "kim@example.com"}')


@pytest.mark.parametrize("prompt", ["Speak French.", SystemMessage("Speak French.")])
def test_a_system_prompt_is_in_every_prompt(prompt):
    scripted = model()
    create_react(scripted, system_prompt=prompt, response_format=Contact).invoke(TASK)
    assert ["Speak French." in call.messages[0].text for call in scripted.calls] == [True, True]


@pytest.mark.parametrize(
    "options",
    [
        {"response_format": ToolStrategy(Contact)},
        {"response_format": ProviderStrategy(Contact)},
        {"response_format": AutoStrategy(Contact)},
        {"response_format": Contact, "middleware": []},
        {"response_format": Contact, "system_prompt": "Be brief."},
    ],
)
def test_the_structured_response_is_an_instance_and_is_stored(options, thread):
    graph = create_react(model(), checkpointer=InMemorySaver(), **options)
    output = graph.invoke(TASK, thread)
    assert output["output"] == {"email": "kim@example.com"}
    stored = graph.get_state(thread).values["structured_response"]
    assert output["structured_response"] == stored == Contact(email="kim@example.com")


def test_a_json_schema_gives_a_dict():
    graph = create_react(model(), response_format=ToolStrategy(Contact.model_json_schema()))
    assert graph.invoke(TASK)["structured_response"] == {"email": "kim@example.com"}


def test_there_is_a_structured_response_exactly_when_there_is_a_response_format():
    output = create_react(model(), response_format=Contact).invoke(TASK)
    assert output["structured_response"] == Contact(email="kim@example.com")
    assert "structured_response" not in create_react(model()).invoke(TASK)


def test_a_paused_turn_does_not_give_the_last_turns_response(thread):
    graph = create_react(
        model(), response_format=ToolStrategy(Contact), checkpointer=InMemorySaver()
    )
    assert graph.invoke(TASK, thread)["structured_response"]
    assert graph.invoke(TASK, thread, interrupt_before=["agent"])["structured_response"] is None


def test_a_structured_response_never_holds_what_a_guardrail_removed():
    guard = PIIMiddleware("email", apply_to_output=True)
    scripted = ScriptedModel(lambda _: '{"text": "kim@example.com"}')
    graph = create_react(scripted, response_format=Note, middleware=[guard])
    assert graph.invoke(TASK)["structured_response"] == Note(text="[REDACTED_EMAIL]")


def test_an_output_that_a_hook_left_unfit_is_no_structured_response(caplog):
    spoil = after_agent(lambda state, runtime: {"structured_response": {"email": "hidden"}})
    output = create_react(model(), response_format=Contact, middleware=[spoil]).invoke(TASK)
    assert (output["output"], output["structured_response"]) == ({"email": "hidden"}, None)
    assert "structured_response is None: ('email',)" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interrupt_before": ["tools"]}, "approve_tools"),
        ({"interrupt_after": ["model"]}, "approve_tools"),
        ({"debug": True}, "watch"),
        ({"cache": object()}, "wrap_tool_call"),
        ({"transformers": [object]}, "stream_events"),
        ({"system_prompt": "A", "instructions": "B"}, "only one"),
        ({"system_prompt": SystemMessage([{"type": "text", "text": "A"}])}, "plain text"),
        ({"response_format": ToolStrategy(Contact | Note)}, "Pydantic model"),
    ],
)
def test_what_does_not_carry_over_is_refused_with_advice(options, message):
    with pytest.raises(ConfigError, match=message):
        create_rewoo(model(), **options)


def test_create_agents_defaults_are_taken():
    defaults = {"system_prompt": None, "interrupt_before": None, "debug": False, "cache": None}
    assert "kim@" in create_react(model(), None, **defaults).invoke(TASK)["answer"]


def test_calls_that_start_together_pause_one_at_a_time_for_a_caller_that_gives_no_id(thread):
    def send(to: str):
        """Send a letter."""
        return f"Sent to {to}."

    scripted = ScriptedModel(["#E1 = send[Ann]\n#E2 = send[Bo]", "Answer: Done."])
    review = HumanInTheLoopMiddleware({"send": {"allowed_decisions": ["approve", "reject"]}})
    graph = create_rewoo(scripted, [send], middleware=[review], checkpointer=InMemorySaver())
    output = graph.invoke(TASK, thread)
    while pauses := output.get("__interrupt__"):
        [pause] = pauses
        assert pause.value["review_configs"][0]["allowed_decisions"] == ["approve", "reject"]
        is_ann = pause.value["action_requests"][0]["args"] == {"to": "Ann"}
        decision = {"type": "approve" if is_ann else "reject"}
        output = graph.invoke(Command(resume={"decisions": [decision]}), thread)
    assert [output["results"][step]["status"] for step in ("E1", "E2")] == ["ok", "rejected"]
