"""Stored changes, reviews, variables and files do what they did. `shop.py` made the threads."""

from contextlib import ExitStack

import pytest
from langgraph.types import Command

from agentgraphs import read_changes, replay, undo
from tests.released.fixtures import kept, recorded
from tests.released.scenarios import ALL
from tests.released.shop import Shop, ask_about, said, statuses
from tests.released.threads import APPROVE, THREAD, database

RELEASES = recorded("shop")
READ = "low_stock(larder)"
ORDERS = ["order(quince)", "order(sorrel)", "order(tahini)"]
EVERY_STATUS = [
    *["mace ok", "yuzu undone"],
    *["quince ok", "sumac failed", "saffron rejected"],
    *["sorrel ok", "tahini unknown"],
]
STOCK = (
    "[['quince', 'sorrel', 'tahini'], Decimal('19.00'), datetime.date(2030, 2, 1), {7}, "
    f"(1, b'yuzu'), {{2: {2**64}}}]"
)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture(params=RELEASES)
def reopen(request):
    """Opens a thread with one of a shop's graphs, and checks that its record of writes is whole."""
    with ExitStack() as stack:

        def reopen(name, build, **keywords):
            stored = RELEASES[request.param][name]
            graph = build(stack.enter_context(database(stored["dump"])), **keywords)
            assert kept(read_changes(graph, THREAD), stored["changes"]) == stored["changes"]
            return graph

        yield reopen


def asked(graph):
    """The items of the changes that the thread's review lists, and their ids."""
    [review] = graph.get_state(THREAD).interrupts
    return {change["args"]["item"]: change["id"] for change in review.value["changes"]}


def test_the_record_holds_every_status(reopen, shop):
    changes = read_changes(reopen("every_status", shop.program), THREAD)
    assert statuses(changes) == EVERY_STATUS
    mace, _, _, sumac, saffron, *_ = changes
    assert "Already sent." in mace["undo_error"] and "Sold out." in sumac["error"]
    assert saffron["decision"] == {"type": "reject", "message": "Too dear."}


@pytest.mark.slow
def test_a_resume_after_a_kill_during_a_write_repeats_nothing(reopen, shop):
    graph = reopen("every_status", shop.program, **ask_about("saffron"))
    output = graph.invoke(None, THREAD)
    assert shop.calls == ["model"]
    assert statuses(output["changes"]) == ["sorrel ok", "tahini unknown"]
    assert statuses(read_changes(graph, THREAD)) == EVERY_STATUS


@pytest.mark.slow
def test_stored_writes_are_undone_once(reopen, shop):
    graph = reopen("every_status", shop.program)
    _, yuzu, quince, *_ = read_changes(graph, THREAD)
    undo(graph, THREAD)
    undo(graph, THREAD, ids=[yuzu["id"], quince["id"]])
    assert shop.calls == ["cancel(sorrel, RCPT-sorrel)", "cancel(quince, RCPT-quince)"]
    undone = [one for one in statuses(read_changes(graph, THREAD)) if "undone" in one]
    assert undone == ["yuzu undone", "quince undone", "sorrel undone"]


def test_a_review_is_approved_without_another_pause(reopen, shop):
    graph = reopen("at_a_review", shop.program, review_changes=True)
    assert list(asked(graph)) == ["quince", "sorrel", "tahini"]
    output = graph.invoke(Command(resume=APPROVE), THREAD)
    assert (output["answer"], shop.calls) == (ALL, [READ, *ORDERS])


@pytest.mark.slow
def test_a_change_is_left_out_by_its_stored_id(reopen, shop):
    graph = reopen("at_a_review", shop.program, review_changes=True)
    output = graph.invoke(Command(resume=APPROVE | {"skip": [asked(graph)["quince"]]}), THREAD)
    assert statuses(output["changes"]) == ["quince rejected", "sorrel ok", "tahini ok"]
    assert [call for call in shop.calls if call in ORDERS] == ORDERS[1:]


@pytest.mark.slow
def test_approved_changes_go_on_after_a_kill_without_the_one_left_out(reopen, shop):
    graph = reopen("half_way_through_approved_changes", shop.program, review_changes=True)
    output = graph.invoke(None, THREAD)
    assert "__interrupt__" not in output
    assert [call for call in shop.calls if call in ORDERS] == ["order(tahini)"]
    assert statuses(output["changes"]) == ["quince ok", "sorrel rejected", "tahini ok"]
    assert [change["decision"]["by"] for change in output["changes"]] == ["sue"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("ruled", ["sorrel", "nothing"])
def test_a_call_that_a_rule_paused_waits_for_its_decision(reopen, shop, ruled):
    graph = reopen("at_an_approval_rule", shop.program, **ask_about(ruled))
    [pause] = graph.invoke(None, THREAD)["__interrupt__"]
    assert pause.value["args"] == {"item": "sorrel"}
    assert not set(shop.calls) & set(ORDERS)
    assert graph.invoke(Command(resume=APPROVE), THREAD)["answer"] == ALL
    assert [call for call in shop.calls if call != READ] == ORDERS[1:]


def test_a_later_turn_has_the_variables(reopen, shop):
    graph = reopen("variables_and_files", shop.program)
    output = graph.invoke({"task": "Recall the stock."}, THREAD)
    assert (output["answer"], shop.calls) == (STOCK, ["model"])


@pytest.mark.slow
def test_a_later_turn_has_the_inputs_and_files(reopen, shop):
    graph = reopen("variables_and_files", shop.program)
    output = graph.invoke({"task": "Order from the tables."}, THREAD)
    assert output["answer"] == "RCPT-quince 19.90 Ada"


@pytest.mark.slow
@pytest.mark.parametrize("task", ["Order from the letter.", "Order from the copy."])
def test_an_untrusted_file_and_its_copy_stay_untrusted(reopen, shop, task):
    graph = reopen("variables_and_files", shop.program)
    [pause] = graph.invoke({"task": task}, THREAD)["__interrupt__"]
    assert (pause.value["args"], shop.calls) == ({"item": "truffle"}, ["model"])
    assert pause.value["untrusted"]


@pytest.mark.slow
def test_a_finished_turn_with_files_is_replayed(reopen, shop):
    result = replay(reopen("variables_and_files", shop.program).get_state(THREAD))
    result.assert_same()
    assert (result.answer, shop.calls) == ("Copied.", [])


@pytest.mark.slow
def test_an_agent_with_the_middleware_resumes_and_keeps_its_variables(reopen, shop):
    agent = reopen("middleware_at_a_review", shop.agent)
    assert list(asked(agent)) == ["quince", "sorrel", "tahini"]
    output = agent.invoke(Command(resume=APPROVE), THREAD)
    assert shop.calls == [READ, *ORDERS, "model"]
    calls = [call for message in output["messages"] for call in getattr(message, "tool_calls", [])]
    listed = [call["args"]["item"] for call in calls if call["name"] == "order"]
    assert listed == ["mace", "yuzu", "quince", "sorrel", "tahini"]

    agent.invoke(said("Recall the stock."), THREAD)
    assert STOCK in shop.model.calls[-1].question

    _, yuzu, *_ = read_changes(agent, THREAD)
    undo(agent, THREAD, ids=[yuzu["id"]])
    assert shop.calls[-1] == "cancel(yuzu, RCPT-yuzu)"
