"""The jobs of examples/shop, by the real command and server. The programs are scripted."""

import csv
import os
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from fastmcp.exceptions import ToolError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openpyxl import load_workbook

from agentgraphs import create_program, load_plan, undo
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools.choice import load_object
from examples.shop import server
from examples.shop.seed import seed
from tests.standin import OpenAIStandIn

pytestmark = pytest.mark.sample(1)

ROOT = Path(__file__).parents[1]
GATED = ["--approve", "refund_order", "--thread", "job"]
ELIGIBLE = """
SELECT id, cents FROM orders WHERE customer_id = 1 AND NOT final_sale
AND delivered_on >= (SELECT date(today, '-30 days') FROM shop)
AND id NOT IN (SELECT order_id FROM refunds) ORDER BY id"""
OVERDUE = """
SELECT email, sum(cents) FROM invoices JOIN customers ON customers.id = customer_id
WHERE status = 'open' AND due_on < (SELECT today FROM shop) GROUP BY email"""
LANTERNS = "SELECT id, cents FROM orders WHERE item = 'Storm lantern' AND delivered_on NOT NULL"
THREAD = {"configurable": {"thread_id": "recall"}}
REFUNDED = "SELECT order_id, cents FROM refunds WHERE id > 1 ORDER BY id"

REFUND = """
from datetime import date, timedelta
[customer] = find_customers(query="Ada Ashgrove")
since = (date.fromisoformat(today()) - timedelta(days=30)).isoformat()
items = []
for order in list_orders(customer_id=customer["id"]):
    if (order["delivered_on"] or "") >= since and not order["final_sale"] and not order["refunded"]:
        refund_order(order_id=order["id"])
        items.append(order["item"])
send_mail(to=customer["email"], subject="Your refunds", body=", ".join(items))
answer(f"Refunded {len(items)} orders.")
"""
LAMP = """
[customer] = find_customers(query="Bram Ashgrove")
lamps = [order for order in list_orders(customer_id=customer["id"]) if "lamp" in order["item"]]
meant = ask_user("Which one: " + " or ".join(order["item"] for order in lamps) + "?")
[order] = [order for order in lamps if order["item"] == meant]
refund_order(order_id=order["id"])
send_mail(to=customer["email"], subject="Your refund", body=order["item"])
answer("Refunded.")
"""
BY_COUNTRY = """
from decimal import Decimal
country = {row["Email"]: row["Country"] for row in read_table("customers.xlsx")}
now, page, totals = today(), 1, {}
while page:
    found = list_accounts(page=page)
    for customer in found["customers"]:
        late = [i for i in customer["invoices"] if i["status"] == "open" and i["due_on"] < now]
        where = country[customer["email"]]
        totals[where] = totals.get(where, 0) + sum(Decimal(i["amount"]) for i in late)
    page = found["next_page"]
write_table("totals.xlsx", [{"Country": key, "Overdue": total} for key, total in totals.items()])
answer("Done.")
"""
ONLY_GERMANY = """
write_table("totals.xlsx", [r for r in read_table("totals.xlsx") if r["Country"] == "Germany"])
answer("Done.")
"""
REPORT = """
from decimal import Decimal
now, page, rows = today(), 1, []
while page:
    found = list_accounts(page=page)
    for customer in found["customers"]:
        late = [i for i in customer["invoices"] if i["status"] == "open" and i["due_on"] < now]
        if late:
            rows.append([customer["email"], str(sum(Decimal(i["amount"]) for i in late))])
    page = found["next_page"]
save_report(name="overdue.csv", header=["email", "overdue"], rows=rows)
answer(f"Total: {sum(Decimal(row[1]) for row in rows)}")
"""


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_DB", "shop.sqlite")
    monkeypatch.setenv("SHOP_REPORTS", "reports")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    seed(Path("shop.sqlite"))


def select(query):
    with closing(sqlite3.connect("shop.sqlite")) as db:
        return db.execute(query).fetchall()


