"""What can be told from a statement's text without knowing its dialect. None of this is a guard."""

import hashlib
import re

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<quoted>'(?:[^']|'')*'?|"(?:[^"]|"")*"?|`[^`]*`?|\$(?P<tag>\w{0,30})\$.*?(?:\$(?P=tag)\$|\Z))
    |(?P<word>\w+)|\S""",
    re.DOTALL | re.VERBOSE,
)
KEYWORDS = frozenset(
    {"all", "and", "as", "asc", "avg", "between", "by", "case", "count", "cross", "desc", "distinct", "else", "end"}
    | {"except", "exists", "fetch", "from", "full", "group", "having", "in", "inner", "intersect", "is", "join"}
    | {"left", "like", "limit", "max", "min", "not", "null", "offset", "on", "or", "order", "outer", "over", "right"}
    | {"select", "set", "sum", "then", "top", "union", "using", "values", "when", "where", "with"}
)
_STATEMENT_WORDS = frozenset(
    {"alter", "create", "delete", "drop", "exec", "execute", "grant", "insert", "merge", "revoke", "truncate", "update"}
)
_INDEX_OPENING = re.compile(
    r"create (?:(?:unique|clustered|nonclustered|columnstore|fulltext|spatial) )*index "
    r"|alter table .{1,200} add (?:(?:unique|fulltext|spatial) )?(?:index|key) "
)


def tokens(sql: str, *, fold_names: bool = True) -> list[str]:
    """Without comments and closing terminators, and with case folded outside quotes."""
    kept = []
    for found in _TOKEN.finditer(sql):
        if found["word"] and (fold_names or found[0].lower() in KEYWORDS):
            kept.append(found[0].lower())
        elif not found["comment"]:
            kept.append(found[0])
    while kept and kept[-1] == ";":
        kept.pop()
    return kept


def fingerprint(sql: str, *, fold_names: bool = True) -> str:
    """The same for respellings of one statement. Literals and quoted names keep their exact spelling."""
    return hashlib.sha256("\0".join(tokens(sql, fold_names=fold_names)).encode()).hexdigest()[:16]


def has_hint(sql: str) -> bool:
    """Whether a comment could instruct the planner, in which case it is not trivia."""
    return re.search(r"/\*(?:\+|!|M!)|--\+", sql) is not None


def creates_one_index(sql: str) -> bool:
    read = tokens(sql)
    is_alone = ";" not in read and not _STATEMENT_WORDS & set(read[1:]) and not has_hint(sql)
    return is_alone and _INDEX_OPENING.match(" ".join(read)) is not None


def end_of_statement(text: str) -> int | None:
    """Where the first terminator or sentence-ending mark outside quotes and comments leaves off."""
    for found in _TOKEN.finditer(text):
        if found[0] == ";":
            return found.end()
        if found[0] in ".—–" and not text[found.end() : found.end() + 1].strip():
            return found.start()
    return None
