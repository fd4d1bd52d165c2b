"""A program is stopped before a write that looks like a repeat, or that follows a person's edit."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import PlanError, create_program
from agentgraphs.core.state import Result, Step
from agentgraphs.program.functions import Request
from agentgraphs.program.replay import ReplayLog
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, Shop, waiting
from tests.program.shop import shop as shop

pytestmark = pytest.mark.sample(1)

EDIT = {"type": "edit", "edited_action": {"name": "pay", "args": {"who": "z"}}}
RESPOND = {"type": "respond", "message": "No, do not pay."}


def test_a_repeat_is_held_and_made_only_if_the_planner_asks_again(shop):
    output = shop.run("pay('a')\n1 / 0", "x = 1\npay('a')\npay('b')", "pay('a')\nanswer(x)")
    assert (shop.paid, output["answer"]) == (["a", "a"], "1")
    assert [one.get("held", False) for one in output["rounds"]] == [False, True, False]
    for fact in ("line 2", "looks like a repeat", "paid a"):
        assert fact in shop.model.calls[2].question


def test_one_word_from_the_planner_is_good_for_one_repeat():
    shop = Shop()
    shop.run("pay('a')", "pay('a')", "pay('a')", "pay('a')", "answer(1)")
    assert shop.paid == ["a", "a"]


def test_equal_calls_of_one_program_are_meant_and_none_is_skipped_after_an_error():
    first = "rows = ['9', 'x', '9']\nfor n, row in enumerate(rows):\n    pay(str(int(row)))"
    rest = "for row in rows[n + 1 :]:\n    pay(row)\nanswer('Done.')"
    shop = Shop()
    shop.run(first, rest, "pay(row)\npay('7')\npay('7')\nanswer('Done.')")
    assert shop.paid == ["9", "9", "7", "7"]


def test_a_line_that_wrote_before_an_error_is_held_although_its_arguments_differ():
    account = {"balance": 100}

    def balance():
        return account["balance"]

    def set_balance(to: int):
        account["balance"] = to

    debit, shop = "set_balance(balance() - 30)\n", Shop()
    shop.run(
        debit + "1 / 0", debit, "answer(1)", tools=[balance, set_balance], read_only=["balance"]
    )
    assert account == {"balance": 70}
    assert 'set_balance[{"to": 70}] was made' in shop.model.calls[2].question


@pytest.mark.parametrize("handler", ["except Exception", "except", "finally"])
def test_a_program_cannot_catch_the_stop_and_carry_on(handler):
    again = f"try:\n    pay('a')\n{handler}:\n    pay('b')\nanswer('Paid twice.')"
    shop = Shop()
    output = shop.run("pay('a')", again, "answer('Paid once.')")
    assert (shop.paid, output["answer"]) == (["a"], "Paid once.")


def test_a_retry_loop_does_not_repeat_a_write_whose_outcome_is_unknown():
    charges = []

    def charge():
        charges.append(1)
        raise ConnectionResetError

    loop = "for _ in range(3):\n    try:\n        charge()\n    except OSError:\n        pass"
    output = Shop().run(loop, "answer('Unsure.')", tools=[charge])
    assert (charges, [change["status"] for change in output["changes"]]) == ([1], ["unknown"])


@pytest.mark.parametrize("decision", [EDIT, RESPOND], ids=["edit", "respond"])
def test_no_later_write_is_made_until_the_planner_has_seen_a_decision(shop, decision):
    mails = []

    def mail(text: str):
        mails.append(text)

    sources = "if pay('a'):\n    mail('Paid a.')", "mail('Changed.')\nanswer('ok')"
    shop.run(*sources, tools=[mail], approve_tools=["pay"])
    shop.resume(decision)
    assert mails == ["Changed."]
    assert ("who='z'" if decision is EDIT else "do not pay") in shop.model.calls[1].question


def test_a_saved_program_fails_in_place_of_that_and_its_stale_answer_is_not_given():
    shop = Shop().build(approve_tools=["pay"], read_only=[])
    shop.start(saved_plan="pay('a')\nlook('b')\nanswer('Paid a.')")
    assert (shop.resume(EDIT)["stop_reason"], shop.looked) == ("failed", [])
    shop.start(saved_plan="pay('c')\nanswer('Paid c.')")
    answer = shop.resume(RESPOND)["answer"]
    assert "Paid c." not in answer and "not made" in answer


def test_the_other_approved_calls_of_a_loop_follow_an_edit():
    shop = Shop()
    asked = waiting(shop.run("for who in 'abc':\n    pay(who)\nanswer(1)", approve_tools=["pay"]))
    shop.resume({pause.id: EDIT if who == "a" else APPROVE for who, pause in asked.items()})
    assert shop.paid == ["z", "b", "c"]


def test_a_tool_that_changed_during_a_pause_is_named_and_not_called_again(thread):
    charges, saver = [], InMemorySaver()

    def build(charge):
        charge.__name__ = "charge"
        return create_program(ScriptedModel([]), [charge], checkpointer=saver)

    source = "charge(5)\nanswer(ask_user('Sure?'))"
    build(lambda amount: charges.append(amount)).invoke({"task": "t", "saved_plan": source}, thread)
    with pytest.raises(PlanError, match=r"charge.*amount.*has changed"):
        build(lambda euros: charges.append(euros)).invoke(Command(resume="Yes"), thread)
    assert charges == [5]


def test_a_replay_that_makes_another_call_is_noticed():
    step = Step(id="E1", purpose="", tool="pay", args={"who": "a"}, after=[], line=1, round=1)
    result = Result(status="ok", value="paid a", error=None, started=0, seconds=0)
    with pytest.raises(PlanError, match="not the call that was saved as E1"):
        ReplayLog([step], {"E1": result}, 0).result_for(Request("write", "pay", {"who": "b"}))


class Missing(KeyError):
    pass


@pytest.mark.parametrize(
    ("error", "caught"),
    [
        (Missing("k"), "KeyError k"),
        (UnicodeError("bad"), "ValueError bad"),
        (TimeoutError("secret"), "TimeoutError TimeoutError"),
        (ValueError("TimeoutError: no"), "ValueError TimeoutError: no"),
        (RuntimeError("secret"), "RuntimeError RuntimeError"),
    ],
)
def test_a_tools_exception_is_caught_by_its_class_and_not_by_its_words(error, caught):
    def fail():
        raise error

    source = (
        "try:\n    fail()\nexcept Exception as e:\n    answer(f'{type(e).__name__} {e.args[0]}')"
    )
    assert Shop().run(source, tools=[fail], read_only=["fail"])["answer"] == caught
