"""The shop's recall on its real database: at a real terminal, and through `langgraph dev`."""

import json
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from agentgraphs import load_plan
from examples.shop.seed import seed
from tests.servers import (
    ROOT,
    clean_environment,
    langgraph_dev,
    wait_until,
)
from tests.standin import OpenAIStandIn
from tests.terminal import Terminal

pytestmark = [pytest.mark.server, pytest.mark.timeout(300)]

SHOP = ROOT / "examples/shop"
RECALL = load_plan(SHOP / "recall.json")
PLAN = ("--plan", SHOP / "recall.json")
TOOLS = ("--tools", f"{SHOP}/back_office.py:TOOLS")
RULE = f"{SHOP}/back_office.py:cap_refunds"
THREAD = ("--thread", "recall")
APPROVE = {"resume": {"type": "approve"}}
ORDERS = [order for order in range(2001, 2021) if order not in (2009, 2018)]
OVER_THE_CAP = "UPDATE orders SET cents = 90000 WHERE id = 2001"
REFUNDED_BY_HAND = "INSERT INTO refunds VALUES (NULL, 2003, 2450)"


class Shop:
    def __init__(self, folder):
        self.folder = folder

    def sql(self, statement):
        with closing(sqlite3.connect(self.folder / "shop.sqlite")) as db, db:
            return [row[0] for row in db.execute(statement)]

    def refunded(self):
        return self.sql("SELECT order_id FROM refunds WHERE order_id > 2000 ORDER BY order_id")

    def mails(self):
        return len(self.sql("SELECT id FROM outbox"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    seed(folder / "fresh.sqlite")
    return folder


@pytest.fixture
def shop(folder):
    shutil.copy(folder / "fresh.sqlite", folder / "shop.sqlite")
    shutil.rmtree(folder / ".agentgraphs", ignore_errors=True)
    return Shop(folder)


@pytest.fixture(scope="module")
def planner():
    """Its program is always the recall, which passes over the orders that have been refunded."""

    def reply(request):
        is_left_out = "left this change out" in str(request["messages"])
        return "Some were left out." if is_left_out else f"```python\n{RECALL['saved_plan']}```"

    with OpenAIStandIn(reply) as model:
        yield model


@contextmanager
def typed_command(shop, *words, status=0, **variables):
    """The real command at a pseudo-terminal. It must have ended with `status` after the block."""
    with Terminal(columns=120) as terminal:
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.device)
        command = [sys.executable, "-m", "agentgraphs.cli", *words]
        environment = clean_environment(PYTHONPATH=ROOT, **variables)
        terminal.process = subprocess.Popen(command, cwd=shop.folder, env=environment, **streams)
        try:
            yield terminal
            terminal.process.wait(120)
        finally:
            terminal.process.kill()
    print(terminal.text)
    assert terminal.process.wait() == status


def printed_by(shop, *words, **options):
    with typed_command(shop, *words, **options) as terminal:
        pass
    return terminal.text


def answer(terminal, *lines):
    for line in lines:
        terminal.wait_for("NUMBERS: ")
        terminal.type(f"{line}\n")


def test_a_dry_run_at_the_terminal(shop):
    shown = printed_by(shop, "run", *PLAN, *TOOLS, "-q", "--dry-run")
    assert "Planned: refund_order (18), send_mail (18)." in shown
    assert all(f" {order} " in shown for order in ORDERS)
    assert (shop.refunded(), shop.mails()) == ([], 0)


def test_two_rows_are_left_out_at_the_terminal_and_the_rest_is_undone(shop):
    with typed_command(shop, "run", *PLAN, *TOOLS, *THREAD) as terminal:
        answer(terminal, "l 3, 9", "y")
    assert (shop.refunded(), shop.mails()) == ([o for o in ORDERS if o not in (2002, 2005)], 16)
    shown = printed_by(shop, "undo", *THREAD, *TOOLS, status=1)  # A mail cannot be taken back.
    assert ("16 undone" in shown, "send_mail declares no undo" in shown) == (True, True)
    assert shop.sql("SELECT order_id FROM refunds") == [1003]


def test_the_database_changes_during_a_review_at_the_terminal(shop):
    with typed_command(shop, "run", *PLAN, *TOOLS, "-q") as terminal:
        terminal.wait_for("Review 36 changes")
        shop.sql(REFUNDED_BY_HAND)
        answer(terminal, "y")
        terminal.wait_for("The data changed")
        assert (shop.refunded(), shop.mails()) == ([2003], 0)
        answer(terminal, "y")
    assert (shop.refunded(), shop.mails()) == (ORDERS, 17)


def test_a_rule_caps_the_total_at_the_terminal(shop):
    shop.sql(OVER_THE_CAP)
    shown = printed_by(shop, "run", *PLAN, *TOOLS, "-q", "--rule", RULE, "--yes", status=1)
    assert ("and the cap is 1000.00" in shown, shop.refunded(), shop.mails()) == (True, [], 0)


def test_a_command_is_killed_half_way_and_resumed(shop, planner):
    run = ("run", RECALL["task"], *TOOLS, "-q", *THREAD)
    slow = {"SHOP_REFUND_SECONDS": 0.5, **planner.environment}
    with typed_command(shop, *run, status=-9, **slow) as terminal:
        answer(terminal, "y")
        terminal.wait_for("Waiting to refund order 2010")
        terminal.process.kill()
    assert (shop.refunded(), shop.mails()) == (ORDERS[:8], 8)
    assert "17 changes, 16 ok, 1 unknown" in printed_by(shop, "changes", *THREAD)
    # The record still holds a write whose outcome is unknown, and the status tells of that.
    with typed_command(shop, *run, status=1, **planner.environment) as terminal:
        terminal.wait_for("Check row 1 first")
        answer(terminal, "y")
    assert (shop.refunded(), shop.mails()) == (ORDERS, 18)


@pytest.fixture(scope="module")
def client(folder, planner):
    graphs = {"program": "agentgraphs.graphs:program"}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    with langgraph_dev(
        folder,
        **planner.environment,
        PYTHONPATH=ROOT,
        AGENTGRAPHS_TOOLS=TOOLS[1],
        AGENTGRAPHS_REVIEW_CHANGES=RULE,
        AGENTGRAPHS_ALLOWED_INPUTS="saved_plan,undo",
        SHOP_DB=folder / "shop.sqlite",
        SHOP_REFUND_SECONDS=0.2,
    ) as client:
        yield client


class Remote:
    """A thread, as someone sees it who has only the SDK."""

    def __init__(self, client):
        self.client, self.id = client, client.threads.create()["thread_id"]

    def run(self, **given):
        output = self.client.runs.wait(self.id, "program", **given)
        print(output.get("answer") or "", tally(output.get("changes", ())))
        return output

    def review(self, **given):
        [pause] = self.run(**given)["__interrupt__"]
        print({key: pause["value"][key] for key in ("type", "complete", "changed")})
        return pause["value"]

    def changes(self):
        return tally(self.client.threads.get_state(self.id)["values"]["changes"])


def tally(changes):
    return dict(Counter(f"{change['tool']} {change['status']}" for change in changes))


@pytest.fixture
def remote(client):
    return Remote(client)


def test_a_served_dry_run(shop, remote):
    output = remote.run(input=RECALL | {"dry_run": True})
    assert tally(output["changes"]) == {"refund_order planned": 18, "send_mail planned": 18}
    assert (shop.refunded(), shop.mails()) == ([], 0)


def test_a_chat_client_leaves_two_rows_out_and_the_rest_is_undone(shop, remote):
    chat = {"messages": [{"type": "human", "content": RECALL["task"]}]}
    actions = remote.review(input=chat, context={"review_changes": False})["action_requests"]
    left_out = [action["args"].get("order_id") in (2002, 2005) for action in actions]
    decisions = [{"type": "reject" if is_out else "approve"} for is_out in left_out]
    remote.run(command={"resume": {"decisions": decisions}})
    assert (shop.refunded(), shop.mails()) == ([o for o in ORDERS if o not in (2002, 2005)], 16)
    undone = remote.run(input={"undo": True})["changes"]
    assert tally(undone) == {"refund_order undone": 16, "send_mail ok": 16}
    assert (remote.changes()["refund_order undone"], shop.refunded()) == (16, [])
    modes = ["values", "updates", "messages-tuple"]
    *_, last = remote.client.runs.stream(
        remote.id, "program", input={"undo": True}, stream_mode=modes
    )
    assert last.data["changes"] == undone


def test_the_database_changes_during_a_served_review(shop, remote):
    assert len(remote.review(input=RECALL)["changes"]) == 36
    shop.sql(REFUNDED_BY_HAND)
    again = remote.review(command=APPROVE)
    assert (again["changed"], len(again["changes"]), shop.refunded()) == (True, 34, [2003])
    remote.run(command=APPROVE)
    assert (shop.refunded(), shop.mails()) == (ORDERS, 17)


def test_the_operators_rule_caps_the_total(shop, remote):
    shop.sql(OVER_THE_CAP)
    assert "and the cap is 1000.00" in remote.run(input=RECALL)["answer"]
    assert (shop.refunded(), shop.mails()) == ([], 0)


def test_a_served_run_is_cancelled_half_way_and_resumed(shop, remote, client):
    remote.review(input={"task": RECALL["task"]})
    run = client.runs.create(remote.id, "program", command=APPROVE)
    wait_until(lambda: shop.mails() >= 8)
    client.runs.cancel(remote.id, run["run_id"], wait=True)
    print(remote.changes())
    assert 8 <= remote.changes()["refund_order ok"] <= len(shop.refunded()) < 18
    output = remote.run()
    while "__interrupt__" in output:  # The planner goes on from a write whose outcome is unknown.
        output = remote.run(command=APPROVE)
    assert shop.refunded() == ORDERS
