"""How Reflexion's stored lessons came about. They were first recorded with version 0.3."""

from langgraph.store.memory import InMemoryStore

from tests.released.scenarios import TASK, Scenario
from tests.released.threads import Agent


def try_twice(store, user, lesson):
    """Fail once and learn `lesson`. Returns the agent, whose model has noted its prompts."""
    verdicts = iter(["Verdict: fail", "Verdict: pass"])
    attempts = iter(["Action: finish[Nothing.]", "Action: finish[Quince.]"])
    script = {
        "text_agent": lambda _: next(attempts),
        "judge": lambda _: next(verdicts),
        "reflector": lesson,
    }
    scenario = Scenario(
        "reflexion", script, "", stops={}, tools=("price",), settings={"read_only": True}
    )
    agent = Agent(scenario, None, store=store, namespace=("lessons", "{user_id}"), max_lessons=3)
    agent.graph.invoke({"task": TASK}, {"configurable": {"user_id": user}})
    return agent


def stored_lessons():
    """The store's items: three lessons of Ada's, and one of Bob's."""
    store = InMemoryStore()
    for number in (1, 2, 3):
        try_twice(store, "ada@example.com", f"LESSON-{number}")
    try_twice(store, "bob", "LESSON-9")
    return [[item.namespace, item.key, item.value] for item in store.search(("lessons",))]
