"""The sample shop database: generated from a seed, with the flaws that real ones have.

Cities and statuses are spelled in several cases, orders have several items and payments (so a careless join counts
twice), some columns are mostly null, one foreign key has no index, and one index is there twice.
"""

import random
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

_SCHEMA = """
CREATE TABLE customer (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL, phone TEXT, city TEXT NOT NULL,
    country TEXT NOT NULL, joined_on DATE NOT NULL);
CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT NOT NULL, category TEXT NOT NULL, price INTEGER NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customer (id), placed_on DATE NOT NULL,
    shipped_on DATE, status TEXT NOT NULL, shipping_fee INTEGER NOT NULL, coupon TEXT, currency TEXT NOT NULL);
CREATE TABLE order_item (
    order_id INTEGER NOT NULL REFERENCES orders (id), product_id INTEGER NOT NULL REFERENCES product (id),
    quantity INTEGER NOT NULL, unit_price INTEGER NOT NULL, PRIMARY KEY (order_id, product_id));
CREATE TABLE payment (
    id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders (id), method TEXT NOT NULL,
    amount INTEGER NOT NULL);
CREATE TABLE review (
    id INTEGER PRIMARY KEY, product_id INTEGER NOT NULL REFERENCES product (id), stars INTEGER, comment TEXT);
CREATE INDEX order_item_product ON order_item (product_id);
CREATE INDEX payment_order ON payment (order_id);
CREATE INDEX payment_order_again ON payment (order_id);
CREATE INDEX review_product ON review (product_id);
"""
_PLACES = (
    *[("Oslo", "Norway"), ("Bergen", "Norway"), ("Berlin", "Germany"), ("München", "Germany"), ("Hamburg", "Germany")],
    *[("Lyon", "France"), ("Paris", "France"), ("Porto", "Portugal"), ("Kraków", "Poland"), ("Oslo", "Norway")],
)
_GOODS = {
    "Kitchen": ("Kettle", "Skillet", "Grinder", "Teapot"),
    "Garden": ("Trowel", "Planter", "Hose", "Lantern"),
    "Office": ("Notebook", "Desk lamp", "Stapler"),
    "Outdoors": ("Tent", "Flask", "Compass", "Rucksack"),
}
_FIRST_DAY = date(2024, 1, 1)


def create_shop(path: Path, seed: int = 7) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    chance = random.Random(seed)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMA)
        tables = {"customer": _customers(chance), "product": _products(chance)}
        tables |= _orders(chance, len(tables["customer"]), [int(str(row[3])) for row in tables["product"]])
        tables["review"] = _reviews(chance, len(tables["product"]))
        for table, rows in tables.items():
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        database.execute("ANALYZE")
    return path


def _day(offset: int) -> str:
    return (_FIRST_DAY + timedelta(offset)).isoformat()


def _customers(chance: random.Random) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for number in range(1, 241):
        city, country = chance.choice(_PLACES)
        city = chance.choices([city, city.lower(), city.upper()], [8, 1, 1])[0] if city == "Oslo" else city
        phone = f"+00 555 {number:04}" if chance.random() < 0.3 else None
        joined = _day(-chance.randrange(700))
        rows.append((number, f"Customer {number:03}", f"customer{number}@example.org", phone, city, country, joined))
    return rows


def _products(chance: random.Random) -> list[tuple[object, ...]]:
    goods = [(f"{n} {size}", kind) for kind, names in _GOODS.items() for n in names for size in ("Basic", "Pro")]
    return [(number, name, kind, chance.randrange(5, 180)) for number, (name, kind) in enumerate(goods, 1)]


def _orders(chance: random.Random, customers: int, prices: list[int]) -> dict[str, list[tuple[object, ...]]]:
    orders: list[tuple[object, ...]] = []
    items: list[tuple[object, ...]] = []
    payments: list[tuple[object, ...]] = []
    for number, placed in enumerate(sorted(int(731 * chance.random() ** 0.8) for _ in range(1_800)), 1):
        status = chance.choices(["shipped", "Shipped", "pending", "cancelled"], [74, 6, 11, 9])[0]
        shipped = _day(placed + chance.randint(1, 7)) if status.lower() == "shipped" else None
        coupon = chance.choice(["WELCOME", "SPRING"]) if chance.random() < 0.12 else None
        total = fee = chance.choice([0, 5, 5, 9])
        orders.append((number, chance.randint(1, customers - 15), _day(placed), shipped, status, fee, coupon, "EUR"))
        for product in chance.sample(range(len(prices) - 2), chance.randint(1, 4)):
            quantity = chance.randint(1, 3)
            items.append((number, product + 1, quantity, prices[product]))
            total += quantity * prices[product]
        if status != "cancelled":
            for amount in [total // 2, total - total // 2] if chance.random() < 0.2 else [total]:
                method = chance.choices(["card", "invoice", "voucher"], [7, 2, 1])[0]
                payments.append((len(payments) + 1, number, method, amount))
    return {"orders": orders, "order_item": items, "payment": payments}


def _reviews(chance: random.Random, products: int) -> list[tuple[object, ...]]:
    stars, comments = [None, 1, 2, 3, 4, 4, 5, 5], [None, None, None, None, "Sturdy.", "Arrived late."]
    return [(n, chance.randint(1, products - 4), chance.choice(stars), chance.choice(comments)) for n in range(1, 401)]


if __name__ == "__main__":
    print(create_shop(Path(sys.argv[1])))
