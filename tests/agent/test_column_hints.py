import pytest

from agent.catalog.hints import column_hint
from agent.catalog.tables import Column, ForeignKey, Table


def table(name, *columns, keys=()):
    return Table(name, name, columns=tuple(Column(name=c, spelling=c, type="text") for c in columns), foreign_keys=keys)


TABLES = (
    table("author", "id", "name", "Country"),
    table("book", "id", "author_id", "title", keys=(ForeignKey(("author_id",), "author", ("id",)),)),
)
ELSEWHERE = "country is a column of author, which the statement does not read. It joins on book.author_id = author.id."


@pytest.mark.parametrize(
    "error",
    [
        "no such column: b.country",
        'column "country" does not exist',
        "column b.country does not exist\nLINE 1: SELECT",
        "Unknown column 'b.country' in 'where clause'",
        "Invalid column name 'country'.",
        'Binder Error: Table "b" does not have a column named "country"',
        'Binder Error: Referenced column "country" not found in FROM clause!',
    ],
)
def test_each_engines_error_leads_to_the_table_and_its_join(error):
    assert column_hint(TABLES, "SELECT b.country FROM book b", error) == ELSEWHERE


@pytest.mark.parametrize(
    ("error", "hint"),
    [
        ("no such column: b.name", "name is a column of author. Qualify it with that table's name or alias."),
        (
            "ambiguous column name: id",
            "id is a column of author and of book. Qualify it with that table's name or alias.",
        ),
        ("no such column: titel", "No table has a column titel. The nearest are book.title."),
        ("no such column: zzz", "No table has a column zzz."),
        ("division by zero", ""),
    ],
)
def test_a_wrong_alias_or_spelling_is_explained(error, hint):
    assert column_hint(TABLES, "SELECT 1 FROM book b JOIN author a", error) == hint
