"""One review for all of a program's writes, dry runs, and approvals that stay true."""

import asyncio
import itertools
from decimal import Decimal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, InputError, ToolError, create_program, create_rewoo
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, REJECT, code

pytestmark = pytest.mark.sample(1)

THREAD = {"configurable": {"thread_id": "1"}}
LOOP = "for who in 'abc':\n    pay(who, owed(who))\nanswer('Paid all.')"
CHAIN = """for who in 'ab':
    receipt = pay(who, owed(who))
    assert receipt['id']
    mail(f"Receipt {receipt['id']}", ref=receipt['id'])
answer('Paid ' + str(sum(r['id'] for r in [receipt])))"""


class Bank:
    def __init__(self, is_async):
        self.debts, self.made, self.is_async = {"a": 1, "b": 2, "c": 3}, [], is_async

    def owed(self, who: str) -> int:
        """What someone is owed."""
        return self.debts[who]

    def pay(self, who: str, amount: int):
        """Pay someone."""
        self.made.append((who, amount))
        self.debts[who] = 0
        return {"id": len(self.made) + 100}

    def mail(self, text: str, ref: int = 0):
        """Send a mail."""
        self.made.append((text, ref))

    def start(self, *sources, given=(), **options):
        later = iter(map(code, sources[1:]))
        script = {"planner": [code(sources[0])], "replan": lambda _: next(later, "In words.")}
        script |= {"solver": lambda _: "Explained.", "worker": lambda call: call.question.upper()}
        self.model = ScriptedModel(script)
        options = {"review_changes": True, "checkpointer": InMemorySaver()} | options
        tools = [self.owed, self.pay, self.mail]
        self.graph = create_program(self.model, tools, read_only=["owed"], **options)
        return self.invoke({"task": "Go.", **dict(given)})

    def invoke(self, given):
        if self.is_async:
            return asyncio.run(self.graph.ainvoke(given, THREAD))
        return self.graph.invoke(given, THREAD)

    def resume(self, decision):
        return self.invoke(Command(resume=decision))

    def asked(self, prompt):
        return [call.question for call in self.model.calls if call.prompt == prompt]


@pytest.fixture(params=[False, True], ids=["invoke", "ainvoke"])
def bank(request):
    return Bank(request.param)


def review(output):
    [pause] = output["__interrupt__"]
    return pause.value


def shown(output):
    return [tuple(change["args"].values()) for change in review(output)["changes"]]


def test_all_writes_are_shown_in_one_pause_and_then_made_in_order(bank):
    output = bank.start(LOOP)
    assert (review(output)["type"], review(output)["complete"]) == ("change_review", True)
    assert (shown(output), bank.made) == ([("a", 1), ("b", 2), ("c", 3)], [])
    first = review(output)["changes"][0]
    assert (first["line"], first["sources"]) == (2, {"who": [], "amount": ["owed"]})
    done = bank.resume(APPROVE | {"by": "sue"})
    assert (done["answer"], bank.made) == ("Paid all.", shown(output))
    assert [change["decision"]["by"] for change in done["changes"]] == ["sue"] * 3
    assert [step["tool"] for step in done["steps"]] == ["owed", "pay"] * 3


def test_a_rejection_cannot_be_caught(bank):
    bank.start("for who in 'ab':\n    try:\n        pay(who, 1)\n    except:\n        mail('No.')")
    output = bank.resume(REJECT | {"message": "Not today"})
    assert (bank.made, output["stop_reason"]) == ([], "rejected")
    assert output["answer"] == "A person rejected these changes. Not today. Made: nothing."


def test_an_argument_from_a_result_is_shown_as_that_and_covers_the_real_value(bank):
    output = bank.start(CHAIN)
    first = review(output)["changes"][0]["id"]
    assert shown(output)[1] == (f"Receipt <result of {first}['id']>", f"<result of {first}['id']>")
    assert review(output)["complete"]
    assert bank.resume(APPROVE)["answer"] == "Paid 103"
    assert bank.made == [("a", 1), ("Receipt 101", 101), ("b", 2), ("Receipt 103", 103)]


