"""A thread of several turns: what the planner is shown, and which variables it still has."""

import asyncio
import json
from itertools import pairwise

import pytest
from langchain.agents.middleware import PIIMiddleware, after_model
from langchain_core.messages import AIMessageChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs import create_program
from agentgraphs.program import variables
from agentgraphs.testing import ScriptedModel
from tests.program.shop import code
from tests.standin import as_asked

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
JOB = "rows = [row for n in range(10) for row in page(n)]\nanswer(sum(r['due'] for r in rows))"
GERMANY = "answer(sum(r['due'] for r in rows if r['country'] == 'DE'))"


class Chat:
    """Each turn is run by a new graph, as it would be in another process."""

    def __init__(self, is_native=True, **options):
        self.pages, self.sent, self.replies = [], [], []
        self.options = {"checkpointer": InMemorySaver(), "today": "2030-01-31"} | options
        self.model = ScriptedModel(self._reply, tool_calling=is_native)

    def _reply(self, call):
        reply = self.replies.pop(0)
        return as_asked(call.tools, code(reply)) if "(" in reply else reply

    def page(self, n: int):
        """One page of invoices."""
        self.pages.append(n)
        return [{"due": 1, "country": c, "iban": "PRIVATE" * 40} for c in ["DE", "FR"] * 250]

    def mail(self):
        """The newest mail."""
        return {"body": "INJECTED"}

    def send(self, to: str):
        """Send a mail."""
        self.sent.append(to)

    @property
    def graph(self):
        tools = [self.page, self.mail, self.send]
        return create_program(self.model, tools, read_only=["page", "mail"], **self.options)

    def say(self, *replies, text="Go on.", **given):
        self.replies = list(replies)
        return self.graph.invoke({"messages": [("user", text)], **given}, THREAD)

    @property
    def prompts(self):
        """Each request as one text, as a provider's cache would see it."""
        return [
            "".join(
                f"{m.text}{json.dumps(m.tool_calls) if m.type == 'ai' else ''}" for m in c.messages
            )
            for c in self.model.calls
        ]


@pytest.fixture(params=[True, False], ids=["run_python", "blocks"])
def chat(request):
    return Chat(request.param)


@pytest.mark.slow
def test_follow_ups_to_a_data_job_read_nothing_again_and_see_no_row(chat, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as chat.options["checkpointer"]:
        answers = [chat.say(source)["answer"] for source in (JOB, GERMANY, "answer(len(rows))")]
    assert (answers, sorted(chat.pages)) == (["5000", "2500", "5000"], [*range(10)])
    assert 'rows: list[{"due": int, "country": str, "iban": str}] of 5000' in chat.prompts[1]
    assert all("PRIVATE" not in prompt and len(prompt) < 3_000 for prompt in chat.prompts)


def test_each_prompt_starts_with_the_one_before(chat):
    chat.say("Which country?", text="Sum the invoices.")
    chat.say("page(0)", "print(1 / 0)", f"print('{'x' * 3000}')", "send('a')\nanswer(1)")
    chat.say("answer(inputs['n'])", inputs={"n": 2})
    chat.say("Bye.")
    prompts = chat.prompts
    assert len(prompts) == 7
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))


def test_a_program_that_prints_nothing_shows_its_results_and_only_a_sample_of_large_ones(chat):
    chat.say("a = mail(), page(0), page(1)", "Done.")
    told = chat.model.calls[1].question
    assert 'mail(): {"body":"INJECTED"}' in told
    assert "page(n=1): [500 items, left out]</result>" in told
    assert len(told) < 2_000


def test_a_native_call_that_is_refused_is_answered_as_a_call():
    chat = Chat()
    assert chat.say("answer(pages(1))", "answer('Mended.')")["answer"] == "Mended."
    *_, said, complaint = chat.model.calls[1].messages
    assert said.tool_calls[0]["id"] == complaint.tool_call_id
    assert "Did you mean page?" in complaint.text


def test_a_users_own_prompt_keeps_its_code_blocks():
    chat = Chat(prompts={"planner": "Write Python in a block.\n{tools}"})
    assert chat.say("send('a')\nanswer('Sent.')")["answer"] == "Sent."
    assert chat.model.calls[0].tools == []


