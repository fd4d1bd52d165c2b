"""A recipe is chosen or named, and then runs as any program does."""

import asyncio
import json
import threading

import jsonschema
import pytest
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import InputError, ModelError, PlanError, create_program
from agentgraphs.patterns.program.choosing import likeliest
from agentgraphs.program.recipes.file import parse_recipe
from agentgraphs.testing import ScriptedModel
from tests.program.recipes.store import REFUND, THREAD, Store, recipe
from tests.program.shop import APPROVE, REJECT, code
from tests.standin import OpenAIStandIn

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Please refund the orders that arrived damaged for Bo."}
NONE = '{"call": {"recipe": "none"}}'


def choice(name="refund_damaged", **arguments):
    return json.dumps({"call": {"recipe": name, "arguments": arguments}})


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.save(refund_damaged=REFUND)
    return store


@pytest.mark.parametrize("is_async", [False, True])
def test_a_chosen_recipe_answers_after_one_call_that_lists_no_tool(store, is_async):
    graph = store.graph({"chooser": choice(customer="bo")})
    output = asyncio.run(graph.ainvoke(TASK)) if is_async else graph.invoke(TASK)
    assert (output["answer"], store.refunded) == ("Refunded: ['B1']", ["B1"])
    assert output["plan"] == REFUND + "\n\nanswer(refund_damaged(customer='Bo'))"
    assert (output["rounds"][0]["recipe"], output["steps"][-1]["line"]) == ("refund_damaged", 12)
    [call] = store.model.calls
    assert "Ann's damaged" in call.question and "order_id" not in call.text


@pytest.mark.parametrize(
    "replies",
    [[NONE], [choice(customer="Ann")], [choice("refund_all"), choice(), "Maybe."]],
    ids=["none fits", "not in the task", "unreadable"],
)
def test_otherwise_it_plans_afresh(store, replies):
    output = store.graph({"chooser": replies, "planner": code("answer('New')")}).invoke(TASK)
    assert (output["answer"], store.calls, "recipe" in output["rounds"][0]) == ("New", [], False)
    store.model.assert_finished()


@pytest.mark.parametrize(
    ("task", "confirm", "refunded"),
    [
        ("Pay Bo back for what came broken.", ["Yes."], ["B1"]),
        ("Replace Bo's damaged orders.", ["no"], []),
        ("Replace Bo's damaged orders.", ["Perhaps."] * 3, []),
        ("Refund Bo's damaged orders and close his account.", [], []),
    ],
    ids=["reworded", "another action", "no verdict", "the words tell"],
)
def test_a_recipe_that_writes_runs_only_for_its_own_job(store, invoke, task, confirm, refunded):
    planner = [] if refunded else ["Afresh."]
    graph = store.graph({"chooser": choice(customer="Bo"), "confirm": confirm, "planner": planner})
    output = invoke(graph, {"task": task})
    assert (store.refunded, output["answer"] == "Afresh.") == (refunded, not refunded)
    store.model.assert_finished()
    for call in store.model.calls[1 : 1 + bool(confirm)]:
        assert f"A: Refund Bo's damaged orders.\nB: {task}" in call.question


def test_a_task_that_names_another_writing_tool_is_not_put_to_the_model(store):
    store.save(
        refund_damaged=recipe("refund_damaged(order: str)", "Return an order.", "return put()")
    )

    def put() -> str:
        """Return an order."""

    def drop_order() -> str:
        """Drop an order."""

    model = ScriptedModel({"chooser": choice(order="B1"), "planner": "Afresh."})
    graph = create_program(model, [put, drop_order], recipes=store.folder)
    assert graph.invoke({"task": "Drop order B1"})["answer"] == "Afresh."


AFRESH = {"chooser": NONE, "planner": code("refund('B2')\nanswer('Done')")}


def test_a_small_planner_that_steps_in_may_read_but_not_write_unasked(store):
    output = store.graph(AFRESH, profile="small").invoke(TASK)
    assert (output["stop_reason"], store.calls) == ("failed", [])
    assert "Nothing was changed" in output["answer"] and "call refund" in output["answer"]
    reading = AFRESH | {"planner": code("answer(policy()['days'])")}
    assert store.graph(reading, profile="small").invoke(TASK)["answer"] == "30"


def test_a_rule_is_no_approval_for_a_small_planners_write(store):
    options = {"approve_tools": {"refund": lambda args: False}, "checkpointer": InMemorySaver()}
    graph = store.graph(AFRESH, profile="small", **options)
    output = graph.invoke(TASK, {"configurable": {"thread_id": "1"}})
    assert (output["stop_reason"], store.calls) == ("failed", [])