@pytest.mark.parametrize("place", [0, 2])
def test_a_change_that_is_left_out_takes_those_that_need_it(bank, place):
    changes = review(bank.start(CHAIN))["changes"]
    output = bank.resume(APPROVE | {"skip": [changes[place]["id"]]})
    assert bank.made == [("a", 1) if place else ("b", 2), ("Receipt 101", 101)]
    assert (output["answer"], output["stop_reason"]) == ("Explained.", "done")
    assert sorted(c["status"] for c in output["changes"]) == ["ok", "ok", "rejected", "rejected"]
    assert "left this change out" in bank.asked("solver")[0]


@pytest.mark.parametrize("skips", [0, 1])
def test_no_variable_that_may_count_a_left_out_change_is_kept(bank, skips):
    output = bank.start("paid = 0\nfor who in 'ab':\n    pay(who, 1)\n    paid += 1\nanswer(paid)")
    skip = [change["id"] for change in review(output)["changes"][:skips]]
    [one] = bank.resume(APPROVE | {"skip": skip})["rounds"]
    assert "paid" in one["dropped" if skips else "variables"]


def test_a_saved_program_says_what_was_really_done_with_no_model(bank):
    changes = review(bank.start("", given={"saved_plan": LOOP}))["changes"]
    output = bank.resume(APPROVE | {"skip": [changes[1]["id"]]})
    assert output["answer"].endswith("Made: pay (2). Not made: pay (1).")
    assert bank.model.calls == []


def test_a_chat_clients_decisions_leave_out_those_that_it_rejects(bank):
    request = review(bank.start(LOOP, chat=True))
    assert [action["args"]["who"] for action in request["action_requests"]] == [*"abc"]
    assert "pay (3)" in request["description"]
    bank.resume({"decisions": [APPROVE, REJECT | {"message": "b has moved."}, APPROVE]})
    assert bank.made == [("a", 1), ("c", 3)]
    assert "b has moved." in bank.model.calls[-1].text


@pytest.mark.parametrize(
    "decision",
    [
        APPROVE | {"skip": ["nothing"]},
        APPROVE | {"skip": "abc"},
        APPROVE | {"reasons": "abc"},
        APPROVE | {"args": {}},
        {"type": "edit"},
        {"decisions": [APPROVE, APPROVE]},
        "yes",
    ],
)
def test_a_decision_that_cannot_be_used_asks_again(bank, decision):
    bank.start(LOOP)
    assert review(bank.resume(decision))["error"]
    assert bank.made == []
    assert bank.resume(APPROVE)["answer"] == "Paid all."


@pytest.mark.parametrize("who", "ac")
def test_data_that_changes_during_the_pause_is_shown_again_before_any_write(bank, who):
    left_out = review(bank.start(LOOP))["changes"][1]["id"]
    bank.debts[who] = 9
    output = bank.resume(APPROVE | {"skip": [left_out]})
    assert (review(output)["changed"], bank.made) == (True, [])
    assert shown(output) == [("a", bank.debts["a"]), ("c", bank.debts["c"])]
    bank.resume(APPROVE)
    assert bank.made == shown(output)


@pytest.mark.parametrize("source", [LOOP, CHAIN.replace("'ab'", "'abc'")])
@pytest.mark.parametrize("moved", ["b", "bc"])
def test_a_change_that_was_left_out_stays_out_when_its_own_data_changes(bank, source, moved):
    [left_out] = [
        c["id"] for c in review(bank.start(source))["changes"] if "b" in c["args"].values()
    ]
    bank.debts |= dict.fromkeys(moved, 9)
    output = bank.resume(APPROVE | {"skip": [left_out]})
    if "c" in moved:
        payments = [change for change in review(output)["changes"] if change["tool"] == "pay"]
        assert [(c["args"]["who"], "changed" in c) for c in payments] == [("a", False), ("c", True)]
        output = bank.resume(APPROVE)
    assert [who for who, _ in bank.made if len(who) == 1] == ["a", "c"]
    assert next(c for c in output["changes"] if c["status"] == "rejected")["args"]["who"] == "b"


def test_another_record_does_not_pass_for_the_one_that_was_left_out(bank):
    output = bank.start("for who in 'abc':\n    if owed(who) < 3:\n        pay(who, 1)")
    bank.debts |= {"a": 3, "c": 1}
    assert shown(skipping_the_first(bank, output)) == [("b", 1), ("c", 1)]


def test_a_misspelt_skip_approves_nothing(bank):
    first = review(bank.start(LOOP))["changes"][0]["id"]
    assert 'only "skip"' in review(bank.resume(APPROVE | {"skips": [first]}))["error"]
    assert bank.made == []


