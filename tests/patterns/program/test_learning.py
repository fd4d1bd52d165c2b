"""What `learn` keeps, and what it sends back."""

import pytest
from langgraph.types import Command

from agentgraphs import InputError, PlanError, learn
from agentgraphs.testing import ScriptedModel
from tests.program.recipes.store import REFUND, THREAD, Store
from tests.program.shop import code

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Refund Ann's damaged orders."}
LOOK = "print(policy(), orders('bo'), orders('ann'))"
ACT = "for o in orders('ann'):\n    if o['id'] == 'A1' and o['age'] <= 30:\n        refund(o['id'])"
SCRIPT = {"planner": code(LOOK), "replan": [code(ACT), "Refunded A1."]}
EXAMPLE = REFUND[REFUND.index("\n\n    Task") : REFUND.index('"""\n    days')]
GOOD = REFUND.partition("\n")[2].replace(EXAMPLE, "") + "\nrefund_damaged('Ann')"


@pytest.fixture(scope="module")
def output():
    return Store(None).graph(SCRIPT, today="2030-01-31").invoke(TASK)


def learner(*sources):
    return ScriptedModel(list(map(code, sources)))


def test_a_run_of_several_rounds_becomes_a_recipe_for_other_values(tmp_path):
    store = Store(tmp_path)
    output = store.graph(SCRIPT).invoke(TASK)
    store.calls.clear()
    path = learn(output, learner(GOOD), into=tmp_path)
    assert (path, path.read_text(), store.calls) == (tmp_path / "refund_damaged.py", REFUND, [])
    store.graph().invoke(TASK | {"recipe": "refund_damaged", "inputs": {"customer": "Bo"}})
    assert store.refunded == ["A1", "B1"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (' if order["age"] <= days', "", r"refund\(order_id='A2'\). The run did not"),
        ("<= days", "> 99", r"never calls refund\(order_id='A1'\)"),
        (
            "refund(order_id=one)",
            "refund(one); refund(one)",
            r"calls refund\(order_id='A1'\). The run did not",
        ),
        (".lower())", ".lower(), page=2)", "did not make that call"),
        ("    return", "    policy()\n    return", "did not make that call at that point"),
        ('["days"]', '["weeks"]', "stops at line 4: KeyError"),
        ("refund(order_id", "refund(order", "no argument 'order'"),
        ("order_id=one", "order_id='A1'", "has 'A1', which the run looked up"),
        ('policy()["days"]', "30", "has 30, which the run looked up"),
        ("    days =", "    since = '2030-01-30'\n    days =", "has the date 2030-01-30"),
        ("customer.lower()", "'ann'", "customer does not change what is done"),
        ("customer.lower()", "customer[:0] + 'ann'", "customer does not change what is done"),
        ("('Ann')", "('ANN ')", "did not make that call"),
        ("customer: str", "customer", "Its type must be"),
        ("\nrefund_damaged('Ann')", "", "End the code block with the call"),
        ('return f"Refunded: {due}"', "pass", "return the reply"),
    ],
)
def test_a_faulty_recipe_is_sent_back_and_not_kept(output, tmp_path, old, new, cause):
    assert old in GOOD
    with pytest.raises(PlanError, match=f"No recipe was kept.*{cause}"):
        learn(output, learner(*[GOOD.replace(old, new)] * 3), into=tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_a_parameter_must_be_as_the_task_words_it(output, tmp_path):
    address = GOOD.replace("customer.lower()", "customer[:3]").replace("('Ann')", "('ann@x.org')")
    model = learner(address, GOOD)
    assert learn(output, model, into=tmp_path).read_text() == REFUND
    assert "The task does not say 'ann@x.org'" in model.calls[1].question


def test_the_replay_has_the_runs_date_and_the_prompt_is_the_same_each_time(output, tmp_path):
    dated = "from datetime import date\n" + GOOD.replace("<= days", "<= date.today().year - 2020")
    model = learner(dated, dated)
    assert learn(output, model, into=tmp_path) == learn(output, model, into=tmp_path)
    assert model.calls[0].text == model.calls[1].text
    assert "Thursday, 2030-01-31" in model.calls[0].text


def test_a_branch_that_the_run_did_not_take_may_use_any_of_its_tools(tmp_path):
    script = {"planner": code("print(policy(), orders('ann'))"), "replan": "None is due."}
    output = Store(None).graph(script).invoke(TASK)
    model = learner(GOOD.replace("<= days", "> 2 * days"))
    assert "refund(order_id=one)" in learn(output, model, into=tmp_path).read_text()
    assert "Refund an order." in model.calls[0].text


@pytest.mark.parametrize("file", ["refund_damaged.py", "renamed.py"])
def test_nothing_is_overwritten_unasked(output, tmp_path, file):
    (path := tmp_path / file).write_text(REFUND + "# Reviewed.\n")
    with pytest.raises(InputError, match=f"{file} exists already"):
        learn(output, learner(GOOD), into=tmp_path)
    assert path.read_text().endswith("Reviewed.\n")
    assert learn(output, learner(GOOD), into=tmp_path, overwrite=True) == path
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], REFUND)


def test_the_caller_may_choose_the_name(output, tmp_path):
    model = learner(GOOD, GOOD.replace("refund_damaged", "make_good"))
    assert learn(output, model, into=tmp_path, name="make_good").name == "make_good.py"
    with pytest.raises(InputError, match="cannot name a recipe"):
        learn(output, model, into=tmp_path, name="../make_good")


def test_only_a_run_that_went_well_is_learned_from(output, tmp_path):
    store = Store(None)
    graph = store.graph({"solver": ["Done."]}, approve_tools=["refund"], checkpointer=store.saver)

    def run(source, decision=None):
        paused = graph.invoke(TASK | {"saved_plan": source}, THREAD)
        return graph.invoke(Command(resume=decision), THREAD) if decision else paused

    caught = "try:\n    refund('A1')\nexcept Exception:\n    pass\nanswer('ok')"
    runs = {
        "has not ended": run(caught),
        "rejected one": run(caught, {"type": "reject"}),
        "changed one": run(caught, {"type": "respond", "message": "Done by hand."}),
        "made no call": run("answer('ok')"),
        "stop_reason is 'budget'": output | {"stop_reason": "budget"},
        "not a run of the pattern program": {"answer": "42"},
        "not the whole output": output | {"messages": []},
    }
    for cause, bad in runs.items():
        with pytest.raises(InputError, match=cause):
            learn(bad, learner(), into=tmp_path)
