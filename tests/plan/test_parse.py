import pytest

from agentgraphs import declare
from agentgraphs.errors import PlanError
from agentgraphs.plan.parse import PlanStream, parse_plan, read_plan
from agentgraphs.plan.scope import Scope
from tests.plan.examples import READS, SCOPE, TOOLS, search, step

SAME_PLAN = [
    "Plan: Look.\n#E1 = search[tides]\nPlan: Sum up.\n#E2 = llm[Sum up #E1]",
    "Plan: Look. #E1 = Search['tides'] Plan: Sum up. #e2 = LLM[Sum up #e1].",
    "Sure!\r\n### Plan 1\r\nLook.\r\n**#E1** = search[tides]\r\n\r\n**Plan 2:** Sum up.\r\n"
    '- `#E2 = LLM["Sum up #E1"]`\r\nThat is all',
    "```text\nLook.\nE1 = **search**[tides]\nSum up.\n#E2: llm(Sum up #E1)\n```",
    "<think>\n#E1 = echo[draft]\n</think>\nPlan: Look.\n#E1 = search[tides]\n#E1 = high\n"
    "Plan: Sum up.\n#E2 = llm[Sum up #E1]\nAgain:\n#E1 = search[tides]",
    'Thought: Look.\n1. search(query="tides")\nThought: Sum up.\n2. llm("Sum up $1")\n'
    "3. join()<END_OF_PLAN>\n4. nonsense(",
    "Thought: Look.\n**1.** `Search(\n  'tides'\n)`\nThought: Sum up.\n2) llm('Sum up ${1}')\n"
    "<END_OF_PLAN>",
    '[{"id": "E1", "purpose": "Look.", "tool": "search", "args": {"query": "tides"}},'
    '{"id": "E2", "purpose": "Sum up.", "tool": "llm", "args": {"prompt": "Sum up #E1"}}]',
    'Here:\n```json\n{"steps": [\n{"id": 1, "purpose": "Look.", "tool": "search", "args": "tides"},'
    '\n{"id": 2, "purpose": "Sum up.", "tool": "LLM", "input": "Sum up $1"},\n]}\n```\nDone.',
    "{'id': 'look', 'purpose': 'Look.', 'tool': 'search', 'args': {'query': 'tides'}}\n"
    "{'purpose': 'Sum up.', 'tool': 'llm', 'args': {'prompt': 'Sum up #look'}}",
    'PLAN: Look.\n\nSOLVER: look\nTOOL: search\nPARAMS: {"query": "tides"}\nDEPENDS_ON: []\n\n'
    "PLAN: Sum up.\n**Solver:** sum\n**Tool:** `LLM`\n**Params:**\n```json\n{\n"
    '"prompt": "Sum up {look}"\n}\n```',
]


@pytest.mark.parametrize("text", SAME_PLAN)
def test_every_notation_gives_the_same_steps(text):
    assert read_plan(text, READS) == [
        search(1, "tides", purpose="Look."),
        step(2, "llm", {"prompt": "Sum up #E1"}, purpose="Sum up."),
    ]


@pytest.mark.parametrize(
    ("written", "args"),
    [
        ('search("costs $1.50, $1,000, $5 or $1m")', {"query": "costs $1.50, $1,000, $5 or $1m"}),
        ('search("$500")', {"query": "$500"}),
        (r'search("\$1")', {"query": "$1"}),
        ('search("${1}0 and $1.kg.")', {"query": "#{E1}0 and #E1.kg."}),
        ("add(a=#E1, b=$1.kg)", {"a": "#E1", "b": "#E1.kg"}),
        ("total([$1, ${1}[0]])", {"numbers": ["#E1", "#E1[0]"]}),
        ('search("#item")', {"query": "#item"}),
    ],
)
def test_references_in_calls(written, args):
    assert read_plan(f"1. now()\n2. {written}", SCOPE)[1]["args"] == args