def test_with_no_recheck_the_writes_are_those_that_were_shown(bank):
    output = bank.start(LOOP)
    bank.debts = dict.fromkeys("abc", 9)
    bank.resume(APPROVE | {"recheck": False})
    assert bank.made == shown(output)


def test_no_reply_of_a_model_is_paid_for_twice(bank):
    bank.start("for who in 'abc':\n    mail(llm(f'{who} {owed(who)}'))\nanswer(llm('end'))")
    bank.debts["b"] = 9
    bank.resume(APPROVE)
    bank.resume(APPROVE)
    assert sorted(bank.asked("worker")) == ["a 1", "b 2", "b 9", "c 3", "end"]
    assert [text for text, _ in bank.made] == ["A 1", "B 9", "C 3"]


@pytest.mark.parametrize(
    "source",
    [
        "if pay('a', 1)['id'] > 100:\n    pay('b', 2)",
        "receipt = pay('a', 1)\nif receipt.get('id'):\n    pay('b', 2)",
        "if pay('a', 1)['id'] == 101:\n    pay('b', 2)",
        "pay('b', pay('a', 1)['id'] + -99)",
        "pay('a', 1)\nassert owed('a') == 0\npay('b', 2)",
        "while owed('a'):\n    pay('a', 1)\npay('b', 2)",
        "pay('a', 1)\nwhile owed('a'):\n    pass\npay('b', 2)",
    ],
)
def test_what_depends_on_a_writes_effect_is_a_later_review(bank, source):
    output = bank.start(f"{source}\nanswer('Done.')")
    assert (shown(output), review(output)["complete"]) == ([("a", 1)], False)
    output = bank.resume(APPROVE)
    assert (shown(output), review(output)["complete"], bank.made) == ([("b", 2)], True, [("a", 1)])
    assert bank.resume(APPROVE)["answer"] == "Done."


def test_an_error_that_the_rehearsal_meets_goes_back_to_the_planner(bank):
    broken = "for who in 'abz':\n    mail(llm(who), owed(who))"
    output = bank.start(broken, broken.replace("abz", "ab"))
    assert "KeyError: 'z'" in bank.asked("replan")[0]
    assert (shown(output), bank.made) == ([("A", 1), ("B", 2)], [])
    assert sorted(bank.asked("worker")) == [*"abz"]


def cap(changes):
    total = sum(change["args"]["amount"] for change in changes)
    if total > 5:
        raise ToolError(f"{total} is over the limit.")
    return total > 3


def test_a_rule_lets_pass_asks_or_refuses_and_counts_the_turns_earlier_writes(bank):
    output = bank.start("print(pay('a', 3))", "pay('b', 3)", "pay('b', 1)", review_changes=cap)
    assert "6 is over the limit." in bank.asked("replan")[1]
    assert (shown(output), bank.made) == ([("b", 1)], [("a", 3)])


def test_a_rule_gets_arguments_with_their_tools_types_also_beside_a_placeholder(bank):
    def pay(amount: Decimal, after: int = 0):
        """Pay."""
        bank.made.append(amount)
        return 1

    bank.pay = pay
    first = "from decimal import Decimal\nprint(pay(Decimal('2.50')))"
    bank.start(first, "pay(Decimal('2.50'), pay(Decimal('0.01')))", review_changes=cap)
    assert "5.01 is over the limit." in bank.asked("replan")[1]
    assert bank.made == [Decimal("2.50")]


def test_a_rule_that_trips_on_a_placeholder_is_logged_and_a_person_decides(bank, caplog):
    assert len(shown(bank.start("pay('b', pay('a', 1)['id'])", review_changes=cap))) == 2
    assert "The rule for changes failed" in caplog.text


def test_a_rule_cannot_let_a_gated_or_untrusted_call_pass(bank):
    for options in ({"approve_tools": ["pay"]}, {"untrusted": ["owed"]}):
        output = bank.start(LOOP, review_changes=lambda _: False, **options)
        assert len(shown(output)) == 3
    assert review(output)["changes"][0]["untrusted"] == ["amount"]
    assert bank.resume(APPROVE)["answer"] == "Paid all."