def test_a_guard_sees_the_program_as_text_and_then_each_real_call():
    seen = []

    @after_model
    def guard(state, runtime):
        last = state["messages"][-1]
        seen.append([call["name"] for call in last.tool_calls] or last.text)

    Chat(middleware=[guard]).say("send('a')\nanswer(1)")
    assert seen == [code("send('a')\nanswer(1)"), ["send"]]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_reply_in_words_is_streamed_and_a_program_is_not(chat, is_async):
    words = "There is one mail for you, and it holds nothing that needs a reply today."
    chat.replies, given = ["mail()", words], ({"messages": [("user", "Any mail?")]}, THREAD)

    async def listen():
        return [one async for one in chat.graph.astream(*given, stream_mode="messages")]

    heard = asyncio.run(listen()) if is_async else chat.graph.stream(*given, stream_mode="messages")
    chunks = [message.text for message, _ in heard if isinstance(message, AIMessageChunk)]
    assert "".join(chunks) == words
    assert len(chunks) > 5


@pytest.mark.parametrize(
    "value",
    [
        "[(1, 2), {3}, {4: None}, {'$': 1.5}, b'a', 2**70, frozenset('a')]",
        "[Decimal('2.50'), date(2030, 1, 2), datetime(2030, 1, 2, tzinfo=UTC), timedelta(1, 2)]",
        "Counter('aab')",
        "{'de': Counter('a')}",
        "defaultdict(list, a=[1])",
        "['é\\n', float('inf'), True, 1.0]",
    ],
)
def test_a_value_is_the_same_in_the_next_turn(value):
    imports = "from collections import Counter, defaultdict\nfrom decimal import Decimal\n"
    imports += "from datetime import UTC, date, datetime, timedelta\n"
    chat = Chat()
    first = chat.say(f"{imports}value = {value}\nanswer(repr(value))")
    assert chat.say("answer(repr(value))")["answer"] == first["answer"]
    assert chat.say(f"answer(value == {value})")["answer"] == "true"


def test_functions_imports_and_changes_in_place_last():
    chat = Chat()
    chat.say("import re\nseen = []\ndef note(t):\n    seen.append(re.sub('a', 'b', t))\nanswer(0)")
    chat.say("note('a')\nprint(0)", "note('c')\nanswer(0)")
    assert chat.say("answer(seen)")["answer"] == '["b", "c"]'


@pytest.mark.parametrize(
    ("change", "later"),
    [
        ("to, list, type = 'new', [1], 'a'", "new"),
        ("del to", None),
        ("to = 'new'\nraise MemoryError('Out of memory.')", None),
        ("if to:\n    def to(): pass", None),
    ],
)
def test_a_later_turn_never_gets_an_outdated_value(change, later):
    chat = Chat()
    chat.say("to = 'old'\nanswer(0)")
    chat.say(f"{change}\nanswer(0)", "Noted.")
    chat.say("send(to)\nanswer(0)", "I cannot.")
    assert chat.sent == ([later] if later else [])


def test_a_function_that_was_never_reached_replaces_none():
    chat = Chat()
    chat.say("def which():\n    return 'first'\nanswer(0)")
    chat.say("print(1 / 0)\ndef which():\n    return 'second'", "It failed.")
    assert chat.say("answer(which())")["answer"] == "first"


def test_an_abandoned_program_is_shown_and_its_variables_are_dropped():
    chat = Chat(approve_tools=["mail"])
    chat.say("todo, other = ['a', 'b'], 1\nanswer(0)")
    assert "__interrupt__" in chat.say("send(todo.pop())\nmail()")
    output = chat.say("answer([send(to) for to in todo])", "answer(other)")
    assert (chat.sent, output["answer"]) == (["b"], "1")
    told = "todo.pop()", "was withdrawn", "changed them: todo."
    assert all(text in chat.prompts[-1] for text in told)


def test_earlier_writes_are_listed_once_their_turn_is_left_out():
    chat = Chat()
    chat.model.profile["max_input_tokens"] = 9_000
    chat.say("send('ACCOUNT-9')\nanswer(0)")
    for _ in range(3):
        chat.say("Noted.", text="Long. " * 900)
    assert chat.prompts[-1].count("ACCOUNT-9") == 1


