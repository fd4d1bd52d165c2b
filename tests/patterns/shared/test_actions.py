"""What a model wrote as an argument or an answer arrives whole, or is refused."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from agentgraphs import create_lats, create_react
from agentgraphs.core.model.reply import check
from agentgraphs.core.prompt.replies import read_answer
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.patterns.llm_compiler import read_verdict
from agentgraphs.patterns.self_discover import final_answer
from agentgraphs.patterns.shared.actions import read_action, read_native
from agentgraphs.patterns.shared.react_text import STOP
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(3)

TASK = {"task": "Save it."}


def save(text: str):
    """Save a text."""
    return text


TOOLS = make_toolbox([save])


def received(reply):
    """The text that a reader gets, once the server has stopped it and its reasoning is dropped."""
    return check(AIMessage(reply.partition(STOP[0])[0])).text


def argument(reply):
    return read_action(received(reply), TOOLS).args.get("text")


ANSWERS = {
    "solver": lambda text: read_answer(received(f"Thought: So.\nAnswer: {text}")),
    "joiner": lambda text: read_verdict(received(f"Thought: So.\nAnswer: {text}"))[1],
    "finish": lambda text: read_action(received(f"Action: finish[{text}]"), TOOLS).answer,
    "final answer": lambda text: read_action(received(f"Final Answer: {text}"), TOOLS).answer,
}
ARGUMENTS = {
    "brackets": lambda text: argument(f"Thought: So.\nAction: save[{text}]"),
    "quoted": lambda text: argument(f"Action: save[text={json.dumps(text, ensure_ascii=False)}]"),
    "input": lambda text: argument(f"Action: save\nAction Input: {json.dumps({'text': text})}"),
}


def native_answer(text):
    return read_native(check(AIMessage(text)), TOOLS).text


def native_argument(text):
    return read_native(check(tool_calls(("save", {"text": text}))), TOOLS).calls[0]["args"]["text"]


WAYS = ANSWERS | ARGUMENTS | {"native answer": native_answer, "native call": native_argument}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "text",
    [
        "rule: 1\naction: deny\nanswer: none\nreplan: true",
        "Is it safe?\nAnswer: No.",
        "Notes\nObservation: a rash\nThought: rest",
        "Use xs[0], then </think> ends it.",
        "北京\uff1a晴。",
    ],
)
def test_text_that_looks_like_the_protocol_stays_whole(way, text):
    assert WAYS[way](text) == text


PIECES = ["\n", " ", "[", "]", "(", ")", "**", "`", '"', "</think>", "<think>", "。", "\uff1a"]
PIECES += ["\nAnswer: ", "\nObservation: ", "\naction: ", "\nThought: ", "\nReplan: ", "finish"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map("".join)


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
@settings(derandomize=True, max_examples=200, deadline=None)
@given(middle=TEXTS)
def test_any_text_survives_or_is_refused(way, middle):
    text = f"я{middle}字"
    # These two are themselves well-formed replies that mean something else.
    is_reasoning = way == "native answer" and "</think>" in text
    closes_early = way in ("finish", "brackets") and re.search(r"\][^\]]*\n\w+: [^\]]*\[", text)
    # The escapes of these characters are read as a typed backslash, as in \begin or \frac.
    looks_typed = way == "quoted" and re.search("[\b\f]|\r[a-z]", text)
    if not (is_reasoning or closes_early or looks_typed):
        with suppress(ValueError):
            assert WAYS[way](text) in (text, None)


@pytest.mark.parametrize("way", ANSWERS | {"brackets": None})
@pytest.mark.parametrize("space", [" ", "\n"])
def test_a_long_run_of_white_space_is_read(way, space):
    text = f"a{space * 50_000}b"
    assert WAYS[way](text) == text


def test_bare_input_keeps_its_yaml_and_is_refused_where_its_end_is_unclear():
    start = "Action: save\nAction Input: "
    assert argument(f"{start}rule: 1\naction: deny") == "rule: 1\naction: deny"
    assert argument(f"{start}a\nObservation: saved\nFinal Answer: done") == "a"
    assert "not clear" in read_action(f"{start}Notes\nObservation: a rash", TOOLS).error


def test_an_answer_beside_a_call_is_neither():
    action = read_action("Answer: Saved.\nAction: save[a]", TOOLS)
    assert (action.answer, action.tool) == (None, "")


def test_self_discover_takes_the_answer_of_the_task_and_not_of_a_step():
    assert final_answer("1. Ask.\nAnswer: Safe?\nAnswer: No.") == "Safe?\nAnswer: No."
    assert final_answer("1. Add.\nAnswer: 3\n2. Double.\nAnswer: 6") == "6"


@pytest.mark.parametrize(
    ("reply", "saved"),
    [
        ("Action: save\nAction Input: DELETE FROM orders", []),
        ("Action: save[xs[0]", []),
        ("Action: save[a] if", []),
        ("Perhaps:\nAction: save[a]\nNo, that is", []),
        ("Action: finish[4]", []),
        ("Thought: So.\nAction: save[a]\nThought: So.\nAction: save[a]\nThou", ["a"]),
    ],
)
def test_a_cut_off_action_runs_only_if_it_is_surely_whole(reply, saved):
    cut = AIMessage(reply, response_metadata={"finish_reason": "length"})
    output = create_react(ScriptedModel([cut, "Action: finish[42]"]), [save]).invoke(TASK)
    assert [result["value"] for result in output["results"].values()] == saved
    assert output["answer"] == "42"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        '<tool_call>\n{"name": "save", "arguments": {"text": "a"}}\n</tool_call>',
        "I will save it. <function=save><parameter=text>a</parameter></function>",
        '[TOOL_CALLS]save[ARGS]{"text": "a"}',
        '{"name": "save", "parameters": {"text": "a"}}',
        "Action: save[a]",
        AIMessage("The total is 12", response_metadata={"finish_reason": "length"}),
    ],
)
def test_a_native_reply_that_is_no_call_and_no_answer_is_repaired(reply):
    model = ScriptedModel([reply, "42"], tool_calling=True)
    assert create_react(model, [save]).invoke(TASK)["answer"] == "42"
    assert "Action:" not in model.calls[1].question
    model = ScriptedModel([reply, "42"], tool_calling=True)
    graph = create_lats(model, [save], read_only=True, branches=1, evaluator=lambda answer: True)
    assert graph.invoke(TASK)["answer"] == "42"


def test_every_tool_gets_a_native_name_of_its_own_that_means_something():
    aliases = {
        "查询天气": "ChaXunTianQi",
        "删除订单": "ShanChuDingDan",
        "gh/list_issues": "gh_list_issues_2",
        "gh_list_issues": "gh_list_issues",
        "mcp:read": "mcp_read",
        "3d_render": "tool_3d_render",
    }
    tools = [StructuredTool.from_function(save, name=name) for name in aliases]
    calls = tool_calls(*[(alias, {"text": "a"}) for alias in aliases.values()])
    model = ScriptedModel([calls, "Done."], tool_calling=True)
    output = create_react(model, tools).invoke(TASK)
    assert [step["tool"] for step in output["steps"]] == list(aliases)
    assert {tool["function"]["name"] for tool in model.calls[0].tools} == set(aliases.values())
