"""A stored run runs again with no tool and no model, and a change to it is reported."""

import json
from decimal import Decimal
from typing import NotRequired

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from typing_extensions import TypedDict

from agentgraphs import (
    Budget,
    InputError,
    PlanError,
    create_llm_compiler,
    create_program,
    create_rewoo,
    declare,
    replay,
)
from agentgraphs.program.offline import recording
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, REJECT, code

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
LOOP = "for who in 'abc':\n    pay(who, owed(who))\nanswer('Paid.')"
CHAIN = "for who in 'ab':\n    mail(f\"No. {pay(who, owed(who))['id']}\")\nanswer('Paid.')"
RECIPE = '''# agentgraphs recipe 2
def settle(who: str, tip: int = 0) -> str:
    """Pay what is owed."""
    pay(who, owed(who) + tip)
    return "Paid."
'''


class Person(TypedDict):
    name: str
    note: NotRequired[str]


class Bank:
    def __init__(self):
        self.debts, self.calls = {"a": 1, "b": 2, "c": 3}, []

    def owed(self, who: str) -> int:
        """What someone is owed."""
        self.calls.append(who)
        return self.debts[who]

    def person(self, who: str) -> Person:
        """Someone's record."""
        return {"name": who} if who in self.debts else []

    def pay(self, who: str, amount: int):
        """Pay someone."""
        self.calls.append((who, amount))
        if who not in self.debts:
            raise ValueError(f"{who} has no account.")
        self.debts[who] -= amount
        return {"id": len(self.calls)}

    def mail(self, text: str):
        """Send a mail."""
        self.calls.append(text)

    def run(self, *sources, given=(), **options):
        later = iter(map(code, sources[1:]))
        script = {"planner": lambda _: code(self.source), "replan": lambda _: next(later, "No.")}
        script |= {"solver": lambda _: "Explained.", "worker": lambda c: f"#{len(c.question)}"}
        self.model, tools = ScriptedModel(script), [self.owed, self.person, self.pay, self.mail]
        options |= {"read_only": ["owed", "person"], "checkpointer": InMemorySaver()}
        self.graph = create_program(self.model, tools, **options)
        return self.turn(sources[0], **dict(given))

    def turn(self, source, **given):
        self.source = source
        return self.graph.invoke({"task": "Go.", **given}, THREAD)

    def resume(self, decision):
        return self.graph.invoke(Command(resume=decision), THREAD)

    def saved(self, source, **given):
        return self.run("", given={"saved_plan": source, **given})


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture(scope="module")
def paid():
    return Bank().run(LOOP)


def values(calls):
    return [tuple(call["args"].values()) for call in calls]


def statuses(result):
    return [write["status"] for write in result.writes]


def through_json(run):
    return json.loads(json.dumps(run, default=str))


def same(run, *args, **options):
    result = replay(run, *args, **options)
    result.assert_same()
    return result


def test_an_output_or_a_state_replays_with_no_call(bank):
    output = bank.run(LOOP)
    state, calls = bank.graph.get_state(THREAD), (len(bank.calls), len(bank.model.calls))
    for run in (output, state, state.values, through_json(output), through_json(state._asdict())):
        result = same(run)
        assert (values(result.writes), result.answer) == ([("a", 1), ("b", 2), ("c", 3)], "Paid.")
    assert (len(bank.calls), len(bank.model.calls)) == calls
    assert str(result) == "The replay is the same as the run. Writes: 3 ok.\nAnswer: Paid."