def test_nor_may_it_write_in_a_later_round(store):
    script = {"planner": code("print(policy())"), "replan": AFRESH["planner"], "solver": "No."}
    output = store.graph(AFRESH | script, profile="small").invoke(TASK)
    assert (output["stop_reason"], output["answer"], store.calls) == ("failed", "No.", ["policy"])


@pytest.mark.parametrize("gate", [{"approve_tools": ["refund"]}, {"review_plan": True}])
def test_it_may_write_once_a_person_approves(store, gate):
    graph = store.graph(AFRESH, profile="small", checkpointer=store.saver, **gate)
    assert graph.invoke(TASK, THREAD)["__interrupt__"] and not store.refunded
    graph.invoke(Command(resume=APPROVE), THREAD)
    assert store.refunded == ["B2"]


def test_a_large_planner_that_steps_in_may_write(store):
    store.graph(AFRESH).invoke(TASK)
    assert store.refunded == ["B2"]


def test_a_misspelt_choice_is_repaired(store):
    store.graph({"chooser": [choice(client="Bo"), choice(customer="Bo")]}).invoke(TASK)
    assert "no argument 'client'" in store.model.calls[1].question
    assert store.refunded == ["B1"]


def test_an_input_counts_as_part_of_the_task(store):
    graph = store.graph({"chooser": choice(customer="Bo")})
    graph.invoke({"task": "Refund the damaged orders of #input.who", "inputs": {"who": "Bo"}})
    assert store.refunded == ["B1"]


def test_the_reply_is_constrained_and_the_prompts_start_never_changes(store):
    store.save(ship=recipe("ship(speed: Literal['fast', 'slow'], boxes: int = 1)"))
    with OpenAIStandIn(lambda _: choice("ship", speed="fast")) as server:
        url, profile = server.environment["OPENAI_BASE_URL"], {"structured_output": True}
        model = ChatOpenAI(model="any", base_url=url, api_key="key", profile=profile)
        tools = [store.policy, store.orders, store.refund]
        graph = create_program(model, tools, recipes=store.folder, profile="small")
        assert graph.invoke({"task": "Ship it quickly"})["answer"] == "Done"
        graph.invoke({"task": "Refund it, and ship it"})
    first, second = server.requests
    assert first["messages"][:-1] == second["messages"][:-1]
    fits = jsonschema.Draft202012Validator(first["response_format"]["json_schema"]["schema"])
    good = [NONE, choice("ship", speed="slow", boxes=2), choice(customer="Bo")]
    bad = [choice("shipp", speed="fast"), choice("ship", speed="quick"), choice(speed="fast")]
    assert [fits.is_valid(json.loads(one)) for one in good + bad] == [True] * 3 + [False] * 3


def test_of_hundreds_the_likeliest_are_found_whatever_values_their_examples_have():
    example = "Task: Greet Bo\n    Call: greet{0}(who='Bo')\n    "
    others = [
        recipe(f"greet{n}(who: str)", "Say hello.\n    " + example.format(n)) for n in range(300)
    ]
    recipes = list(map(parse_recipe, [*others, REFUND]))
    assert [one.name for one in likeliest(recipes, TASK["task"], 3)] == ["refund_damaged"]
    assert likeliest(recipes, "Wie spät ist es?", 3) == []
    assert likeliest(recipes[-2:], "Wie spät ist es?", 3) == recipes[-2:]


@pytest.mark.parametrize(("profile", "count"), [("small", 3), ("large", 5)])
def test_a_small_model_is_shown_fewer(store, profile, count):
    store.save(**{f"job{n}": recipe(f"job{n}()", "Refund a thing.") for n in range(4)})
    store.graph({"chooser": choice(customer="Bo")}, profile=profile).invoke(TASK)
    assert store.model.calls[0].question.count("): Refund") == count


def test_review_and_approval_hold_and_a_resumed_thread_runs_the_recipe_as_it_was(store):
    gates = {"review_plan": True, "approve_tools": ["refund"], "checkpointer": store.saver}
    output = store.graph({"chooser": choice(customer="Bo")}, **gates).invoke(TASK, THREAD)
    review = output["__interrupt__"][0].value
    assert review["writes"] == ["refund"] and review["plan"].startswith(REFUND)
    store.save(refund_damaged=REFUND.replace('== "damaged"', '!= "damaged"'))
    output = store.graph(**gates).invoke(Command(resume=APPROVE), THREAD)
    assert (output["__interrupt__"][0].value["args"], store.refunded) == ({"order_id": "B1"}, [])
    (store.folder / "refund_damaged.py").unlink()
    output = store.graph(**gates).invoke(Command(resume=APPROVE), THREAD)
    assert (output["answer"], store.refunded) == ("Refunded: ['B1']", ["B1"])
    assert sorted(store.calls) == ["orders", "orders", "policy", "policy", "refund"]


