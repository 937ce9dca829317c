"""What Trino's guard decides from the text alone."""

import pytest

from providers.core.errors import Refused
from providers.engines.trino.guard import check_statement


@pytest.mark.parametrize("name", ["input_log", "outputs", "output", "output.sale"])
def test_a_table_may_be_named_like_a_keyword_of_describe(name):
    assert check_statement(f"DESCRIBE {name}", ())[0].key == "DESCRIBE"


@pytest.mark.parametrize("sql", ["DESCRIBE INPUT prepared", 'DESCRIBE OUTPUT "prepared"', "DESC OUTPUT prepared"])
def test_a_prepared_statement_is_not_described(sql):
    with pytest.raises(Refused):
        check_statement(sql, ())


@pytest.mark.parametrize(
    "sql", ["SELECT * FROM TABLE(table.system.query('x'))", "(WITH FUNCTION f() RETURNS int RETURN 1 SELECT f())"]
)
def test_a_form_that_the_server_would_reject_is_not_left_to_it(sql):
    with pytest.raises(Refused):
        check_statement(sql, ())