def test_dollars_are_money_in_rewoo_text():
    assert read_plan("#E1 = now[]\n#E2 = search[$1]", SCOPE)[1] == search(2, "$1")


@pytest.mark.parametrize(
    "line",
    [
        "#E2 = search[size of #item] for each #E1.rows[0]",
        "`#E2 = search[size of #item]` **for each** row in `#E1.rows[0]`.",
        '2. search(query="size of #item") for each $1.rows[0]',
    ],
)
def test_fan_out(line):
    plan = read_plan(f"1. now()\n{line}", SCOPE)
    assert plan[1] == search(2, "size of #item", each="#E1.rows[0]")


def test_order_without_data():
    text = "#E1 = now[]\n#E2 = now[]\n#E3 = search[x] after #E1 and #E2"
    assert read_plan(text, SCOPE)[2] == search(3, "x", after=["E1", "E2"])


def test_blocks_refer_by_name():
    text = (
        "SOLVER: a\nTOOL: now\nSOLVER: b\nTOOL: save\n"
        'PARAMS: {"doc": {"x": {a}, "y": "{a.hour}h for {someone}"}}\nDEPENDS_ON: [a]'
    )
    doc = {"x": "#E1", "y": "#{E1.hour}h for {someone}"}
    assert read_plan(text, SCOPE)[1] == step(2, "save", {"doc": doc}, after=["E1"])


