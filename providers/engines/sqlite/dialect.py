"""SQLite's SQL."""

from agent.sql.scanner import Lexicon, rules
from providers.sql.dialect import Dialect, Habits, standard_literal

_LETTER = r"[\w$\x80-\U0010ffff]"

DIALECT = Dialect(
    parser="sqlite",
    lexicon=Lexicon(
        rules=rules(
            blank=r"[ \t\n\f\r\ufeff]+",
            comment=r"--[^\n]*|/\*.*?(?:\*/|\Z)",
            string=r"(?:'[^']*')+",
            name=r'(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\]]*\]',
            variable=rf"[$@:#]{_LETTER}+(?:\([^\s)]*\)?)?",
            number=rf"(?>[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER})",
            word=rf"{_LETTER}+",
            symbol=r"\[.*",  # a bracket that is never closed, which SQLite itself rejects
        )
    ),
    as_text="CAST({} AS TEXT) COLLATE BINARY",
    as_shown={".*": r"CASE typeof({0}) WHEN 'blob' THEN '\x' || lower(hex({0})) ELSE {0} END"},
    nine_digits="{} GLOB '*" + "[0-9]" * 9 + "*'",
    literal=standard_literal,
    comparable=lambda _: True,
    own_catalogs=r"(\w+\.)?((sqlite|pragma)_\w+|dbstat)",
    statement_logs="",
    habits=Habits(
        as_number=(
            "CASE WHEN {0} GLOB '*[0-9]*' AND ltrim(trim({0}), '-') NOT GLOB '*[^0-9.]*' AND {0} NOT GLOB '*.*.*' "
            "THEN CAST({0} AS REAL) END"
        ),
        loose_types=True,
        loose_groups=True,
        follows_extreme=True,
        takes_first_row=True,
        quoted_strings=True,
        indexes_share_names=True,
        plain_functions=r"datetime|time|timediff|julianday|unixepoch|printf|quote|(un)?likely|highlight|snippet|bm25|octet_length"
        r"|jsonb?(?!_group|_each|_tree)\w*",
    ),
)
