"""A write that looks like a repeat is held and the model is told. If it asks again, it is made."""

import pytest

from agentgraphs import create_adaptive, create_llm_compiler, create_program
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

SPELLINGS = ["order=1, amount=5.0", 'order="1", amount=5', 'order=1, amount=5, note=""']
FIVE = "order=1, amount=5"
HELD = "looks like a repeat"


def compiler(*rounds):
    plans = ["".join(f"{n}. pay({args})\n" for n, args in enumerate(one, 1)) for one in rounds]
    return run(create_llm_compiler, *with_between(plans, "Replan: More."))


def adaptive(*rounds):
    plans = ["".join(f"#E{n} = pay[{args}]\n" for n, args in enumerate(one, 1)) for one in rounds]
    return run(create_adaptive, *with_between(plans, "Missing: more"))


def program(*rounds):
    sources = ["".join(f"pay({args})\n" for args in one) + "1 / 0" for one in rounds]
    return run(create_program, *(f"```python\n{source}\n```" for source in sources))


def with_between(plans, verdict):
    return [reply for plan in plans for reply in (verdict, plan)][1:]


def run(create, *replies):
    """The payments, the output and the model's last prompt."""
    paid, replies = [], iter(replies)

    def pay(order: int, amount: float, note: str = ""):
        paid.append((order, amount))
        return "receipt"

    model = ScriptedModel(lambda _: next(replies, "Answer: done"))
    return paid, create(model, [pay]).invoke({"task": "Pay."}), model.calls[-1].text


@pytest.fixture(params=[compiler, adaptive, program])
def in_rounds(request):
    """Run a pattern whose model plans these calls of `pay`, one list for each round."""
    return request.param


@pytest.mark.parametrize("again", SPELLINGS)
def test_a_repeat_is_held_however_it_is_spelt(in_rounds, again):
    paid, output, told = in_rounds([FIVE], [again])
    assert paid == [(1, 5)]
    assert [change["status"] for change in output["changes"]] == ["ok"]
    assert HELD in told
    assert "was made (receipt)" in told


def test_it_is_made_if_the_model_asks_again(in_rounds):
    paid, output, _ = in_rounds([FIVE], [FIVE], [FIVE])
    assert paid == [(1, 5), (1, 5)]
    assert [change["status"] for change in output["changes"]] == ["ok", "ok"]


def test_the_writes_after_a_held_one_wait_for_the_next_plan(in_rounds):
    other = "order=2, amount=7"
    assert in_rounds([FIVE], [FIVE, other])[0] == [(1, 5)]
    assert in_rounds([FIVE], [FIVE, other], [other])[0] == [(1, 5), (2, 7)]


def test_the_same_write_twice_in_one_plan_is_meant(in_rounds):
    paid, _, told = in_rounds([FIVE, FIVE])
    assert paid == [(1, 5), (1, 5)]
    assert HELD not in told


def test_a_plan_that_is_written_again_after_a_mistake_makes_its_write_once():
    first = f"1. pay({FIVE})\n"
    paid, output, told = run(create_llm_compiler, first + "2. teleport()\n", first)
    assert (paid, [result["value"] for result in output["results"].values()]) == (
        [(1, 5)],
        ["receipt"],
    )
    assert HELD not in told


@pytest.mark.parametrize("language", ["python", "", "text"])
def test_code_that_is_only_quoted_does_not_run(language):
    quoting = f"You could run:\n```{language}\npay(1, 5)\n```\nWhich order do you mean?"
    paid, *_ = run(create_program, quoting, "Which order do you mean?")
    assert paid == []
