"""How each stored file came about: plan files, recipes and evaluation results."""

from dataclasses import replace

from agentgraphs import learn, parse_plan, save_plan
from agentgraphs.evaluation import Environment, evaluate, simulated_user
from agentgraphs.testing import ScriptedModel
from tests.released.scenarios import (
    LEDGER,
    READS,
    RESTOCK,
    TASK,
    USE_EXACT_VALUES,
    USE_OLD_VALUES,
    Scenario,
    act,
    answer,
    read_old_values,
)
from tests.released.threads import Agent

STEPS = Scenario("rewoo", {"solver": "Answer: Done."}, "", stops={})
PROGRAM = Scenario("program", {}, "", READS, stops={})
LEDGER_PROGRAM = Scenario("program", {}, "", stops={}, **LEDGER)

RESTOCK_RECIPE = '''\
def restock(place: str) -> str:
    """Order all that is short in a place."""
    return " ".join([order(item) for item in low_stock(place)])
'''
OLD_VALUES_RECIPE = f'''\
# agentgraphs recipe 1
import json


def audit(item: str) -> str:
    """Read the ledger, order an item, and stamp the ledger."""
    return " ".join([{read_old_values("ledger")}, order(item), {read_old_values("stamp")}])
'''

OLD_MARK = "# agentgraphs program 2: results are plain JSON, so a Decimal is text."
"""The last line of a program that was loaded from a version 2 file and saved again."""
TOTAL_RECIPE = '''\
def total(times: int) -> str:
    """Multiply the ledger's total."""
    return str(ledger("total") * times)
'''

QUESTIONS = [("Order quince.", "RCPT-quince"), ("Order sorrel.", "RCPT-sorrel")]
TASKS = [{"question": f"Order {item}.", "item": item} for item in ("quince", "sorrel")]


def competitors_model():
    """ReWOO orders only quince, and ReAct orders both quince and sorrel."""
    script = {"planner": lambda _: "#E1 = order[quince]", "solver": answer, "text_agent": act}
    return ScriptedModel(script)


def larder(row):
    agent = Agent(STEPS, None)
    tools = [agent.price, agent.order]
    return Environment(tools, lambda _: f"order({row['item']})" in agent.calls, read_only=["price"])


def larder_with_customer(row):
    model = ScriptedModel(["Thank you.", "[LEAVE]"])
    return replace(larder(row), user=simulated_user(model, "You cook.", opening=row["question"]))


def evaluate_into(path, model, more=()):
    """Run the evaluation that the file's name stands for, with any `more` rows."""
    agent = Agent(STEPS, None)
    rows, keywords = {
        "answers": (QUESTIONS, {"tools": [agent.price, agent.order]}),
        "repeats": (QUESTIONS, {"tools": [agent.price, agent.order], "repeats": 2}),
        "environment": (TASKS, {"environment": larder}),
        "conversation": (TASKS, {"environment": larder_with_customer}),
    }[path.stem]
    patterns = ["rewoo", "react"]
    return evaluate([*rows, *more], patterns, model, out=path, progress=False, **keywords)


def write_files(folder):
    agent = Agent(PROGRAM, None)
    plans = {
        "steps": "#E1 = low_stock[#input.place]\n#E2 = order[#item] for each #E1\n#E3 = price[#E2]",
        "escaped_steps": "#E1 = price[yuzu]\n#E2 = order[#E1 in bin #!E1]",
    }
    for name, plan in plans.items():
        steps = parse_plan(plan, [agent.low_stock, agent.price, agent.order])
        save_plan(TASK, steps, folder / f"{name}.json")
    save_plan(TASK, RESTOCK, folder / "program.json")
    save_plan(TASK, f"{USE_OLD_VALUES}\n{OLD_MARK}", folder / "program_on_old_values.json")
    save_plan(TASK, USE_EXACT_VALUES, folder / "program_on_exact_values.json")

    output = agent.graph.invoke({"task": TASK, "saved_plan": RESTOCK})
    reply = f'```python\n{RESTOCK_RECIPE}\nrestock(place="larder")\n```'
    learn(output, ScriptedModel(lambda _: reply), into=folder)
    (folder / "audit.py").write_text(OLD_VALUES_RECIPE)  # People also write recipes themselves.
    (folder / "total.py").write_text(f"# agentgraphs recipe 2\n{TOTAL_RECIPE}")

    for name in ("answers", "repeats", "environment", "conversation"):
        evaluate_into(folder / f"{name}.jsonl", competitors_model())
