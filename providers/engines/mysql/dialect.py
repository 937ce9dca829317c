"""The SQL of MySQL and MariaDB. Text that the two could cut differently is a fault."""

from agent.sql.scanner import Lexicon, fault, rules
from providers.engines.mysql.spelling import literal
from providers.sql.dialect import Dialect, Habits

AS_TEXT = "CAST({{}} AS CHAR CHARACTER SET utf8mb4) COLLATE {collation}"
_LETTER = r"[0-9A-Za-z_$\x80-\U0010ffff]"
_PLAIN = r"{0}(?:[^{0}]|{0}{0})*+{0}"
_ESCAPED = r"{0}(?:[^{0}\\]|\\.|{0}{0})*+{0}"
_DECIMAL = r"(?>[0-9]+\.[0-9]*|\.[0-9]+)"


def lexicon(sql_mode: str = "") -> Lexicon:
    """`sql_mode` is the one a stored function was written under; our own sessions use none that changes the text."""
    quoted = _PLAIN if "NO_BACKSLASH_ESCAPES" in sql_mode else _ESCAPED
    ansi_names = (fault("a backslash in a quoted name", r'"(?:[^"\\]|"")*+\\'), *rules(name=_PLAIN.format('"')))
    return Lexicon(
        rules=(
            *(ansi_names if "ANSI_QUOTES" in sql_mode else rules(string=quoted.format('"'))),
            *rules(
                blank=r"[ \t\n\r\v\f]+",
                comment=r"(?:#|--(?=[\x00-\x20\x7f]|\Z))[^\n]*|/\*.*?\*/",
                string=quoted.format("'"),
                name=_PLAIN.format("`"),
                variable=r"@@|@[0-9A-Za-z_$.]*",
                number=rf"(?:{_DECIMAL}|[0-9]+)[eE][-+]?[0-9]+",
            ),
            fault("a quote or a comment that is never closed", r"""/\*|['"`]"""),
            fault("a number with an empty exponent; put a space after it", rf"{_DECIMAL}[eE]"),  # MySQL drops `1.e`
            *rules(
                number=rf"{_DECIMAL}|[0-9]++(?!{_LETTER})|\\N",
                path=rf"{_LETTER}*+(?:\.{_LETTER}+)+",  # straight after a dot, even a keyword or digits are a name
                word=rf"{_LETTER}+",
                symbol=":=",
            ),
        )
    )


DIALECT = Dialect(
    parser="mysql",
    lexicon=lexicon(),
    as_text=AS_TEXT.format(collation="utf8mb4_bin"),
    as_shown={r"bit\b.*": "{0} + 0", r"((var)?binary|\w*blob)\b.*": r"concat('\\x', lower(hex({0})))"},
    nine_digits="{} REGEXP '[0-9]{{9}}'",
    literal=literal,
    comparable=lambda _: True,
    length="char_length({})",
    own_catalogs=r"(information_schema|performance_schema|mysql|sys)\..*|dual",
    statement_logs=(
        r"processlist|sys\W+(x\$)?session|innodb_trx|(innodb|schema_table)_lock_waits|events_statements_\w+"
        r"|performance_schema\W+threads|(general|slow)_log"
    ),
    habits=Habits(
        as_number="CASE WHEN {0} REGEXP '^ *-?[0-9]+([.][0-9]+)? *$' THEN {0} + 0e0 END",
        enforces_references=True,
        loose_groups=True,
        plain_functions=r"(from|to|sec_to|time|date|period|str_to|unix|utc|inet6?|bin_to|is)_\w+|(add|sub|make)(date|time)|time(diff)?"
        r"|(year)?week(day)?|(day|month)name|microsecond|now|mid|field|find_in_set|strcmp|conv|bin|oct|crc32|ord|mod"
        r"|octet_length|json_(?!\w*agg|table)\w+",
    ),
)