@pytest.mark.parametrize("options", [{}, {"approve_tools": ["pay"]}, {"review_changes": False}])
def test_a_dry_run_lists_the_writes_and_needs_no_checkpointer(bank, options):
    output = bank.start(LOOP, given={"dry_run": True}, checkpointer=None, **options)
    assert [(c["status"], c["args"]["who"]) for c in output["changes"]] == [
        ("planned", w) for w in "abc"
    ]
    assert output["answer"] == "This was a dry run, and nothing was changed. Planned: pay (3)."
    assert (bank.made, output["stop_reason"]) == ([], "done")


def test_a_pattern_with_no_dry_run_refuses_one():
    bank = Bank(False)
    graph = create_rewoo(ScriptedModel(["#E1 = mail[Hi]", "Sent."]), [bank.mail])
    with pytest.raises(InputError, match="dry run"):
        graph.invoke({"task": "Go.", "dry_run": True})
    assert bank.made == []


def test_a_review_needs_a_checkpointer(bank):
    with pytest.raises(ConfigError, match="checkpointer"):
        bank.start(LOOP, checkpointer=None)


GATED = {"review_changes": False, "approve_tools": ["pay"]}


def approve_all(bank, output):
    return bank.resume({pause.id: APPROVE for pause in output["__interrupt__"]})


def test_approvals_are_gathered_past_reads_models_and_try(bank):
    body = "    try:\n        pay(llm(who), owed(who))\n    except ValueError:\n        pass"
    output = bank.start(f"for who in 'abc':\n{body}\nanswer('Done.')", **GATED)
    assert len(output["__interrupt__"]) == 3
    assert approve_all(bank, output)["answer"] == "Done."
    assert (bank.made, len(bank.asked("worker"))) == ([("A", 1), ("B", 2), ("C", 3)], 3)


@pytest.mark.parametrize(("who", "chat"), [("a", False), ("c", False), ("a", True)])
def test_an_approval_does_not_write_a_figure_that_has_changed(bank, who, chat):
    output = bank.start(LOOP, chat=chat, **GATED)
    bank.debts[who] = 9
    output = approve_all(bank, output)
    assert ([pause.value["args"] for pause in output["__interrupt__"]], bank.made) == (
        [{"who": who, "amount": 9}],
        [],
    )


def test_an_approval_that_comes_later_than_the_rest_is_checked_again(bank):
    first, *others = bank.start(LOOP, **GATED)["__interrupt__"]
    bank.resume({first.id: APPROVE})
    bank.debts["b"] = 9
    output = bank.resume({pause.id: APPROVE for pause in others})
    assert bank.made == [("a", 1)]
    approve_all(bank, output)
    assert bank.made == [("a", 1), ("b", 9), ("c", 3)]


@pytest.mark.parametrize("budget", [Budget(tool_calls=6), Budget(steps=6)])
def test_a_budget_that_fits_the_job_fits_its_review(bank, budget):
    bank.start(LOOP, budget=budget)
    output = bank.resume(APPROVE)
    assert (output["stop_reason"], len(bank.made), output["usage"]["tool_calls"]) == ("done", 3, 6)


def test_a_review_lists_no_change_that_the_budget_rules_out(bank):
    [pause] = bank.start(LOOP, budget=Budget(tool_calls=4))["__interrupt__"]
    assert (len(pause.value["changes"]), pause.value["complete"]) == (2, False)
    assert (bank.resume(APPROVE)["stop_reason"], len(bank.made)) == ("budget", 2)


def skipping_the_first(bank, output):
    return bank.resume(APPROVE | {"skip": [output["__interrupt__"][0].value["changes"][0]["id"]]})


@pytest.mark.parametrize("options", [{}, {"review_changes": False, "approve_tools": ["pay"]}])
def test_a_program_goes_on_past_a_later_pause_after_the_data_changed(bank, options):
    source = "if pay('a', owed('a'))['id'] > 0:\n    pay('b', 2)\nanswer('Done.')"
    output = bank.start(source, **options)
    bank.debts["a"] = 9
    while pauses := output.get("__interrupt__"):
        output = bank.resume({pauses[-1].id: APPROVE})
    assert (output["answer"], bank.made) == ("Done.", [("a", 9), ("b", 2)])


def test_leaving_a_change_out_does_not_drop_an_equal_one_that_nobody_saw(bank):
    output = skipping_the_first(bank, bank.start("while owed('a'):\n    pay('a', 1)"))
    assert (shown(output), bank.made) == ([("a", 1)], [])


