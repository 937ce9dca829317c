"""DuckDB's SQL. The guard asks DuckDB's own parser; these lexical rules are for code that has no connection."""

from agent.sql.scanner import Lexicon, fault, rules
from providers.sql.dialect import Dialect, Habits, standard_literal

_TAG = r"\$(?:[^\W\d]\w*+)?\$"

DIALECT = Dialect(
    parser="duckdb",
    lexicon=Lexicon(
        rules=(
            *rules(blank=r"\s+", comment=r"--[^\n\r]*", nested=r"/\*", name=r'"(?:[^"]|"")*+"'),
            fault("an E'' string that goes on in another; write it as one", r"[eE]'(?:[^'\\]|\\.|'')*+'\s*(?:'|--)"),
            *rules(string=rf"[eE]'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'|(?P<tag>{_TAG}).*?(?P=tag)"),
            fault("a quote that is never closed", rf"""[eE]?'|"|{_TAG}"""),
            *rules(number=r"(?:[0-9][0-9_]*\.?|\.[0-9])[0-9_]*(?:[eE][+-]?[0-9]+)?", word=r"\w[\w$]*", symbol="::"),
        )
    ),
    as_text='CAST({} AS VARCHAR) COLLATE "binary"',
    as_shown={"blob": r"'\x' || lower(hex({0}))"},
    nine_digits="regexp_matches({}, '[0-9]{{9}}')",
    literal=standard_literal,
    comparable=lambda _: True,
    own_catalogs=r"(\w+\.)?(information_schema|pg_catalog)\..*|(\w+\.)*(duckdb|sqlite|pragma|pg)_\w+",
    statement_logs="",
    habits=Habits(
        as_number="TRY_CAST({0} AS DOUBLE)",
        enforces_references=True,
        indexes_share_names=True,
        plain_functions=r"age|ago|now|date_?(part|sub)|century|decade|era|isoyear|julian|yearweek|\w+second|days_in_month|timezone\w*"
        r"|(to|from|make|epoch|try|list|map|struct|union|enum|url|parse|strip)_(?!agg)\w+|(json|array)_(?!group|agg)\w+|json"
        r"|regexp_split_to_array|element_at|strlen|printf|format_bytes|prefix|suffix|bar|hash|even|gcd|lcm|f(div|mod)|row"
        r"|round_even|isfinite|jaccard|jaro_similarity|hamming|damerau_levenshtein|octet_length",
    ),
)
