"""SQLite's tokens, for the little that has to be read out of a statement's text."""

from itertools import pairwise

from agent.sql.scanner import Token, scan
from providers.engines.sqlite.dialect import DIALECT


def tokens(sql: str) -> list[Token]:
    return list(scan(sql, DIALECT.lexicon))


def first_word(sql: str) -> str:
    return next((token.bare.lower() for token in scan(sql, DIALECT.lexicon)), "")


def unexplained(statement: str) -> str:
    """The statement without a leading EXPLAIN or EXPLAIN QUERY PLAN."""
    prefix = ["explain", "query", "plan"]
    for token in scan(statement, DIALECT.lexicon):
        if not prefix or token.bare.lower() != prefix.pop(0):
            return statement[token.start :]
    return ""


def with_strict_names(sql: str) -> str:
    """The statement with backticks for double quotes, so that a name cannot fall back to being a string."""
    for token in reversed(tokens(sql)):
        if token.kind == "name" and sql[token.start] == '"':
            sql = f"{sql[: token.start]}`{token.text.replace('`', '``')}`{sql[token.end :]}"
    return sql


def view_body(create_view: str) -> str:
    return next((create_view[token.end :].strip() for token in tokens(create_view) if token.bare.lower() == "as"), "")


def module_of(create_virtual_table: str) -> str:
    pairs = pairwise(tokens(create_virtual_table))
    return next((name.text.lower() for word, name in pairs if word.bare.lower() == "using"), "")


def index_terms(create_index: str) -> list[str]:
    """What stands between the commas of the first pair of parentheses."""
    terms, depth, start = [], 0, 0
    for token in tokens(create_index):
        if depth == 1 and token.key in (",", ")"):
            terms.append(create_index[start : token.start].strip())
            if token.key == ")":
                break
        depth += {"(": 1, ")": -1}.get(token.key, 0)
        if depth == 1 and token.key in ("(", ","):
            start = token.end
    return terms