def test_added_missing_and_changed_writes_are_reported(paid):
    result = replay(paid, "pay('a', 1)\npay('c', 30)\nmail('Hi\\x1b')\nanswer('Done\\x1b')")
    assert (values(result.added), values(result.missing)) == ([("Hi\x1b",)], [("b", 2)])
    assert [values(pair) for pair in result.changed] == [[("c", 3), ("c", 30)]]
    with pytest.raises(AssertionError) as raised:
        result.assert_same()
    assert str(raised.value).split("\n") == [
        "The replay differs from the run. Writes: 1 ok, 2 planned.",
        r"Added: mail(text='Hi\x1b')",
        "Missing: pay(who='b', amount=2)",
        "Changed: pay(who='c', amount=30), where amount was 3",
        "The run's answer was: Paid.",
        r"Answer: Done\x1b",
    ]


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("'abc'", "'ab'", "Missing: pay(who='c', amount=3)"),
        ("'abc'", "'bac'", "The writes come in another order."),
        ("answer(", "pay('c', 3)\nanswer(", "Added: pay(who='c', amount=3)"),
        ("'Paid.'", "'Done.'", "The run's answer was: Paid."),
        ("'Paid.'", "1 / 0", "The run ended with no error."),
        ("'abc'", "'abcd'", "Stopped: line 2 has no recorded result: owed(who='d')"),
    ],
)
def test_each_kind_of_difference_fails_the_assertion(paid, old, new, difference):
    assert replay(paid, LOOP.replace(old, new)).differences()[0] == difference


def test_equivalent_arguments_and_an_ignored_answer_are_the_same(paid):
    source = "for w in 'abc':\n    pay(amount=str(owed(w)), who=w)\nanswer('Other words.')"
    replay(paid, source).assert_same(ignore=["answer"])
    with pytest.raises(InputError, match="ignore is a list"):
        replay(paid).assert_same(ignore="answer")


def test_writes_after_a_call_with_no_result_are_not_called_missing(paid):
    result = replay(paid, LOOP.replace("'abc'", "'azbc'"))
    assert (values([result.unrecorded]), values(result.writes)) == ([("z",)], [("a", 1)])
    assert (result.missing, result.answer, result.error) == ([], None, None)


def test_a_new_writes_result_is_never_invented(bank):
    output = bank.run(CHAIN)
    result = replay(output, CHAIN.replace("owed(who)", "owed(who) + 1"))
    assert result.writes[1]["args"]["text"].startswith("No. <result of ")
    assert len(result.changed) == 4
    result = replay(output, "if pay('a', 9)['id']:\n    mail('Yes.')")
    assert (values([result.unrecorded]), result.error) == ([("a", 9)], None)


def test_reads_may_come_in_any_order_between_two_writes(bank):
    output = bank.run("pay('a', owed('b') + owed('c'))\nanswer(owed('a'))")
    assert same(output, "pay('a', owed('c') + owed('b'))\nanswer(owed('a'))").answer == -4


def test_a_read_gets_the_result_from_its_side_of_a_write(bank):
    output = bank.run("first = owed('c')\npay('c', 1)\nanswer([first, owed('c')])")
    assert replay(output, "pay('c', 1)\nanswer(owed('c'))").answer == 2
    assert replay(output, "answer([owed('c'), owed('c')])").answer == [3, 3]


def test_a_read_that_moves_across_a_write_is_only_assumed(paid):
    source = "due = {w: owed(w) for w in 'abc'}\nfor w in due:\n    pay(w, due[w])\nanswer('Paid.')"
    result = replay(paid, source)
    assert values(result.assumed) == [("b",), ("c",)]
    assert [line[:26] for line in result.differences()] == ["Assumed: owed(who='b') and"]
    result.assert_same(ignore=["assumed"])


@pytest.mark.parametrize("failing", ["owed('z')", "pay('z', 1)", "[][0]", "pay('a', 'x' * 2)"])
def test_a_failure_is_reproduced(bank, failing):
    output = bank.saved(f"pay('a', 1)\nprint('Here.')\n{failing}\nanswer('Paid.')")
    [recorded], result = output["rounds"], same(through_json(output))
    assert (output["stop_reason"], result.line, result.error) == ("failed", 3, recorded["error"])
    assert result.rounds[0]["printed"] == "Here.\n"
    fixed = replay(output, "pay('a', 1)\nanswer('Paid.')")
    assert (fixed.error, fixed.missing, fixed.answer) == (None, [], "Paid.")


