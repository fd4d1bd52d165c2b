import re
import threading
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from agentgraphs import Budget, create_react
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(1)

TASK = {"task": "How warm is Oslo?"}


def weather(city: str):
    """The temperature."""
    return f"{city}: 4 degrees"


def react(*replies, tools=(weather,), native=False, **options):
    model = ScriptedModel(replies, tool_calling=native)
    return create_react(model, tools, **options), model


def statuses(output):
    return [result["status"] for result in output["results"].values()]


def test_an_invented_observation_never_enters_the_history(invoke):
    invented = "Thought: Look.\nAction: weather[Oslo]\nObservation: 30 degrees\nAction: finish[30]"
    graph, model = react(invented, "Action: finish[4]", profile="small")
    output = invoke(graph, TASK)
    assert "30" not in model.calls[1].text
    seen, reminder = model.calls[1].question.split("\n")
    assert seen == "Observation: <result>Oslo: 4 degrees</result>"
    assert reminder.endswith(TASK["task"])
    assert output["answer"] == "4"
    assert output["steps"] == [
        {"id": "E1", "purpose": "Look.", "tool": "weather", "args": {"city": "Oslo"}, "after": []}
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "Thought 1: Look.\nAction 1: Weather[Oslo]",
        "**Thought:** Look.\n**Action:** `weather[Oslo]`",
        'Action: weather\nAction Input: {"city": "Oslo"}',
        'Action: weather(city="Oslo")\nFinal Answer: 30',
        "Action: weather[Oslo]\nThought: And more.\nAction: weather[Rome]",
        "Action: weather[Oslo]\nI will wait for the result.",
    ],
)
def test_the_usual_ways_of_writing_an_action_are_read(reply):
    output = react(reply, "Final Answer: 4")[0].invoke(TASK)
    assert [step["args"] for step in output["steps"]] == [{"city": "Oslo"}]
    assert output["answer"] == "4"


def test_finish_keeps_brackets_and_lines():
    answer = "Use xs[0].\nThought: is a label."
    assert react(f"Action: finish[{answer}]")[0].invoke(TASK)["answer"] == answer


@pytest.mark.parametrize(
    ("action", "error"), [("teleport[Oslo]", "teleport"), ("weather[{city: Oslo", "is missing")]
)
def test_an_invalid_action_comes_back_as_an_observation(action, error):
    graph, model = react(f"Action: {action}", "Action: weather[Oslo]", "Action: finish[4]")
    assert statuses(graph.invoke(TASK)) == ["failed", "ok"]
    assert "FAILED" in model.calls[1].question
    assert error in model.calls[1].question


def test_a_reply_with_no_action_gets_one_follow_up():
    graph, model = react("Thought: Hmm.", "Thought: Well.", "Answer: Cold.")
    assert graph.invoke(TASK)["answer"] == "Cold."
    assert "no action" in model.calls[1].question
    assert model.calls[2].prompt == "solver"


def test_a_loop_is_pointed_out_and_ends_in_a_best_answer():
    model = ScriptedModel({"text_agent": lambda _: "Action: weather[Oslo]", "solver": ["4"]})
    output = create_react(model, [weather]).invoke(TASK)
    assert ["made this call before" in call.question for call in model.calls[1:3]] == [False, True]
    assert (output["answer"], output["stop_reason"]) == ("4", "budget")
    assert len(output["steps"]) == 4


@pytest.mark.parametrize(("budget", "calls"), [(None, 25), (Budget(model_calls=40), 40)])
def test_endless_new_calls_stop_at_the_cap(budget, calls):
    script = {"text_agent": lambda call: f"Action: weather[{len(call.text)}]", "solver": ["4"]}
    output = create_react(ScriptedModel(script), [weather], budget=budget).invoke(TASK)
    assert (output["usage"]["model_calls"], output["stop_reason"]) == (calls, "budget")


def test_act_only_asks_for_no_thoughts():
    graph, model = react("Action: finish[4]", act_only=True)
    graph.invoke(TASK)
    assert "Thought" not in model.calls[0].text


def test_native_calls_run_together_and_each_gets_its_own_result(invoke):
    barrier = threading.Barrier(2, timeout=10)

    def meet(city: str):
        barrier.wait()
        return city.upper()

    calls = tool_calls(("meet", {"city": "Oslo"}), ("meet", {"city": "#E1"}), text="Both.")
    graph, model = react(calls, "Done.", tools=[meet], native=True, read_only=True)
    assert invoke(graph, TASK)["answer"] == "Done."
    replies = [(m.tool_call_id, m.text) for m in model.calls[1].messages if m.type == "tool"]
    assert replies == [("call_0", "<result>OSLO</result>"), ("call_1", "<result>#E1</result>")]


def test_bad_native_arguments_are_shown_to_the_model():
    broken = AIMessage(
        "", invalid_tool_calls=[{"name": "weather", "args": "{city: Oslo", "id": "a"}]
    )
    wrong, right = (
        tool_calls(("weather", {"town": "Oslo"})),
        tool_calls(("weather", {"city": "Oslo"})),
    )
    graph, model = react(broken, wrong, right, "4", native=True)
    assert statuses(graph.invoke(TASK)) == ["failed", "failed", "ok"]
    assert "{city: Oslo" in model.calls[1].question
    assert "'town'" in model.calls[2].question


def test_a_name_that_providers_refuse_is_never_sent():
    tool = StructuredTool.from_function(weather, name="met office.now")
    call = tool_calls(("met_office_now", {"city": "Oslo"}))
    graph, model = react(call, "4", tools=[tool], native=True)
    assert statuses(graph.invoke(TASK)) == ["ok"]
    assert [tool["function"]["name"] for tool in model.calls[0].tools] == ["met_office_now"]


def test_the_caller_can_force_the_text_protocol():
    graph, model = react("Action: finish[4]", native=True, tool_calling=False)
    assert graph.invoke(TASK)["answer"] == "4"
    assert not model.calls[0].tools


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hotpotqa", "fireact", "fever"])
def test_recorded_trajectories_are_replayed_call_for_call(data, name):
    def search(entity: str):
        return "A page."

    def lookup(keyword: str):
        return "A sentence."

    for row in data(f"react_{name}.jsonl"):
        turns = re.split(r"\nObservation.*?(?=\nThought|\nAction|\Z)", row["text"], flags=re.DOTALL)
        actions = re.findall(r"^Action[ \d]*: *(\w+)\[(.*)\]\s*$", row["text"], re.MULTILINE)
        if len(actions) != len([turn for turn in turns if turn.strip()]):
            continue
        script = {
            "text_agent": [*turns[: len(actions)], "Action: finish[none]"],
            "solver": ["none"],
        }
        graph = create_react(ScriptedModel(script), [search, lookup], max_repeats=20)
        output = graph.invoke({"task": row["question"]})
        calls = [tool.lower() for tool, _ in actions if tool.lower() != "finish"]
        assert [step["tool"].lower() for step in output["steps"]] == calls, row["id"]
        if actions[-1][0].lower() == "finish" and actions[-1][1]:
            assert output["answer"] == actions[-1][1].strip(), row["id"]


def test_a_trimmed_transcript_mostly_keeps_its_start_between_turns():
    def read(page: str):
        return page * 9000

    replies = [f"Action: read[{letter}]" for letter in "abcdefghijklmn"]
    graph, model = react(*replies, "Action: finish[4]", tools=[read])
    graph.invoke(TASK)
    prompts = [call.text for call in model.calls]
    assert "characters left out" in prompts[-1]
    assert sum(not later.startswith(earlier) for earlier, later in pairwise(prompts)) == 2