def test_a_step_quoted_inside_json_is_text():
    text = '[{\n"purpose": "as in #E7 = echo[x]",\n"tool": "now"}]'
    assert [each["tool"] for each in read_plan(text, SCOPE)] == ["now"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#E1 = search[a]\n#E2 = llm[Is it [so]", "E2: It is cut off"),
        ("#E1 = search[a\n#E2 = llm[b]]", "E1: .*closing"),
        ("#E1 = search[a]\n#E2 = ll", "E2: It is cut off"),
        ("#E1 = search[a]\nPlan: Go on. #E2 =", "E2: It is cut off"),
        ("#E1 = search[a]\nPlan: Next we", "cut off"),
        ("#E1 = search[a]\n### Plan 2\nGo on.", "cut off"),
        ("#E1 = search[a]\n#E", "cut off"),
        ("#E1 = now[]\n#E2 = search[#item] for ea", "E2: 'for each' is cut off"),
        ('1. search(query="a (b)', "E1: It is cut off"),
        ('1. search("a")\n2. sea', "E2: It is cut off"),
        ('[{"id": "E1", "tool": "now"}, {"id": "E2"', "cut off"),
        ('[{"id": "E1" "tool": "now"}]', "not valid JSON"),
        ("```json\n[", "cut off"),
        ('{"steps": ["look it up"]}', "Step 1: .*object"),
        ('SOLVER: a\nTOOL: search\nPARAMS: {"query": "x', "Step a: .*cut off"),
        ("SOLVER: a\nTOOL: search", "Step a: It is cut off"),
        ("<think>\nFirst I", "cut off"),
        ("#E1 = 347 * 29", "E1: .*calls no tool.*#E1 = tool"),
        ("Search[tides]", "no step id"),
        ("#E1 = fly[x]", "E1: Unknown tool 'fly'.*search"),
        ("1. fly[x]", "E1: Unknown tool"),
        ("#E1 = search[a]\n#E1 = search[b]", "E1: Duplicate"),
        ("SOLVER: a\nTOOL: now\nSOLVER: a\nTOOL: now", "Step a: Duplicate"),
        ("#E1 = search[#E3]", "E1: .*#E3"),
        ("1. add($3, 1)", "E1: .*#E3"),
        ('SOLVER: a\nTOOL: search\nPARAMS: {"query": "{b}"}', "Step a: .*{b}"),
        ("SOLVER: a\nTOOL: now\nDEPENDS_ON: b", "Step a: .*'b'"),
        ("#E1 = search[#E2]\n#E2 = search[#E1]", "cycle"),
        ("SOLVER: a\nTOOL: now\nDEPENDS_ON: [b]\nSOLVER: b\nTOOL: now\nDEPENDS_ON: a", "a -> b"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(text, message):
    with pytest.raises(PlanError, match=message):
        read_plan(text, SCOPE)


@pytest.mark.parametrize(
    "text",
    ["", "It is twelve.", "Plan: no tools", "1. Search (the web)\n2. Answer", '{"answer": 12}'],
)
def test_prose_has_no_steps(text):
    assert read_plan(text, SCOPE) == []
    with pytest.raises(PlanError, match="no plan"):
        parse_plan(text, [])


@pytest.mark.parametrize("text", ["[]", "```json\n[]\n```", '{"steps": []}', "1. join()"])
def test_an_explicit_empty_plan(text):
    assert parse_plan(text, []) == []


def test_parse_plan_takes_functions_and_names():
    def power(base: float, exponent: float = 2) -> float:
        """Raise to a power."""
        return base**exponent

    text = '1. Google(q="#input.who")\n2. Power($1, 0.43)\n3. LLM("Round $2")\n4. google("a, b")'
    assert parse_plan(text, [power, "Google", "LLM"]) == [
        step(1, "Google", {"q": "#input.who"}),
        step(2, "power", {"base": "#E1", "exponent": 0.43}),
        step(3, "llm", {"prompt": "Round #E2"}),
        step(4, "Google", {"input": "a, b"}),
    ]


@pytest.mark.parametrize("declared", [True, False])
def test_parse_plan_is_lenient_only_with_a_tool_that_is_declared_to_read(declared):
    def root(expression: str):
        """Work out a root."""

    text = "#E1 = root[4]\n#E2 = root[sqrt(#E1)]"
    if declared:
        steps = parse_plan(text, [declare(root, read_only=True)])
        assert steps[1]["args"] == {"expression": "sqrt(#E1)"}
    else:
        with pytest.raises(PlanError, match="one pair of plain quotes"):
            parse_plan(text, [root])


def test_a_replan_sees_earlier_steps():
    scope = Scope(TOOLS, earlier=["E1", "E2"], read_only=["search"])
    assert read_plan('1. search("of $2")\n2. search("of $1")', scope) == [
        search(3, "of #E2"),
        search(4, "of #E3"),
    ]
    with pytest.raises(PlanError, match="cut off"):
        read_plan("#E1 = now[]\n#E2 = sea", scope)


def test_fallback_keeps_the_input():
    [only] = read_plan("Plan: Guess.\n#E1 = Oracle[a, b]", Scope(TOOLS, fallback=True))
    assert only["tool"] == "llm"
    assert all(part in only["args"]["prompt"] for part in ("Guess.", "Oracle", "a, b"))


def test_a_streamed_step_comes_when_its_line_ends_and_after_what_it_needs():
    stream = PlanStream(READS)
    assert stream.feed("#E1 = search[a") == []
    assert stream.feed("]\n#E2 = search[#E3]\n#E3 = ") == [search(1, "a")]
    assert stream.feed("search[b]\n#E4 = search[c]") == [search(3, "b"), search(2, "#E3")]
    assert stream.close() == [search(4, "c")]


@pytest.mark.parametrize("line", ["2. fly()", "2. search($2)", "2. search($9)\n3. join()"])
def test_a_stream_fails_without_waiting_for_its_end(line):
    stream = PlanStream(READS)
    assert stream.feed("1. now()\n") == [step(1, "now", {})]
    with pytest.raises(PlanError):
        stream.feed(f"{line}\n")


@pytest.mark.parametrize("text", SAME_PLAN)
def test_a_plan_streamed_by_the_character_is_the_same(text):
    stream = PlanStream(READS)
    steps = [each for character in text for each in stream.feed(character)]
    assert steps + stream.close() == read_plan(text, READS)
