"""The wiring of examples/planning.py. Each script takes its facts from the prompt that it gets."""

import re
import threading

import pytest

from agentgraphs.testing import ScriptedModel
from examples import planning


def found(pattern, call):
    """The last match after the worked examples, and before the task is repeated."""
    own = call.text.rpartition("\nTask: ")[2] if call.prompt == "text_agent" else call.question
    return re.findall(pattern, own.partition("The task is: ")[0])[-1]


def acting(template, pattern):
    return lambda call: f"Action: {template.format(found(pattern, call))}"


def two_hops(query, name, fact):
    """The executor's turns for two steps: find a name, then a fact about it."""
    return [
        f"Action: search[{query}]",
        acting("finish[{}]", name),
        acting("search[{}]", r"<result>([\w ]+)</result>"),
        acting("finish[{}]", fact),
    ]


def answering(pattern):
    return lambda call: f"Answer: {found(pattern, call)}"


@pytest.mark.parametrize("pattern", ["plan_execute", "babyagi"])
def test_the_home_town_of_a_winner(pattern):
    script = {
        "planner": "1. Find the winner.\n2. Find their home town.",
        "text_agent": two_hops(
            "Kestrel Cup", r"tennis.*winner is ([\w ]+)", r"Her home town is (\w+)"
        ),
        "replan": ["Continue"] * 2,
        "solver": [answering(r"<result>(\w+)</result>")],
    }
    with ScriptedModel(script) as model:
        assert planning.run("winner", model, pattern)["answer"] == "Dunmere"


def test_a_premiers_age_to_a_power():
    script = {
        "planner": "1. Find the premier.\n2. Find their age.\n3. Raise it to the power 0.43.",
        "text_agent": [
            *two_hops("Westmarch", r"coastal.*premier is ([\w ]+)", r"(\d+) years old"),
            acting("calculator[{} ^ 0.43]", r"<result>(\d+)</result>"),
            acting("finish[{}]", r"<result>([\d.]+)</result>"),
        ],
        "replan": ["Continue", "Continue", answering(r"<result>([\d.]+)</result>")],
    }
    with ScriptedModel(script) as model:
        assert float(planning.run("premier", model)["answer"]) == pytest.approx(47**0.43)


def test_two_cities_are_looked_up_together(monkeypatch):
    barrier, search = threading.Barrier(4, timeout=10), planning.search.func
    monkeypatch.setattr(planning.search, "func", lambda query: (barrier.wait(), search(query))[1])
    plan = """\
1. search(query="Port Ansel population")
2. search(query="Carrowgate population")
3. search(query="Port Ansel weather")
4. search(query="Carrowgate weather")
5. llm(prompt="Port Ansel's population? $1")
6. llm(prompt="Carrowgate's population? $2")
7. calculator(expression="($5 - $6) / $6 * 100")
"""
    script = {
        "planner": plan,
        "worker": lambda call: found(r"population is ([\d,]+)", call),
        "joiner": lambda call: ", ".join(
            found(fact, call)
            for fact in (r">(\d+)<", r"(\w+) in Port Ansel,", r"(\w+) in Carr\w+,")
        ),
    }
    assert planning.run("cities", ScriptedModel(script))["answer"] == "20, rainy, sunny"


def test_the_coffee_plan_changes_when_the_milk_has_run_out():
    script = {
        "planner": "1. Add beans.\n2. Add milk.",
        "text_agent": [
            f"Action: {action}"
            for ingredient in ("beans", "milk", "cream")
            for action in (f"add_to_cup[{ingredient}]", f"finish[{ingredient} added]")
        ],
        "replan": [
            "Continue",
            lambda call: "1. Add {}.".format(found(r"FAILED.*There is (\w+)", call)),
            "Answer: beans and cream",
        ],
    }
    with ScriptedModel(script) as model:
        output = planning.run("coffee", model)
    assert output["plan"] == "1. Add beans.\n2. Add milk.\n3. Add cream."
    assert [result["status"] for result in output["results"].values()] == ["ok", "failed", "ok"]
