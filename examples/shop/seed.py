"""Make the shop's database, and customers.xlsx beside it: python seed.py FILE.

Both are the same every time. Everyone in them is made up.
"""

import random
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta
from itertools import product
from pathlib import Path

from openpyxl import Workbook

TODAY = date(2026, 3, 16)
POLICY = (
    "An order can be refunded up to 30 days after its delivery. Final-sale items, and orders "
    "that have not been delivered, cannot be refunded. An order is refunded only once."
)
SCHEMA = """
CREATE TABLE shop (today, refund_policy);
CREATE TABLE customers (id INTEGER PRIMARY KEY, name, email);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id, item, cents, delivered_on, final_sale);
CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id, memo, cents, issued_on, due_on, status);
CREATE INDEX invoices_by_customer ON invoices (customer_id);
-- Nothing is unique here, so that a double refund shows.
CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id, cents);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, recipient, subject, body);
"""
FIRST = "Ada Bram Cleo Dev Edda Finn Gita Hugo Ines Joss Kira Lev Mina Nils Oda Pia Rui Sol Teo Uma"
LAST = (
    "Ashgrove Brindle Corvane Dunmere Elstow Farrowby Gantry Hollin Ivers Jessamy "
    "Kelderby Larkin Marwick Norrell Ostrey Pellow Quill Rendle Sarn Tolliver"
)
GOODS = ["Candles", "Cushions", "Glassware", "Picture frames", "Table linen", "Tea towels"]
COUNTRIES = ["Germany", "France", "Austria", "Netherlands", "Spain", "Türkiye"]
ORDERS = [  # Id, customer, item, cents, days since delivery, final sale.
    (1001, 1, "Wool blanket", 8900, 74, False),
    (1002, 1, "Teapot", 3450, 30, False),
    (1003, 1, "Door mat", 1999, 21, False),  # Refunded already.
    (1004, 1, "Wall clock", 5225, 12, False),
    (1005, 1, "Chipped vase", 1200, 9, True),
    (1006, 1, "Bread knife", 2780, 3, False),
    (1007, 1, "Bookshelf", 14900, None, False),
    (1008, 2, "Desk lamp", 4590, 14, False),
    (1009, 2, "Floor lamp", 11900, 6, False),
    (1010, 2, "Coat hooks", 1650, 5, False),
]
RECALLED = [  # Twenty more customers have a lantern each. Two are still on their way.
    (2000 + n, 19 * n, "Storm lantern", 2450 + 750 * (n % 3), 4 * n if n % 9 else None, False)
    for n in range(1, 21)
]


def day(days_ago: int | None) -> str | None:
    return None if days_ago is None else str(TODAY - timedelta(days_ago))


def seed(path: Path) -> None:
    path.touch(exist_ok=False)
    dice = random.Random(0)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        db.execute("INSERT INTO shop VALUES (?, ?)", (day(0), POLICY))
        for number, (last, first) in enumerate(product(LAST.split(), FIRST.split()), 1):
            email = f"{first}.{last}@example.org".lower()
            db.execute("INSERT INTO customers VALUES (?, ?, ?)", (number, f"{first} {last}", email))
            for _ in range(dice.randint(24, 38)):
                age, cents = dice.randrange(365), dice.randint(500, 250_000)
                [status] = dice.choices(["paid", "open", "void"], [90, 7, 3])
                invoice = (number, dice.choice(GOODS), cents, day(age), day(age - 30), status)
                db.execute("INSERT INTO invoices VALUES (NULL, ?, ?, ?, ?, ?, ?)", invoice)
        for *order, age, final_sale in ORDERS + RECALLED:
            row = (*order, day(age), final_sale)
            db.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", row)
        db.execute("INSERT INTO refunds VALUES (NULL, 1003, 1999)")
        customers = db.execute("SELECT id, name, email FROM customers ORDER BY name").fetchall()
    if not (spreadsheet := path.with_name("customers.xlsx")).exists():
        write_spreadsheet(spreadsheet, customers)


def write_spreadsheet(path: Path, customers: list[tuple[int, str, str]]) -> None:
    """The database has no countries, so a job that needs them must join it with this file."""
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.append(["Customer ID", "Name", "Email", "Country"])
    for number, name, email in customers:
        sheet.append([number, name, email, COUNTRIES[number % len(COUNTRIES)]])
    book.save(path)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python seed.py FILE")
    try:
        seed(Path(sys.argv[1]))
    except OSError as error:
        sys.exit(str(error))
