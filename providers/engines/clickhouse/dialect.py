"""ClickHouse's SQL. Text that its versions cut differently is a fault."""

import re

from agent.sql.scanner import Lexicon, fault, rules
from providers.sql.dialect import Dialect, Habits

# Few words are reserved, but these change a statement's meaning where a name could stand.
_KEYWORDS = """
    ALL AND ANTI ANY ARRAY AS ASOF BETWEEN BY CASE CAST CROSS DISTINCT ELSE END EXCEPT EXISTS FALSE FINAL FORMAT FROM
    FULL GLOBAL GROUP HAVING ILIKE IN INF INFINITY INNER INTERSECT INTERVAL INTO IS JOIN LEFT LIKE LIMIT NAN NOT NULL
    OFFSET ON OR ORDER OUTER PASTE PREWHERE QUALIFY RIGHT SAMPLE SELECT SEMI SETTINGS TABLE THEN TOP TRUE UNION USING
    VALUES WHEN WHERE WINDOW WITH
"""
KEYWORDS = frozenset(_KEYWORDS.split())
MERGING = re.compile("Replacing|Collapsing|Summing|Aggregating|Coalescing")
"""In the names of the table engines whose rows change when they are merged."""
UNSEEN = "unseen"
"""How a table is stored when it shows the rows of others, and the catalog cannot tell how those are."""


def quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '""') + '"'


def spelled(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.upper() not in KEYWORDS else quoted(name)


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'"


DIALECT = Dialect(
    parser="clickhouse",
    lexicon=Lexicon(
        rules=(
            *rules(blank=r"[ \t\n\r\v\f]+", comment=r"(?:--|//|#[ !])[^\n]*", nested=r"/\*"),
            *rules(string=r"'(?:[^'\\]|\\.|'')*+'", name=r'"(?:[^"\\]|\\\\|"")*+"|`(?:[^`\\]|\\\\|``)*+`'),
            fault("a quote that is never closed, or an escape in a quoted name", "['\"`]"),
            fault("a $ or a character outside ASCII that is not in plain quotes", r"[$\x80-\U0010ffff]"),
            *rules(
                number=r"(?>0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)",
                word=r"[A-Za-z_][A-Za-z0-9_]*",
                symbol="::|->",
            ),
        )
    ),
    as_text="toString({})",
    as_shown={r"(Fixed)?String\b.*": r"if(isValidUTF8({0}), toString({0}), concat('\\x', lower(hex({0}))))"},
    nine_digits="match({}, '[0-9]{{9}}')",
    literal=literal,
    comparable=lambda column: not re.search(r"\b(AggregateFunction|Dynamic|Variant|JSON|Object)\b", column.type),
    length="lengthUTF8({})",
    own_catalogs=r"(system|information_schema)\..*",
    statement_logs=r"system\W+(processes|mutations|query_cache|errors|distributed_ddl_queue|asynchronous_inserts|\w+_log\w*)",
    habits=Habits(
        as_number="toFloat64OrNull(trimBoth(toString({0})))",
        plain_functions=r"(?-i:(to|from|parse|format|date|add|subtract|is|has|array|map|tuple|JSON|simpleJSON|replace"
        r"|extract|split|trim|position|multi|round|floor|int|bit|cut|empty|not|starts|ends|substring|accurate|assume"
        r"|URL|IPv[46]|UUID|city|sip|farm|xx|base64|geo|great|index|count(?=Sub|Match|Equal))[A-Z0-9]\w*)"
        r"|\w+UTF8|age|today|yesterday|now(64)?|monthName|tuple|map|range|empty|match|hex|unhex|bar|negate|plus|minus"
        r"|multiply|divide|modulo|domain\w*|path\w*|protocol|topLevelDomain|(left|right)Pad|concatWithSeparator",
        own_rules="providers.engines.clickhouse.review:RULES",
    ),
)
