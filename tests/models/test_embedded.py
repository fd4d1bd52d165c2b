"""The embedded model itself."""

import pytest

from agentgraphs.models import resolve_model

pytestmark = [pytest.mark.model, pytest.mark.timeout(1800)]


@pytest.fixture
def model():
    return resolve_model("local")


def test_it_streams_an_answer_with_usage(model):
    first, *rest = model.stream("What is the capital of France?")
    reply = sum(rest, first)
    assert "Paris" in reply.text
    assert reply.usage_metadata["input_tokens"] > reply.usage_metadata["output_tokens"] > 0


def test_it_stops_at_a_stop_word(model):
    reply = model.invoke("Repeat this list: red, green, blue, black", stop=["blue"]).text.lower()
    assert "green" in reply
    assert "blue" not in reply


def test_it_follows_a_schema(model):
    schema = {
        "title": "Person",
        "type": "object",
        "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
        "required": ["name", "age"],
    }
    extract = model.with_structured_output(schema, method="json_schema", include_raw=True)
    reply = extract.invoke("Ada is 36 years old. Give her name and age as JSON.")
    assert reply["parsed"] == {"name": "Ada", "age": 36}


def test_it_varies_only_when_given_a_temperature(model):
    def stories(model):
        return {model.invoke("Begin a story.", max_tokens=12).text for _ in range(3)}

    model.invoke("Begin a story.", max_tokens=1)  # Reading from the cache rounds differently.
    assert len(stories(model)) == 1
    assert len(stories(model.bind(temperature=1.5))) > 1
