"""A shop's back office, as an MCP server over stdio. README.md has its settings."""

import asyncio
import csv
import os
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from typing_extensions import TypedDict

PAGE_SIZE = 50
READS = {"readOnlyHint": True}
WRITES = {"readOnlyHint": False, "idempotentHint": False}
AMOUNT = "printf('%d.%02d', cents / 100, cents % 100) AS amount"

server = FastMCP("shop")


class Refused(ToolError, ValueError):
    """A model may read its text, over MCP and also when a tool is called as a plain function."""


class Customer(TypedDict):
    id: int
    name: str
    email: str


class Order(TypedDict):
    id: int
    email: str
    item: str
    amount: str
    delivered_on: str | None
    final_sale: bool
    refunded: bool


class Refund(TypedDict):
    id: int
    order_id: int
    amount: str


class Invoice(TypedDict):
    id: int
    memo: str
    amount: str
    issued_on: str
    due_on: str
    status: Literal["open", "paid", "void"]


class Account(Customer):
    invoices: list[Invoice]


class Page(TypedDict):
    customers: list[Account]
    next_page: int | None


def sql(statement: str, *values: object) -> list[Any]:
    """Run one statement and commit it. A missing database is an error, not an empty shop."""
    path = Path(os.environ.get("SHOP_DB", "shop.sqlite")).absolute()
    if not path.is_file():
        raise Refused(f"There is no database at {path}. Make it with seed.py.")
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


@server.tool(annotations=READS)
def today() -> str:
    """The current business date, as YYYY-MM-DD."""
    return sql("SELECT today FROM shop")[0]["today"]


@server.tool(annotations=READS)
def refund_policy() -> str:
    """The refund policy, as published to customers."""
    return sql("SELECT refund_policy FROM shop")[0]["refund_policy"]


@server.tool(annotations=READS)
def find_customers(query: str) -> list[Customer]:
    """Customers whose name or email address contains the query, in any case."""
    return sql("SELECT * FROM customers WHERE instr(lower(name || ' ' || email), lower(?))", query)


@server.tool(annotations=READS)
def list_orders(customer_id: int) -> list[Order]:
    """A customer's orders, oldest first. Amounts are decimal strings, and dates YYYY-MM-DD."""
    return orders_where("customer_id = ?", customer_id)


@server.tool(annotations=READS)
def find_orders(item: str) -> list[Order]:
    """Every customer's orders of the item with this name, in any case, oldest first."""
    return orders_where("lower(item) = lower(?)", item)


def orders_where(condition: str, value: object) -> list[Order]:
    orders = sql(
        f"""SELECT orders.id, email, item, {AMOUNT}, delivered_on, final_sale,
        orders.id IN (SELECT order_id FROM refunds) AS refunded
        FROM orders JOIN customers ON customers.id = customer_id
        WHERE {condition} ORDER BY orders.id""",
        value,
    )
    return [
        order | {key: bool(order[key]) for key in ("final_sale", "refunded")} for order in orders
    ]


@server.tool(annotations=READS)
def list_accounts(page: int = 1) -> Page:
    """Customers with all their invoices, 50 to a page. Amounts are decimal strings in euros."""
    if page < 1:
        raise Refused("Pages start at 1.")
    start = (page - 1) * PAGE_SIZE
    found = sql("SELECT * FROM customers ORDER BY id LIMIT ? OFFSET ?", PAGE_SIZE + 1, start)
    invoices = f"""SELECT id, memo, {AMOUNT}, issued_on, due_on, status
        FROM invoices WHERE customer_id = ? ORDER BY id"""
    return {
        "customers": [row | {"invoices": sql(invoices, row["id"])} for row in found[:PAGE_SIZE]],
        "next_page": page + 1 if len(found) > PAGE_SIZE else None,
    }


@server.tool(annotations=WRITES)
async def refund_order(order_id: int, amount: str | None = None) -> Refund:
    """Pay back an amount such as "12.50", or else the whole order. No policy is checked."""
    if delay := float(os.environ.get("SHOP_REFUND_SECONDS", 0)):
        print(f"Waiting to refund order {order_id}", file=sys.stderr, flush=True)
        await asyncio.sleep(delay)
    cents = await asyncio.to_thread(cents_to_refund, order_id, amount)
    insert = f"INSERT INTO refunds VALUES (NULL, ?, ?) RETURNING id, order_id, {AMOUNT}"
    return (await asyncio.to_thread(sql, insert, order_id, cents))[0]


def cents_to_refund(order_id: int, amount: str | None = None) -> int:
    if not (orders := sql("SELECT cents FROM orders WHERE id = ?", order_id)):
        raise Refused(f"There is no order {order_id}.")
    paid = orders[0]["cents"]
    if amount is None:
        return paid
    cents = int(amount.replace(".", "")) if re.fullmatch(r"\d+\.\d\d", amount) else 0
    if not 0 < cents <= paid:
        raise Refused(f"The amount needs two decimals, and is from 0.01 to {paid / 100:.2f}.")
    return cents


def cancel_refund(refund_id: int) -> None:
    """Take a refund back. It is no tool, so that only a person can ask for it."""
    if not sql("DELETE FROM refunds WHERE id = ? RETURNING id", refund_id):
        raise Refused(f"There is no refund {refund_id}.")


@server.tool(annotations=WRITES)
def send_mail(to: str, subject: str, body: str) -> str:
    """Send a plain-text email to a customer's address."""
    if not sql("SELECT id FROM customers WHERE email = lower(?)", to):
        raise Refused(f"No customer has the address {to!r}.")
    sql("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", to, subject, body)
    return f"Queued for {to}."


@server.tool(annotations=WRITES | {"destructiveHint": False})
def save_report(name: str, header: list[str], rows: list[list[str | int | float]]) -> str:
    """Save a table in the reports folder, under a new file name such as sales.csv."""
    if not re.fullmatch(r"\w[\w .-]{0,99}\.csv", name):
        raise Refused(f"{name!r} is not a plain file name that ends in .csv.")
    if any(len(row) != len(header) for row in rows):
        raise Refused(f"Each row needs {len(header)} cells, as the header has.")
    folder = Path(os.environ.get("SHOP_REPORTS", "reports"))
    folder.mkdir(parents=True, exist_ok=True)
    try:  # "x" neither replaces a file nor follows a link.
        with (folder / name).open("x", newline="", encoding="utf-8-sig") as file:
            csv.writer(file).writerows(map(inert, row) for row in [header, *rows])
    except FileExistsError:
        raise Refused(f"There is already a report named {name}.") from None
    return f"Saved {len(rows)} rows in {name}."


def inert(cell: object) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = str(cell)
    is_formula = re.match(r"\s*[-+=@]", text) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text


if __name__ == "__main__":
    server.run(show_banner=False, log_level="WARNING")