def test_a_write_that_failed_is_not_taken_to_fail_after_other_writes(bank):
    output = bank.run("pay('z', 1)")
    assert statuses(same(output, "pay('z',  1)")) == ["failed"]
    result = replay(output, "mail('Open z.')\npay('z', 1)")
    assert (statuses(result), result.error) == (["planned", "planned"], None)


def test_arguments_that_do_not_fit_fail_as_they_would(paid):
    assert "Bad arguments for pay" in replay(paid, "pay('a', 'x' * 2)").error


def test_several_rounds_replay_with_their_errors_and_a_held_repeat(bank):
    sources = "n = owed('b')\npay('a', 1)\nowed('z')", "pay('a', 1)", "pay('b', n)\nanswer(n)"
    output = bank.run(*sources)
    result = same(output)
    assert output["rounds"][1]["held"]
    assert [one["error"] for one in result.rounds] == [one["error"] for one in output["rounds"]]
    assert (values(result.writes), result.answer) == ([("a", 1), ("b", 2)], 2)
    same(output, "n = owed('b')\npay('a', 1)\npay('b', n)\nanswer(n)")


def test_a_program_that_ran_out_of_time_does_so_again(bank):
    given, budget = {"saved_plan": "while True:\n    pass"}, Budget(step_seconds=0.2)
    assert same(bank.run("", given=given, budget=budget)).error.startswith("TimeoutError")


def test_a_round_that_lost_its_sandbox_is_followed_by_a_new_one(bank):
    draw = "import random\nmail(str(random.random()))\n"
    output = bank.run(
        f"{draw}big = 'x' * 2**31", f"\n{draw}".replace("str(", "repr(") + "answer(1)"
    )
    assert output["rounds"][0]["lost"]
    assert values(same(output).writes) == [(text,) for text in bank.calls]


@pytest.mark.parametrize("source", ["print(1)\nmail(str(person('z')))", "answer(person('z'))"])
def test_a_surprise_stops_the_replay_as_it_stopped_the_run(bank, source):
    output = bank.saved(source)
    assert same(output).error == output["rounds"][0]["error"]
    assert "returned list" in same(output, f"{source}\n").error


def test_a_key_that_is_declared_optional_is_no_surprise(bank):
    output = bank.saved("mail(person('a')['name'])")
    same(output, "mail(person('a').get('note', 'a'))")
    assert "'nmae'" in replay(output, "mail(person('a').get('nmae', 'a'))").error


def test_the_clock_random_numbers_and_sleeps_are_the_runs(bank):
    source = (
        "import datetime, random, time, uuid\ntime.sleep(0.01)\n"
        "mail(f'{datetime.datetime.now()} {time.time()} {random.random()} {uuid.uuid4()}')"
    )
    output = bank.run(source, today="2030-01-31")
    assert values(same(through_json(output)).writes) == [(bank.calls[0],)]
    same(output, source.replace("0.01)", "0.01)\n"))
    assert replay(output, "import time\ntime.sleep(9999)\nanswer('Up.')").answer == "Up."


def test_inputs_keep_their_types_and_can_be_replaced(bank):
    output = bank.saved(
        "mail(str(inputs['n'] * inputs['k']))", inputs={"n": Decimal("2.50"), "k": 2}
    )
    assert values(same(through_json(output)).writes) == [("5.00",)]
    [(_, new)] = replay(output, inputs={"k": 3}).changed
    assert new["args"] == {"text": "7.50"}


def test_llm_replies_are_recorded_and_another_prompt_has_none(bank):
    source = "pay('a', 1)\nmail(llm('Say hello.'))"
    output = bank.run(source)
    assert values(same(output).writes)[1] == (bank.calls[1],)
    same(output, "text = llm('Say hello.')\npay('a', 1)\nmail(text)")
    assert replay(output, source.replace("hello", "bye")).unrecorded["tool"] == "llm"


