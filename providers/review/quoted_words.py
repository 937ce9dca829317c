"""Whether a double-quoted word that names no column was meant as the string that SQLite takes it for."""

from collections.abc import Iterable

from sqlglot import exp

_SHORTEST_TO_MISSPELL = 4


def is_value(word: exp.Expr, columns: Iterable[str]) -> bool:
    """`columns` are the names that it could be a misspelling of."""
    if any(_is_misspelling(word.name.lower(), name.lower()) for name in columns):
        return False
    return _stands_as_value(word) and (word.name.replace(".", "", 1).isdigit() or not _is_added_up(word))


def _stands_as_value(word: exp.Expr) -> bool:
    parent, is_first = word.parent, word.arg_key == "this"
    if isinstance(parent, exp.EQ | exp.NEQ) and is_first:  # "Oslo" = city
        return isinstance(parent.expression, exp.Column) and bool(parent.expression.table)
    if isinstance(parent, exp.Alias):
        return bool(parent.find_ancestor(exp.Union)) and parent.alias.lower() != word.name.lower()
    if isinstance(parent, exp.Connector):  # sqlglot counts AND and OR as functions
        return False
    if isinstance(parent, exp.If) and is_first:  # CASE status WHEN "paid", but not CASE WHEN "is_paid"
        return isinstance(parent.parent, exp.Case) and parent.arg_key == "ifs" and parent.parent.this is not None
    return isinstance(parent, exp.Func | exp.Predicate | exp.DPipe) and not is_first


def _is_added_up(node: exp.Expr) -> bool:
    """Whether it is a branch of what SUM or AVG takes, where text counts as zero."""
    parent = node.parent
    if isinstance(parent, exp.Coalesce | exp.Paren) or (
        isinstance(parent, exp.Case | exp.If) and node.arg_key != "this"
    ):
        return _is_added_up(parent)
    return isinstance(parent, exp.Sum | exp.Avg)


def _is_misspelling(word: str, name: str) -> bool:
    """One letter more, fewer or changed, or two swapped. The first must agree, as "late" is no slip for `date`."""
    if len(word) < _SHORTEST_TO_MISSPELL or word[0] != name[:1]:
        return False
    at = next((at for at, pair in enumerate(zip(word, name, strict=False)) if pair[0] != pair[1]), None)
    if at is None:
        return abs(len(word) - len(name)) == 1
    one, other = word[at:], name[at:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one[1::-1] + one[2:] == other