def report(name):
    with Path("reports", name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def euros(cents):
    return f"{cents // 100}.{cents % 100:02}"


def writing(program):
    return OpenAIStandIn(lambda _: f"```python{program}```")


def start(model, flags, typed, **variables):
    Path("typed.txt").write_text(typed)
    command = ["agentgraphs", "run", "Do the job.", "--pattern", "program"]
    with Path("typed.txt").open() as stdin:
        return subprocess.Popen(
            [*command, "--mcp", ROOT / "examples/shop/mcp.json", *flags],
            env=os.environ | model.environment | variables,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,  # With no terminal to fall back on.
        )


def run(model, flags=(), typed="", status=0):
    with start(model, flags, typed) as process:
        shown = process.stdout.read()
    assert process.returncode == status, shown
    return shown


@pytest.mark.server
def test_only_eligible_orders_are_refunded_and_the_customer_is_mailed():
    eligible = select(ELIGIBLE)
    with writing(REFUND) as model:
        assert "Refunded 3 orders." in run(model, GATED, "y\n" * 3)
    assert select(REFUNDED) == eligible
    assert select("SELECT recipient, body FROM outbox") == [
        ("ada.ashgrove@example.org", "Teapot, Wall clock, Bread knife")
    ]


@pytest.mark.server
def test_a_refused_refund_is_not_made():
    eligible = select(ELIGIBLE)
    with writing(REFUND) as model:
        run(model, GATED, "y\nn\nn\n", status=1)
    assert select(REFUNDED) == eligible[:1]
    assert select("SELECT * FROM outbox") == []


@pytest.mark.server
def test_the_user_says_which_order_is_meant():
    with writing(LAMP) as model:
        assert "Desk lamp or Floor lamp?" in run(model, GATED, "Floor lamp\ny\n")
    assert select(REFUNDED) == select("SELECT id, cents FROM orders WHERE item = 'Floor lamp'")
    assert select("SELECT recipient FROM outbox") == [("bram.ashgrove@example.org",)]


@pytest.mark.server
def test_overdue_invoices_are_summed_exactly_in_one_model_call():
    with writing(REPORT) as model:
        shown = run(model)
    owed = select(OVERDUE)
    header, *rows = report("overdue.csv")
    assert header == ["email", "overdue"]
    assert sorted(rows) == sorted([email, euros(cents)] for email, cents in owed)
    assert f"Total: {euros(sum(cents for _, cents in owed))}" in shown
    assert len(model.requests) == 1


@pytest.mark.server
def test_a_spreadsheet_is_joined_with_the_invoices_and_then_narrowed():
    def rows(name):
        return list(load_workbook(name).active.values)[1:]

    country = {email: where for _, _, email, where in rows("customers.xlsx")}
    owed = Counter()
    for email, cents in select(OVERDUE):
        owed[country[email]] += cents
    for program, flags in [(BY_COUNTRY, ["--file", "customers.xlsx"]), (ONLY_GERMANY, [])]:
        with writing(program) as model:
            run(model, [*flags, "--thread", "countries"])
    assert dict(rows("totals.xlsx")) == {where: cents / 100 for where, cents in owed.items()}
    assert rows("totals-2.xlsx") == [("Germany", owed["Germany"] / 100)]


@pytest.mark.server
def test_a_run_killed_between_two_refunds_makes_each_once():
    eligible = select(ELIGIBLE)
    with writing(REFUND) as model:
        with start(model, GATED, "y\n" * 3, SHOP_REFUND_SECONDS="3") as process:
            assert any(f"Waiting to refund order {eligible[1][0]}" in x for x in process.stdout)
            process.kill()
            process.stdout.read()  # The server shares the pipe, so this waits for it to end too.
        assert select(REFUNDED) == eligible[:1]
        assert select("SELECT * FROM outbox") == []
        # The planner is told that the second refund is in doubt. It looks again, and goes on.
        shown = run(model, GATED, "y\n" * 6, status=1)
        assert "Refunded 2 orders." in shown and "unknown" in shown
    assert select(REFUNDED) == eligible
    assert select("SELECT body FROM outbox") == [("Wall clock, Bread knife",)]
    assert "looks like a repeat" in model.requests[-1]["messages"][-1]["content"]


@pytest.fixture
def back_office(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    tools, rule = (
        load_object(f"{ROOT}/examples/shop/back_office.py:{name}", "--tools")
        for name in ("TOOLS", "cap_refunds")
    )
    model = ScriptedModel([])
    return create_program(model, tools, review_changes=rule, checkpointer=InMemorySaver())


def test_the_recall_is_reviewed_once_and_its_refunds_can_be_undone(back_office):
    back_office.invoke(load_plan(ROOT / "examples/shop/recall.json"), THREAD)
    assert select(REFUNDED) == []
    back_office.invoke(Command(resume={"type": "approve"}), THREAD)
    assert select(REFUNDED) == select(LANTERNS) != []
    outcomes = {(change["tool"], change["status"]) for change in undo(back_office, THREAD)}
    assert outcomes == {("refund_order", "undone"), ("send_mail", "ok")}
    assert select("SELECT order_id FROM refunds") == [(1003,)]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("refund_order(1001)\nrefund_order(1002, '11.01')", "come to 100.01 euros"),
        ("refund_order(1007)\nrefund_order(1001, '-89.00')", "from 0.01 to 89.00"),
    ],
)
def test_refunds_over_the_cap_are_all_refused(back_office, monkeypatch, source, reason):
    monkeypatch.setenv("SHOP_REFUND_CAP", "100")
    output = back_office.invoke({"task": "Refund.", "saved_plan": source}, THREAD)
    assert reason in output["answer"]
    assert select(REFUNDED) == []


@pytest.mark.parametrize("name", ["../out.csv", "a/b.csv", "..\\out.csv", "out.txt", "out.csv\n"])
def test_a_report_needs_a_plain_name(name):
    with pytest.raises(ToolError, match="plain file name"):
        server.save_report(name, ["a"], [])


def test_a_report_holds_no_formula_and_is_never_replaced():
    server.save_report("a.csv", ["=A1"], [["-1.50"], ["-1+2"], [" @x"], ["Zoë"]])
    with pytest.raises(ToolError, match="already"):
        server.save_report("a.csv", ["b"], [])
    assert report("a.csv") == [["'=A1"], ["-1.50"], ["'-1+2"], ["' @x"], ["Zoë"]]
