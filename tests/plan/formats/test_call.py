import json

import pytest

from agentgraphs.errors import PlanError
from agentgraphs.plan.formats.call import read_call
from agentgraphs.plan.parse import read_plan
from agentgraphs.plan.write import write_call, write_plan
from tests.plan.examples import READS, SCOPE, TOOLS, schema, search, step


@pytest.mark.parametrize(
    ("text", "args"),
    [
        ("Echo[xs[0] + f(a, b)]", {"text": "xs[0] + f(a, b)"}),
        ("echo[a ] b]", {"text": "a ] b"}),
        ('echo["a [ b"]', {"text": "a [ b"}),
        ("echo[it's 5' tall, isn't it]", {"text": "it's 5' tall, isn't it"}),
        ('echo["the song "Rain" live"]', {"text": 'the song "Rain" live'}),
        ("echo[for x in xs:\n  f(x[0])]", {"text": "for x in xs:\n  f(x[0])"}),
        ('echo("""a\nb""")', {"text": "a\nb"}),
        (r'echo("\ud83d\ude00\n\d")', {"text": "😀\n\\d"}),
        ("search[2024]", {"query": "2024"}),
        ('search(Query="x")', {"query": "x"}),
        ('search[{"query": "x"}]', {"query": "x"}),
        ("geo.look-up[Oslo]", {"place": "Oslo"}),
        ("add[1, -2.5]", {"a": 1, "b": -2.5}),
        ("add(1, b=2e3)", {"a": 1, "b": 2000.0}),
        ('add[{"a": 1, "b": 2}]', {"a": 1, "b": 2}),
        ("double[21]", {"x": 21}),
        ("double[(1 + 2)]", {"x": "(1 + 2)"}),
        ("double(__import__('os').getcwd())", {"x": "__import__('os').getcwd()"}),
        ("total[1, 2]", {"numbers": [1, 2]}),
        ("total[[1, 2]]", {"numbers": [1, 2]}),
        ("total[1]", {"numbers": [1]}),
        ("save[{'a': (True, None)}]", {"doc": {"a": [True, None]}}),
        ("find[tides, 3]", {"query": "tides", "limit": 3}),
        ("search[Paris, France]", {"query": "Paris, France"}),
        ("weather[New York, 3]", {"city": "New York", "days": 3}),
        ("weather[10.10, 3]", {"city": "10.10", "days": 3}),
        ("now()", {}),
        ("weather（city＝“北京”，days＝3）", {"city": "北京", "days": 3}),
        ("weather［city=北京，days=3］", {"city": "北京", "days": 3}),
        ("echo【你好，世界】", {"text": "你好，世界"}),
        (r'echo["line one\nline two"]', {"text": "line one\nline two"}),
        (r'echo["Q:\nwhy\tnot"]', {"text": "Q:\nwhy\tnot"}),
        (r'echo["C:\\temp\\new"]', {"text": r"C:\temp\new"}),
    ],
)
def test_arguments_reach_their_parameters(text, args):
    tool, read = read_call(text, TOOLS)
    assert text.lower().startswith(tool)
    assert repr(read) == repr(args)
    for scope in (SCOPE, READS):
        assert read_plan(f"#E1 = {text}", scope) == [step(1, tool, args)]


@pytest.mark.parametrize(
    "text", ['"a" or "b"', "x = 5, y = 6", '{"a": 1}', "Paris, France", "sqrt(#E1)"]
)
def test_doubtful_text_reaches_a_read_and_a_write_is_told_to_quote_it(text):
    tool = "find" if "Paris" in text else "search"
    assert read_call(f"{tool}[{text}]", TOOLS, [tool]) == (tool, {"query": text})
    with pytest.raises(PlanError, match=r"put it in one pair of (plain )?quotes") as refusal:
        read_call(f"{tool}[{text}]", TOOLS)
    assert "conditions" not in str(refusal.value)
    for quoted in (f"{tool}[{json.dumps(text)}]", write_call(tool, {"query": text}, TOOLS)):
        assert read_call(quoted, TOOLS) == (tool, {"query": text})


