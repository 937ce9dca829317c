"""Trino's SQL."""

import re

from agent.sql.scanner import Lexicon, fault, rules
from providers.sql.dialect import Dialect, Habits, standard_literal

_RESERVED = """
    ALTER AND AS BETWEEN BY CASE CAST CONSTRAINT CREATE CROSS CUBE CURRENT_CATALOG CURRENT_DATE CURRENT_PATH
      CURRENT_ROLE
    CURRENT_SCHEMA CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DEALLOCATE DELETE DESCRIBE DISTINCT DROP ELSE END ESCAPE
    EXCEPT EXECUTE EXISTS EXTRACT FALSE FOR FROM FULL GROUP GROUPING HAVING IN INNER INSERT INTERSECT INTO IS JOIN
    JSON_ARRAY JSON_EXISTS JSON_OBJECT JSON_QUERY JSON_TABLE JSON_VALUE
      LEFT LIKE LISTAGG LOCALTIME LOCALTIMESTAMP NATURAL
    NORMALIZE NOT NULL ON OR ORDER OUTER PREPARE RECURSIVE RIGHT ROLLUP SELECT SKIP TABLE THEN TRIM TRUE UESCAPE UNION
    UNNEST USING VALUES WHEN WHERE WITH
"""
RESERVED = frozenset(_RESERVED.split())


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def spelled(name: str) -> str:
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name.upper() not in RESERVED else quoted(name)


def among(names: set[str]) -> str:
    return f"({', '.join(map(standard_literal, sorted(names)))})"


DIALECT = Dialect(
    parser="trino",
    lexicon=Lexicon(
        rules=(
            *rules(blank=r"[ \t\r\n]+", comment=r"--[^\r\n]*|/\*.*?\*/"),
            *rules(string=r"(?:[xX]|[uU]&)?'(?:[^']|'')*+'", name=r'"(?:[^"]|"")*+"'),
            fault("a backtick, or a quote or a comment that is never closed", r"""['"`]|/\*"""),
            *rules(
                number=r"(?>(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?)",
                word=r"[A-Za-z_][A-Za-z0-9_]*",
                symbol="=>|->",
            ),
        )
    ),
    as_text="CAST({} AS VARCHAR)",
    as_shown={
        "varbinary": r"'\x' || lower(to_hex({0}))",
        r"(array|map|row)\b.*|json": "json_format(CAST({0} AS JSON))",
        "real|double": "format('%s', {0})",
    },
    nine_digits="regexp_like({}, '[0-9]{{9}}')",
    literal=standard_literal,
    comparable=lambda column: not re.search(r"(?i)hyperloglog|digest|geometry|geography", column.type),
    own_catalogs=r"(\w+\.)?information_schema\..*|system\..*\..*",
    statement_logs=r"runtime\W+queries",
    habits=Habits(
        as_number="TRY_CAST({0} AS DOUBLE)",
        plain_functions=r"(to|from|format|parse|date|url|is|last_day|human_readable|regexp|timezone|with|at)_\w+|\w+_of_\w+|millisecond"
        r"|(array|map|json)_(?!agg|union)\w+|(any|all|none)_match|transform_\w+|zip(_with)?|slice|concat_ws|typeof|bar",
        one="1e0",  # with 1.0, a quotient has one decimal place
        own_rules="providers.engines.trino.review:RULES",
    ),
)