def test_a_recipes_reads_start_ahead(tmp_path):
    together = threading.Barrier(2, timeout=10)

    def look(key: str) -> str:
        """Wait for the other read."""
        together.wait()
        return key

    (tmp_path / "both.py").write_text(recipe("both()", body="return look('a') + look('b')"))
    graph = create_program(None, [look], read_only=["look"], recipes=tmp_path)
    assert graph.invoke({"task": "Go.", "recipe": "both"})["answer"] == "ab"


def test_a_chosen_recipe_that_fails_is_carried_on_by_the_planner(store):
    script = {"chooser": choice(customer="Cy"), "replan": "There is no Cy."}
    assert (
        store.graph(script).invoke({"task": "Refund Cy's damaged orders"})["answer"]
        == "There is no Cy."
    )


def test_by_name_no_model_is_asked_even_to_explain(store):
    graph = store.graph(approve_tools=["refund"], checkpointer=store.saver)

    def run(customer):
        given = {"task": "Refund.", "recipe": "refund_damaged", "inputs": {"customer": customer}}
        return graph.invoke(given, THREAD)

    failed = run("Cy")
    assert failed["stop_reason"] == "failed"
    assert failed["answer"].startswith("refund_damaged did not finish. KeyError")
    run("Ann")
    assert "rejected" in graph.invoke(Command(resume=REJECT), THREAD)["answer"]
    run("Ann")
    assert graph.invoke(Command(resume=APPROVE), THREAD)["answer"] == "Refunded: ['A1']"
    assert (store.refunded, store.prompts) == (["A1"], [])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"recipe": "refund"}, "no recipe 'refund'. It has: refund_damaged"),
        ({"recipe": "refund_damaged"}, "'customer' is a required"),
        ({"recipe": "refund_damaged", "saved_plan": "answer(1)"}, "not both"),
    ],
)
def test_a_bad_request_by_name_is_refused(store, given, cause):
    with pytest.raises(InputError, match=cause):
        store.graph().invoke(TASK | given)


def test_a_recipe_that_lacks_a_tool_is_named_and_not_offered(store):
    store.save(tell=recipe("tell(who: str)", "Refund by mail.", "return mail(to=who)"))
    with pytest.warns(UserWarning, match="not offered:\ntell.py: Line 4: There is no mail here.$"):
        graph = store.graph({"chooser": choice(customer="Bo")})
    graph.invoke(TASK)
    assert "tell(" not in store.model.calls[0].text and store.refunded == ["B1"]
    with pytest.raises(PlanError, match="no mail here"):
        graph.invoke(TASK | {"recipe": "tell", "inputs": {"who": "Bo"}})


def test_a_slip_of_types_is_found_before_the_recipe_starts(store):
    slip = "refund('B1')\n    return 'Done'.append(customer)"
    store.save(
        refund_damaged=recipe("refund_damaged(customer: str)", "Refund damaged orders.", slip)
    )
    graph = store.graph({"chooser": choice(customer="Bo"), "planner": "Afresh."})
    with pytest.warns(UserWarning, match="refund_damaged cannot run. Line 5"):
        assert (graph.invoke(TASK)["answer"], store.refunded) == ("Afresh.", [])


def test_after_a_crash_no_write_is_made_again_and_nothing_is_chosen_again(store):
    body = "refund(order)\n    return llm('Word it')"
    store.save(refund_damaged=recipe("refund_damaged(order: str)", "Refund.", body))
    script = {"chooser": choice(order="B1"), "worker": [ModelError("Down.")]}
    with pytest.raises(ModelError, match="Down"):
        store.graph(script, checkpointer=store.saver).invoke({"task": "Refund B1"}, THREAD)
    store.save(refund_damaged=REFUND)
    output = store.graph({"worker": "Sorry."}, checkpointer=store.saver).invoke(None, THREAD)
    assert (output["answer"], store.refunded) == ("Sorry.", ["B1"])


def test_with_no_recipe_to_offer_nothing_is_spent_on_choosing(store):
    (store.folder / "refund_damaged.py").unlink()
    assert store.graph({"planner": "Hello."}).invoke(TASK)["answer"] == "Hello."