def test_a_users_reply_is_recorded_and_another_question_has_none(bank):
    bank.run("pay(ask_user('Who?'), 1)")
    output = bank.resume("b")
    assert values(same(output).writes) == [("b", 1)]
    assert replay(output, "pay(ask_user('Whom?'), 1)").unrecorded["tool"] == "ask_user"


def test_a_question_in_a_chat_is_the_answer(bank):
    assert same(bank.run("pay(ask_user('Who?'), 1)", chat=True)).answer == "Who?"


def test_each_turn_replays_with_the_variables_that_it_had(bank):
    bank.run("n = owed('b')\ndef twice(x):\n    return 2 * x\nanswer(n)")
    output = bank.turn("n = twice(n)\npay('a', n)\nanswer(n)")
    bank.turn("n = n + 1\nanswer(n)")
    ends = [state for state in bank.graph.get_state_history(THREAD) if not state.next]
    assert [same(through_json(state.values)).answer for state in ends] == [5, 4, 2]
    assert values(replay(ends[1], "pay('a', n + 5)").writes) == [("a", 7)]
    with pytest.raises(InputError, match=r"earlier turns: n, twice\. Give the thread's state"):
        replay(output)


def test_changes_that_a_review_left_out_stay_out(bank):
    changes = bank.run(CHAIN, review_changes=True)["__interrupt__"][0].value["changes"]
    output = bank.resume(APPROVE | {"skip": [changes[0]["id"]]})
    for result in (same(output), same(output, f"\n{CHAIN}")):
        assert statuses(result) == ["rejected", "rejected", "ok", "ok"]


def test_a_rejected_review_stops_only_the_program_that_was_rejected(bank):
    bank.run(LOOP, review_changes=True)
    output = bank.resume(REJECT)
    assert (statuses(same(output)), same(output).error) == (["rejected"], None)
    assert values(replay(output, "pay('a', 1)").added) == [("a", 1)]


@pytest.mark.parametrize(
    ("decision", "status"),
    [
        (REJECT, "rejected"),
        ({"type": "edit", "edited_action": {"args": {"who": "a", "amount": 9}}}, "ok"),
        ({"type": "respond", "message": "Done by hand."}, "rejected"),
    ],
)
def test_a_decision_on_a_call_is_replayed(bank, decision, status):
    bank.run("answer(pay('a', 1))", approve_tools=["pay"])
    result = same(bank.resume(decision))
    assert (values(result.writes), statuses(result)) == ([("a", 1)], [status])


def test_a_run_with_untrusted_tools_replays(bank):
    bank.run("print(owed('b'))", "pay('a', owed('b'))\nanswer('Paid.')", untrusted=["owed"])
    assert values(same(bank.resume(APPROVE)).writes) == [("a", 2)]


def test_a_dry_run_is_compared_by_its_planned_writes(bank):
    source = "n = owed('b')\nmail(str(pay('a', n)['id']))\nanswer(owed('c'))"
    output = bank.saved(source, dry_run=True)
    assert statuses(same(output)) == statuses(same(output, f"\n{source}")) == ["planned"] * 2
    assert values(replay(output, source.replace("'a', n", "'a', n + 1")).changed[0])[1] == ("a", 3)


def test_a_dry_run_with_a_read_that_needs_approval_replays(bank):
    source = "pay('a', 1)\nmail(str(owed('b')))"
    result = same(bank.run(source, given={"dry_run": True}, approve_tools=["owed"]))
    assert values(result.writes)[0] == ("a", 1)


