"""Images and files reach a model that takes them. Otherwise the run says that they did not."""

import pytest
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import HumanMessage

from agentgraphs import create_plan_execute, create_program, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.contract.cases import task_for

pytestmark = pytest.mark.sample(1)

DATA = "QUJD" * 100
IMAGE = {"type": "image", "base64": DATA, "mime_type": "image/png"}
PDF = {"type": "file", "base64": DATA, "mime_type": "application/pdf"}
SEES = {"image_inputs": True}


def asking(*blocks):
    return {"messages": [HumanMessage([{"type": "text", "text": task_for("alpha")}, *blocks])]}


def media(call):
    blocks = [block for message in call.messages for block in message.content_blocks]
    return [block for block in blocks if block["type"] in ("image", "file")]


def photo(name: str):
    """Take a photo."""
    return [f"A photo of {name}.", IMAGE]


@pytest.mark.parametrize("is_chat", [False, True])
def test_a_users_image_reaches_the_model(pattern, is_chat):
    pattern.model.profile |= SEES
    output = pattern.build(chat=is_chat).invoke(asking(IMAGE))
    assert media(pattern.model.calls[0]) == [IMAGE]
    for call in pattern.model.calls:
        assert DATA not in call.text
        assert call.prompt != "text_agent" or media(call) == [IMAGE]
    assert "left_out" not in output["messages"][-1].response_metadata


def test_an_image_that_the_model_cannot_take_is_left_out_aloud(pattern, caplog):
    if pattern.name == "hugginggpt":
        pytest.skip("Its experts read the image.")
    final = pattern.build(chat=True).invoke(asking(IMAGE))["messages"][-1]
    assert "left out" in pattern.model.calls[0].question
    assert not any(media(call) or DATA in call.text for call in pattern.model.calls)
    note = final.response_metadata["left_out"][0]
    assert "image/png" in note
    assert note in final.text
    assert note in caplog.text


@pytest.mark.parametrize(
    "block",
    [
        IMAGE,
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
        {"type": "image", "source_type": "base64", "mime_type": "image/png", "data": DATA},
        {"type": "image", "mimeType": "image/png", "data": DATA, "metadata": {"name": "a.png"}},
    ],
)
def test_an_image_alone_is_a_task_in_any_spelling(block):
    model = ScriptedModel(["A cat."], profile=SEES)
    assert create_react(model).invoke({"messages": [HumanMessage([block])]})["answer"] == "A cat."
    assert media(model.calls[0]) == [IMAGE]


@pytest.mark.parametrize(("profile", "sent"), [(SEES, []), ({"pdf_inputs": True}, [DATA])])
def test_a_file_needs_a_model_that_takes_files(profile, sent):
    model = ScriptedModel(["Read."], profile=profile)
    final = create_react(model).invoke(asking(PDF))["messages"][-1]
    assert [block["base64"] for block in media(model.calls[0])] == sent
    assert ("left_out" in final.response_metadata) == (not sent)


@pytest.mark.parametrize("is_chat", [False, True])
def test_an_image_of_an_earlier_turn_is_still_seen(is_chat):
    model = ScriptedModel(["Red."], profile=SEES)
    talk = [*asking(IMAGE)["messages"], ("ai", "A ball."), ("user", "What colour is it?")]
    create_react(model, chat=is_chat).invoke({"messages": talk})
    assert media(model.calls[0]) == [IMAGE]


@pytest.mark.parametrize("sees", [False, True])
@pytest.mark.parametrize(
    ("create", "script", "reader"),
    [
        (create_rewoo, ["#E1 = photo[cat]", "Done."], 1),
        (create_rewoo, ["#E1 = photo[cat]\n#E2 = llm[What is in #E1?]", "A cat.", "Done."], 1),
        (create_react, ["Action: photo[cat]", "Answer: Done."], 1),
        (create_react, [tool_calls(("photo", {"name": "cat"})), "Done."], 1),
        (create_program, ["```python\nprint(photo('cat'))\n```", "Done."], 1),
        (create_program, ["```python\nanswer(llm(f'What is {photo(\"cat\")}?'))\n```", "Cat."], 1),
        (create_plan_execute, ["1. Look.", "Action: photo[cat]", "Answer: Cat.", "Answer: Ok"], 2),
    ],
)
def test_a_tools_image_reaches_the_model_that_reads_its_result(create, script, reader, sees):
    is_native = not isinstance(script[0], str)
    model = ScriptedModel(script, profile={"image_inputs": sees}, tool_calling=is_native)
    final = create(model, [photo]).invoke({"task": "Look at the cat."})["messages"][-1]
    assert media(model.calls[reader]) == ([IMAGE] if sees else [])
    assert not any("QUJDQUJD" in call.text for call in model.calls)
    assert ("left_out" in final.response_metadata) == (not sees)


def test_redaction_keeps_an_image_an_image():
    model = ScriptedModel(["A cat."], profile=SEES)
    graph = create_react(model, middleware=[PIIMiddleware("email")])
    graph.invoke(asking({"type": "text", "text": " I am kim@example.com."}, IMAGE))
    [call] = model.calls
    assert media(call) == [IMAGE]
    assert "kim@" not in call.text
    assert DATA not in call.text


def test_a_link_to_a_file_keeps_its_address_for_a_model_that_cannot_open_it():
    def report():
        """Find the report."""
        return [{"type": "file", "url": "file:///reports/may.pdf"}]

    model = ScriptedModel(["#E1 = report[]", "Done."])
    create_rewoo(model, [report]).invoke({"task": "Where is the report?"})
    assert "file:///reports/may.pdf" in model.calls[1].text


@pytest.mark.parametrize(
    ("create", "first"),
    [(create_rewoo, "#E1 = photo[cat]"), (create_program, "```python\nprint(photo('cat'))\n```")],
)
def test_a_tools_image_in_anthropics_spelling_is_no_text(create, first):
    data = "iVBORw0K" * 40

    def photo(name: str):
        """Take a photo."""
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": data},
        }

    model = ScriptedModel([first, "Done."], profile=SEES)
    create(model, [photo]).invoke({"task": "Look."})
    assert [block["base64"] for block in media(model.calls[1])] == [data]
    assert data not in "".join(message.text for message in model.calls[1].messages)
