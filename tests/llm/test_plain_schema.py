from activities.llm.plain_schema import as_statements
from agent.catalog.briefing import HEADING
from agent.catalog.packing import pack
from agent.catalog.tables import Catalog, Column, ForeignKey, Table
from agent.run.fence import CLOSE, OPEN, fence
from providers.registry import engine_of

ITEM = Table(
    "order item",
    '"order item"',
    columns=(
        Column("order_id", "order_id", "INT"),
        Column("line, no", '"line, no"', "NUMERIC(10, 2)"),
        Column("at", "at", "timestamp with time zone"),
        Column("untyped", "untyped"),
    ),
    primary_key=("order_id", "line, no"),
    foreign_keys=(ForeignKey(columns=("order_id",), target="sales.orders", target_columns=("id",)),),
)
VIEW = Table("paid", "paid", kind="view", columns=(Column("id", "id", "int"),))
NOTED = Table("noted", "noted", columns=(Column("id", "id", "int"),), comment="Never sum this.")


def packed(*tables):
    return pack(Catalog(tables), engine_of("sqlite:///shop.sqlite"), "", "columns").text


def test_tables_become_statements_with_their_keys():
    assert as_statements(packed(ITEM, VIEW, NOTED)).split("\n")[1:] == [
        OPEN,
        'CREATE TABLE "order item" (order_id int, "line, no" numeric(10, 2), at timestamp with time zone, untyped, '
        'PRIMARY KEY (order_id, "line, no"), FOREIGN KEY (order_id) REFERENCES sales.orders (id));',
        "CREATE VIEW paid (id int);",
        "noted(id int) /* Never sum this. */",
        CLOSE,
    ]


def test_only_the_sampled_values_are_left_out():
    rest = f"\nThe team's terms:\n{fence('revenue(net)')}\nToday is Monday."
    briefed = f"{packed(ITEM)}\n{HEADING}\n{fence('at: 2024 to 2025')}{rest}"
    assert as_statements(briefed) == as_statements(packed(ITEM)) + rest
