"""PostgreSQL's SQL, cut where the server cuts it while `standard_conforming_strings` is on."""

import re

from agent.sql.scanner import Lexicon, fault, rules
from providers.sql.dialect import Dialect, Habits, standard_literal

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_ESCAPED = r"'(?:[^'\\]|\\.|'')*+'"
_LINE_BREAK = r"(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*+)*+"
_TAG = rf"\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$"
_NUMBER = r"0[xX][0-9A-Fa-f_]+|0[oObB][0-7_]+|(?:[0-9][0-9_]*\.?|\.[0-9])[0-9_]*(?:[eE][+-]?[0-9][0-9_]*)?"
_RULES = (
    *rules(
        blank=r"[ \t\n\r\f\v]+",
        comment=r"--[^\n\r]*",
        nested=r"/\*",
        string=rf"[eE]{_ESCAPED}(?:{_LINE_BREAK}{_ESCAPED})*+|'(?:[^']|'')*+'|(?P<tag>{_TAG}).*?(?P=tag)",
        name=r'(?:[uU]&)?"(?:[^"]|"")*+"',
    ),
    fault("a quote that is never closed", rf"""[eE]?'|"|{_TAG}"""),
    # Server versions cut this differently.
    fault("a number that runs into a name; put a space between them, or quote the name", rf"(?>{_NUMBER})[{_LETTER}$]"),
    *rules(
        word=rf"[{_LETTER}][{_LETTER}0-9$]*",
        number=_NUMBER,
        operator=r"(?:(?!--|/\*)[-+*/<>=~!@#%^&|`?])+",
        symbol="::",
    ),
)
_WITH_EQUALITY = re.compile(
    r"(smallint|integer|bigint|numeric|real|double|money|boolean|text|character|bpchar|(\w+\.)?citext|name|uuid|bytea"
    r"|date|time|timestamp|interval|jsonb|inet|cidr|macaddr8?|bit|oid|tsvector|(int[48]|num|ts|tstz|date)(multi)?range)"
    r"([ (\[].*)?"
)

DIALECT = Dialect(
    parser="postgres",
    lexicon=Lexicon(rules=_RULES),
    as_text='CAST({} AS text) COLLATE "default"',
    as_shown={},
    nine_digits="{} ~ '[0-9]{{9}}'",
    literal=standard_literal,
    comparable=lambda column: bool(column.labels or _WITH_EQUALITY.fullmatch(column.type)),
    present="num_nulls({}) = 0",  # IS NOT NULL is false for a row with a null field
    own_catalogs=r"(information_schema|pg_catalog)\..*|pg_\w+",
    statement_logs=r"pg_stat_(get_(backend_)?)?activity|pg_stat_statements|pg_stat_monitor",
    habits=Habits(
        as_number="CASE WHEN {0} ~ '^ *-?[0-9]+([.][0-9]+)? *$' THEN CAST({0} AS numeric) END",
        enforces_references=True,
        views_read_as_owner=True,
        lowers_names=True,
        indexes_share_names=True,
        plain_functions=r"age|isfinite|timezone|(make|to|justify|quote|num|inet|word|strict_word|plainto|websearch_to)_\w+|\w+_timestamp"
        r"|jsonb?_(build_\w+|typeof|array_length|pretty|strip_nulls|path_query_(first|array))|(row|array)_to_json|row|div"
        r"|array_(?!agg)\w+|cardinality|regexp_(match|split_to_array)|(octet|bit)_length|pg_size_pretty|pg_\w+_size|pg_typeof"
        r"|(date|ts|tstz|num|int[48])range|similarity|unaccent|ts_rank(_cd)?|host|network|scale|trim_scale|gcd|lcm",
    ),
)