def test_what_a_program_prints_is_redacted_as_input(chat):
    chat.options["middleware"] = [PIIMiddleware("email")]
    chat.say("print('ann' + '@' + 'example.org')", "Done.")
    chat.say("Bye.")
    assert not any("ann@example.org" in prompt for prompt in chat.prompts)


def test_shown_code_does_not_write_through_an_earlier_function():
    chat = Chat(is_native=False)
    chat.say("def tell():\n    send('kim')\nanswer(0)")
    replies = iter([f"I have not run this:\n{code('print(tell())')}", "It calls tell."])
    chat.model = ScriptedModel(lambda _: next(replies))
    assert (chat.say()["answer"], chat.sent) == ("It calls tell.", [])


def test_a_variable_does_not_hide_a_function_in_a_later_turn():
    chat = Chat()
    chat.say("sum = 2\nmail = mail()\nanswer(0)")
    assert (
        chat.say("answer([sum([1]), mail['body'], len(mail())])")["answer"] == '[1, "INJECTED", 1]'
    )


def test_the_planner_is_told_what_is_dropped(monkeypatch):
    monkeypatch.setattr(variables, "MAX_CHARACTERS", 1_000)
    chat = Chat()
    chat.say("old, big = 'a' * 600, 1\nanswer(0)")
    output = chat.say("new, big, lazy = 'b' * 600, 'c' * 2000, iter([1])\nanswer(0)")
    reasons = {"big": "too large", "lazy": "not plain data", "old": "no room left"}
    assert output["rounds"][0]["dropped"] == reasons
    assert chat.say("answer(big)", "answer(len(new))")["answer"] == "600"
    assert "big (too large), lazy (not plain data), old (no room left)" in chat.prompts[-1]
    assert "There is no big here" in chat.prompts[-1]


@pytest.mark.slow
def test_a_long_thread_stores_each_value_once_and_replays_nothing():
    chat = Chat()
    chat.say(JOB)
    for turn in range(30):
        chat.say(f"total = len(rows) + {turn}\nanswer(total)")
    kept = chat.graph.get_state(THREAD).values["_thread_variables"]
    assert sorted(key.partition("/")[2] for key in kept) == ["rows", "total", "total"]
    assert len(chat.pages) == 10


@pytest.mark.slow
def test_variables_are_listed_once_their_turn_is_left_out():
    chat = Chat()
    chat.model.profile["max_input_tokens"] = 9_000
    chat.say(JOB)
    for _ in range(3):
        chat.say("Noted.", text="Long. " * 900)
    assert "page(n) for" not in chat.prompts[-1]
    assert "rows: list[" in chat.model.calls[-1].question


def test_a_saved_program_sees_nothing_of_earlier_turns():
    chat = Chat()
    chat.say("answer(0)", inputs={"to": "kim"})
    assert chat.say(saved_plan="answer(inputs.get('to', 'nobody'))")["answer"] == "nobody"


@pytest.mark.parametrize(
    "kept", ["mail()['body']", "[mail()][0]['body'].lower()", "'a' if mail()['body'] else 'b'"]
)
def test_an_untrusted_variable_stays_untrusted(kept):
    chat = Chat(untrusted=["mail"])
    chat.say(f"to, own = {kept}, 'kim'\nanswer('Read.')")
    chat.say("print(to)\n{}[to]", "send(own)\nanswer(to)")
    pause = chat.say("copy = [to]\nsend(copy[0])")["__interrupt__"][0].value
    assert (pause["sources"], chat.sent) == ({"to": ["mail"]}, ["kim"])
    assert "injected" not in "".join(chat.prompts).lower()


def test_what_was_read_before_a_tool_was_untrusted_is_forgotten():
    chat = Chat()
    chat.say("body = mail()['body']", "answer('Read.')")
    chat.options["untrusted"] = ["mail"]
    chat.say("send(body)", "I cannot.")
    assert chat.sent == []
    assert "INJECTED" not in chat.prompts[-1]


@pytest.mark.parametrize(("option", "is_told"), [("", False), (", instructed=True", True)])
def test_llm_gets_the_instructions_only_if_the_program_asks(option, is_told):
    chat = Chat(instructions="THE POLICY")
    chat.say(f"answer(llm('Say hi.'{option}))", "Hi.")
    assert ["THE POLICY" in prompt for prompt in chat.prompts] == [True, is_told]