@pytest.mark.parametrize(
    "use",
    [
        "mail(str(r['id']).upper())",
        "mail(f\"{r['id']}\"[:2])",
        "mail(str('error' in str(r)))",
        "import re\nmail(re.sub(r'\\D', '', str(r['id'])))",
        "mail(str(r['id'])[0])",
        "mail('-'.join(str(r['id'])))",
        "mail({101: 'vip'}.get(r['id'], 'plain'))",
        "mail(str(isinstance(r, dict)))",
        "mail(str(r.get('id') is None))",
        "mail(str(any([r['id']])))",
        "try:\n    mail(str(r['id'] * 2))\nexcept Exception:\n    mail('Failed.')",
        "try:\n    if r['id']:\n        mail('Paid.')\nexcept:\n    pass",
    ],
)
def test_nothing_is_shown_or_made_that_was_worked_out_from_a_placeholder(bank, use):
    output = bank.start(f"r = pay('a', 1)\n{use}")
    assert (shown(output), output["__interrupt__"][0].value["complete"]) == ([("a", 1)], False)
    assert "__interrupt__" not in skipping_the_first(bank, output) and not bank.made


def test_a_list_is_partial_if_the_program_reads_what_it_has_changed(bank):
    output = bank.start("pay('a', 1)\nif owed('a') == 0:\n    mail('Settled.')")
    assert not output["__interrupt__"][0].value["complete"]


def test_a_call_that_cannot_be_made_is_not_reviewed(bank):
    source = "try:\n    pay('a', [owed('a')][:] or 1)\nexcept Exception:\n    pay('b', 2)"
    assert shown(bank.start(source)) == [("b", 2)]
    assert "__interrupt__" not in bank.resume(APPROVE) and bank.made == [("b", 2)]


def test_a_task_that_is_sent_again_shows_only_the_changes_that_are_still_to_make(bank):
    job = {"saved_plan": "if pay('a', 1)['id']:\n    pay('b', 2)"}
    bank.start("", given=job)
    assert shown(bank.resume(APPROVE)) == shown(bank.invoke({"task": "Go.", **job})) == [("b", 2)]
    bank.resume(APPROVE)
    assert bank.made == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("decision", [APPROVE, REJECT])
def test_every_change_of_a_review_is_recorded_under_the_id_that_was_shown(bank, decision):
    ids = [change["id"] for change in review(bank.start(LOOP))["changes"]]
    assert [change["id"] for change in bank.resume(decision)["changes"]] == ids


def test_a_dry_run_says_if_the_rule_would_refuse(bank):
    def refuse(changes):
        raise ToolError("Too many.")

    output = bank.start(LOOP, given={"dry_run": True}, review_changes=refuse)
    assert len(output["changes"]) == 3 and "would refuse them: Too many." in output["answer"]


def test_a_review_marks_a_call_that_an_earlier_turn_may_have_made(bank):
    def pay(who: str, amount: int):
        """Pay someone."""
        raise ConnectionError("Reset.")

    bank.pay, job = pay, {"saved_plan": LOOP}
    bank.start("", given=job)
    bank.resume(APPROVE)
    output = bank.invoke({"task": "Again.", **job})
    changes = review(output)["changes"]
    assert [change.get("in_doubt") for change in changes] == [True, None, None]
    assert "Change 1: The same call was tried" in review(output)["description"]


@pytest.mark.parametrize("options", [{}, {"review_changes": False, "approve_tools": ["pay"]}])
def test_a_read_that_never_repeats_cannot_keep_a_job_from_being_approved(bank, options):
    prices = itertools.count()

    def owed(who: str) -> int:
        """A live figure."""
        return next(prices)

    bank.owed = owed
    output = bank.start("for who in 'ab':\n    pay(who, owed(who))\nanswer('Paid.')", **options)
    for is_final in (False, False, True):
        pauses = output["__interrupt__"]
        assert ("keeps changing" in pauses[-1].value["description"], bank.made) == (is_final, [])
        output = bank.resume({pause.id: APPROVE for pause in pauses})
    actions = [action for pause in pauses for action in pause.value["action_requests"]]
    assert bank.made == [tuple(action["args"].values()) for action in actions]
