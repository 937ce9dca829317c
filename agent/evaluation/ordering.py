"""What a gold statement says about the order of its rows."""

from collections.abc import Iterator, Sequence

from agent.sql_text import tokens

_AFTER_ORDER = frozenset({"limit", "offset", "fetch", "for", "option"})
_DIRECTIONS = (["asc"], ["desc"], ["nulls", "first"], ["nulls", "last"])
_SET_OPERATORS = frozenset({"union", "intersect", "except"})


def order_keys(sql: str, fields: Sequence[str]) -> tuple[int, ...] | None:
    """None when it does not order. Else the columns it orders by: rows that agree on them may come either way round.

    Where it orders by something that it does not return, ties cannot be seen, so every column counts.
    """
    words = _unwrapped(tokens(sql))
    outer = dict(_outermost(words))
    start = next((at for at, word in outer.items() if word == "order" and outer.get(at + 1) == "by"), None)
    if start is None:
        return None
    end = next((at for at, word in outer.items() if at > start + 2 and word in _AFTER_ORDER), len(words))
    selected = _selected(words, outer)
    keys = [_column(term, fields, selected) for term in _items(words[start + 2 : end])]
    known = tuple(key for key in keys if key is not None)
    return known if keys and len(known) == len(keys) else tuple(range(len(fields)))


def _outermost(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    depth = 0
    for position, word in enumerate(words):
        depth -= word == ")"
        if depth == 0:
            yield position, word
        depth += word == "("


def _unwrapped(words: list[str]) -> list[str]:
    while [word for _, word in _outermost(words)] == ["(", ")"]:
        words = words[1:-1]
    return words


def _items(words: list[str]) -> list[list[str]]:
    commas = [-1, *(at for at, word in _outermost(words) if word == ","), len(words)]
    return [words[commas[number] + 1 : commas[number + 1]] for number in range(len(commas) - 1)]


def _selected(words: list[str], outer: dict[int, str]) -> list[list[str]]:
    """The select list's expressions, without their `AS` names."""
    start = next((at for at, word in outer.items() if word == "select"), len(words)) + 1
    end = next((at for at, word in outer.items() if at > start and word in {"from", *_SET_OPERATORS}), len(words))
    start += words[start : start + 1] in (["distinct"], ["all"])
    return [item[:-2] if item[-2:-1] == ["as"] else item for item in _items(words[start:end])]


def _column(term: list[str], fields: Sequence[str], selected: list[list[str]]) -> int | None:
    while ending := next((words for words in _DIRECTIONS if term[-len(words) :] == words), None):
        term = term[: -len(ending)]
    if len(term) == 1:
        name, names = term[0].strip('"`').lower(), [field.lower() for field in fields]
        if name.isdecimal() and len(name) < 5 and 1 <= int(name) <= len(fields):
            return int(name) - 1
        if name in names:
            return names.index(name)
    return selected.index(term) if term in selected and len(selected) == len(fields) else None
