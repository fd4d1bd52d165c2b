"""A program that pauses many times goes on in new nodes, and makes the same calls."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs.program import stages
from agentgraphs.program.session import Session
from tests.program.shop import APPROVE, REJECT, Shop, used
from tests.program.shop import shop as shop

pytestmark = pytest.mark.sample(1)

GATED = {"approve_tools": ["pay"]}
# Each payment needs the last one's result, so no two can be asked about together.
CHAIN = """last = 'a'
for n in range({count}):
    print(n)
    last = pay(look(last[-1]) + str(n))
answer(last)"""
PAID = ["A0", "01", "12", "23", "34", "45", "56", "67"]


@pytest.fixture(params=["same process", "another process"])
def resume(request, shop):
    def decide(decision=APPROVE):
        if request.param == "another process":
            stages._kept.clear()
        return shop.resume(decision)

    return decide


def test_every_call_is_made_once_and_the_program_is_one_round(shop, resume):
    shop.run(CHAIN.format(count=8), **GATED)
    output = [resume() for _ in PAID][-1]
    assert (shop.paid, len(shop.looked), output["answer"]) == (PAID, 2 * 8, "paid 67")
    assert [one["printed"].split() for one in output["rounds"]] == [list("01234567")]
    assert (used(output), len(output["steps"]), len(output["changes"])) == ((1, 16, 16), 16, 8)
    assert shop.graph.get_state(shop.config).values["_turn"]["id"] not in stages._kept


def test_a_rejection_in_an_earlier_stage_is_not_asked_about_again(shop, resume):
    refused = "try:\n    list(pay('x'))\nexcept PermissionError:\n    pass\n"
    shop.run(refused + CHAIN.format(count=4).replace("answer(last)", refused), **GATED)
    output = [resume(decision) for decision in [REJECT, *[APPROVE] * 4]][-1]
    assert [change["status"] for change in output["changes"]] == [
        "rejected",
        *["ok"] * 4,
        "rejected",
    ]


def test_an_edit_in_an_earlier_stage_makes_the_programs_answer_stale(shop, resume):
    shop.run(CHAIN.format(count=5), **GATED)
    resume({"type": "edit", "edited_action": {"name": "pay", "args": {"who": "z"}}})
    assert [resume() for _ in range(4)][-1]["answer"] == "Explained."


def test_a_program_is_reviewed_once(shop):
    shop.run(CHAIN.format(count=5), review_plan=True, **GATED)
    outputs = [shop.resume(APPROVE) for _ in range(6)]
    assert [o["__interrupt__"][0].value["type"] for o in outputs[:5]] == ["tool_approval"] * 5
    assert outputs[-1]["answer"] == "paid 34"


def test_a_rewind_to_an_earlier_stage_pays_nothing_twice():
    shop = Shop()
    shop.run(CHAIN.format(count=8), **GATED)
    for _ in range(7):
        shop.resume(APPROVE)
    states = shop.graph.get_state_history(shop.config)
    second_stage = next(state for state in states if len(state.values["steps"]) == 6)
    output = shop.graph.invoke(None, second_stage.config)
    while "__interrupt__" in output:
        output = shop.decide_all(output)
    assert (shop.paid, output["answer"]) == (PAID, "paid 67")


@pytest.mark.slow
def test_a_late_resume_replays_and_reads_back_no_more_than_an_early_one(monkeypatch):
    work = []

    class Counting(InMemorySaver):
        def get_tuple(self, config):
            stored = super().get_tuple(config)
            work.extend(stored.pending_writes if stored else ())
            return stored

        def list(self, *args, **kwargs):
            for stored in super().list(*args, **kwargs):
                work.extend(stored.pending_writes)
                yield stored

    give = Session.give
    monkeypatch.setattr(Session, "give", lambda *args: work.append(1) or give(*args))
    shop, totals = Shop(), []
    shop.run(CHAIN.format(count=61), checkpointer=Counting(), **GATED)
    for _ in range(60):
        shop.resume(APPROVE)
        totals.append(len(work))
    assert totals[59] - totals[44] < 1.3 * (totals[29] - totals[14])


def test_a_program_of_many_calls_goes_on_in_stages_and_keeps_its_files(shop, monkeypatch):
    monkeypatch.setattr("agentgraphs.program.execution.CALLS_PER_STAGE", 6)
    source = CHAIN.format(count=8).replace(
        "print(n)", "with open('log', 'a') as f: f.write(str(n))"
    )
    output = shop.run(source.replace("answer(last)", "answer(open('log').read())"))
    assert (shop.paid, len(shop.looked), output["answer"]) == (PAID, 8, "01234567")
    nodes = [state.next for state in shop.graph.get_state_history(shop.config)]
    assert (nodes.count(("tool",)), len(output["rounds"]), len(output["files"])) == (3, 1, 1)
