"""What ClickHouse's guard decides from the text alone, with no server to stand behind it."""

import pytest

from providers.core.errors import Refused
from providers.engines.clickhouse.guard import check_statement


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM 'rows.csv'",
        "FROM 'rows.csv' SELECT *",
        "SELECT * FROM (('rows.csv'))",
        "SELECT * FROM sale, 'rows.csv'",
        "SELECT * FROM sale s JOIN customer c ON c.select = f(s.id, [1]), 'rows.csv'",
        "SELECT * FROM sale LEFT JOIN 'rows.csv' USING (id)",
        "SELECT trim((SELECT a FROM 'rows.csv'))",
        "SELECT trim(SELECT a FROM 'rows.csv')",
        "SELECT * FROM (EXPLAIN SELECT 1)",
        "SELECT * FROM (/**/ explain ANALYZE (SELECT 1))",
        "SELECT (EXPLAIN AST DROP TABLE sale)",
        "SELECT 1 IN (EXPLAIN WITH 1 AS n SELECT n)",
        "SELECT * FROM (DESCRIBE sale)",
        "SELECT * FROM viewExplain('EXPLAIN', '', (SELECT 1))",
    ],
)
def test_a_source_is_a_table_or_a_query(sql):
    with pytest.raises(Refused):
        check_statement(sql, ())