def test_a_dry_run_keeps_what_it_read_between_its_writes(bank):
    source = (
        "for who in 'azb':\n    try:\n        pay(who, owed(who))\n"
        "    except KeyError:\n        mail(llm(who))"
    )
    output = through_json(bank.run(source, given={"dry_run": True}))
    assert values(same(output).writes) == values(output["changes"])
    result = replay(output, source.replace("owed(who)", "owed(who) * 2"))
    assert [values(pair)[1] for pair in result.changed] == [("a", 2), ("b", 4)]


def test_a_partial_dry_run_ends_where_its_rehearsal_did(bank):
    output = bank.saved("if pay('a', 1)['id']:\n    mail('Paid.')", dry_run=True)
    assert statuses(same(output)) == ["planned"]


def test_a_run_that_reached_its_budget_ends_there_again(bank):
    output = bank.run(LOOP, budget=Budget(tool_calls=3))
    assert (output["stop_reason"], values(same(output).writes)) == ("budget", [("a", 1)])


def test_a_recipe_takes_the_runs_arguments_unless_given_others(bank, tmp_path):
    (path := tmp_path / "settle.py").write_text(RECIPE)
    output = bank.run("", given={"recipe": "settle", "inputs": {"who": "b"}}, recipes=tmp_path)
    same(output, recipe=path)
    assert values(replay(output, inputs={"tip": "5"}).writes) == [("b", 7)]
    path.write_text(RECIPE.replace("+ tip", "* 10"))
    assert values(replay(output, recipe=str(path)).changed[0]) == [("b", 2), ("b", 20)]


def test_a_tool_that_the_run_does_not_describe_can_be_given(bank):
    output, calls = bank.saved("pay('a', 1)"), list(bank.calls)
    source = "pay('a', 1)\nmail('Paid.')\nowed('a')"
    with pytest.raises(PlanError, match="There is no mail"):
        replay(output, source)
    result = replay(output, source, tools=[bank.mail, declare(bank.owed, read_only=True)])
    assert (values(result.added), result.unrecorded["tool"]) == ([("Paid.",)], "owed")
    assert bank.calls == calls


@pytest.mark.parametrize("create", [create_rewoo, create_llm_compiler])
def test_a_run_of_another_pattern_is_refused(bank, create):
    model = ScriptedModel(lambda call: "#E1 = owed[a]" if call.prompt == "planner" else "Answer: 1")
    with pytest.raises(InputError, match="not a run of the pattern program"):
        replay(create(model, [bank.owed]).invoke({"task": "Go."}))


def test_bad_input_names_its_cause(bank, paid):
    for run, options, cause in [
        (bank.run(LOOP, review_changes=True), {}, "has not ended"),
        (bank.graph.get_state(THREAD), {}, "has not ended"),
        (bank.graph.get_state({"configurable": {"thread_id": "2"}}), {}, "has no run"),
        ("run.json", {}, "not a str"),
        (paid | {"results": {}}, {}, "not the whole output"),
        (paid, {"program": LOOP, "recipe": "a.py"}, "either"),
        (paid, {"inputs": [1]}, "must be a dict"),
        (paid, {"recipe": "none.py"}, "none.py"),
    ]:
        with pytest.raises(InputError, match=cause):
            replay(run, **options)


def test_a_loop_on_one_recorded_read_ends(paid, monkeypatch):
    monkeypatch.setattr("agentgraphs.program.offline.playback.MAX_CALLS", 20)
    assert replay(paid, "while owed('a'):\n    pass").unrecorded["tool"] == "owed"


@pytest.mark.slow
def test_each_call_of_a_long_run_is_identified_once(bank, monkeypatch):
    source = "for n in range(100):\n    mail(f'{n} {owed(\"a\")}')"
    output, identified, identify = bank.saved(source), [], recording.call_identity
    monkeypatch.setattr(recording, "call_identity", lambda *a: identified.append(a) or identify(*a))
    result = replay(output, source.replace("{n} ", "{n}: "))
    assert (len(result.changed), len(identified)) == (100, 201)
    assert "Changed: 90 more" in str(result)