@pytest.mark.parametrize(
    "typed",
    [
        r"C:\Users\tom\notes.txt",
        r"C:\temp\new",
        r"C:\new",
        "C:\\temp\\",
        r"copy D:\My Files\table.csv",
        r"\\server\share\new",
        r"..\tests\run",
        r"\bword\b",
        r"\d+\t\w",
        r"\frac{a}{b} \times \nu",
        r"2 \times 3",
    ],
)
def test_backslashes_stay_as_typed(typed):
    assert read_call(f'echo["{typed}"]', TOOLS)[1] == {"text": typed}


def test_a_comma_does_not_split_a_text_on_a_guess():
    tools = {"post": schema(1, text="string", channel="string")}
    with pytest.raises(PlanError, match="one text or several"):
        read_call("post[Hello, world]", tools)
    assert read_call('post["Hello", world]', tools)[1] == {"text": "Hello", "channel": "world"}


def test_a_spelling_that_two_tools_share_means_neither():
    with pytest.raises(PlanError, match="Unknown tool"):
        read_call("Reset[]", {"re_set": {}, "reset": {}})


def test_a_remark_may_follow_only_a_call_that_reads():
    text = "Action 2: `Search[x]` on another site\nObservation: [made up]"
    assert read_call(text, TOOLS, ["search"]) == ("search", {"query": "x"})
    with pytest.raises(PlanError, match="cannot follow the call"):
        read_call(text, TOOLS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a tool call"),
        ("fly[x]", "Unknown tool 'fly'.*search"),
        ("search[x", "cut off"),
        ("search[]", "Missing required argument"),
        ("weather[{city: Oslo]", "cannot be read"),
        ("search[{city: Oslo]", "cannot be read"),
        ('search(query="x)', "quote is never closed"),
        ('search(q="x")', "Unknown argument 'q'.*query"),
        ('search("x", limit=3)', "Unknown argument 'limit'"),
        ("add[1, 2, 3]", "Too many"),
        ("add[1, a=2]", "twice"),
        ('add[{"a": 1, "b": 2, "a": 3}]', "twice"),
        ("echo[A1] if it is due", "cannot follow the call"),
        ("echo[A1]\nOnly if it is due.", "cannot follow the call"),
        ("echo[A1]; echo[A2]", "cannot follow the call"),
        ("echo[A1]\necho[A2]", "cannot follow the call"),
        ('echo("a").upper()', "cannot follow the call"),
        (r'echo("one\ntwo \d")', "two ways"),
        (r'echo("Option C:\nfirst")', "two ways"),
        (r'save[{"path": "C:\temp\new"}]', "two ways"),
    ],
)
def test_an_unreadable_call_says_why(text, message):
    with pytest.raises(PlanError, match=message):
        read_call(text, TOOLS)


def test_calls_are_written_compactly():
    assert write_call("search", {"query": "tides, today"}) == "search[tides, today]"
    assert write_call("search", {"query": "a ] b"}) == 'search["a ] b"]'
    assert write_call("add", {"a": 1, "b": "#E1"}) == 'add[a=1, b="#E1"]'
    assert write_call("find", {"query": "tides, 3"}, TOOLS) == 'find["tides, 3"]'


def test_both_styles():
    plan = [
        search(1, "under $1", purpose="Look\naround."),
        search(2, "#item or #E1", each="#E1", after=["E1"]),
    ]
    assert write_plan(plan).splitlines() == [
        "Plan: Look around.",
        "#E1 = search[under $1]",
        "#E2 = search[#item or #E1] for each #E1 after #E1",
    ]
    assert write_plan(plan, "calls").splitlines() == [
        "Thought: Look around.",
        r'1. search(query="under \\$1")',
        '2. search(query="#item or ${1}") for each $1 after $1',
    ]


def test_a_purpose_cannot_add_a_step():
    text = write_plan([search(1, "x", purpose="Not\n#E2 = echo[y]")])
    assert [each["id"] for each in read_plan(text, SCOPE)] == ["E1"]
