"""Numbers as people write them. Whatever may be a name, such as an id, a year or a phone number, is left as it came."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Context, Decimal

from agent.records.results import Cell, Result, as_number
from agent.sql.facts import StatementFacts

ROUNDED = "≈"

_NAMES = re.compile(
    r"ids?|uuid|key|pk|fk|codes?|zip|postal|postcode|plz|(tele)?phone|tel|mobile|fax|no|nr|number|num|sku|ean|upc|isbn"
    r"|iban|ssn|pin|ref|serial|version|port|[pxo]id|lsn|year|yr|fy|date|timestamp|ts|epoch|at|yyyymm(dd)?"
    r"|lat|latitude|lon|lng|longitude"
)
_QUANTITIES = re.compile(
    r"n|cnt|count|total|sum|avg|average|mean|median|amount|revenue|sales|price|cost|spend|spent|profit|income|salary"
    r"|balance|budget|fee|tax|qty|quantity|units|rows|bytes|size|population|orders|customers|users|usd|eur|gbp"
    r"|difference"
)
_AGGREGATES = ("sum", "count", "distinct-count", "mean")
_NUMERIC_TYPE = re.compile(r"numeric|decimal|double|float|real|money|int(eger|\d*)\b", re.IGNORECASE)
_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
# What binary arithmetic leaves on a decimal, as in 49.620000000000005 and 0.7999999999999999.
_NOISE = re.compile(r"-?\d+\.\d*?(?=(0{5,}|9{5,})\d{1,4}$)")
_FLOAT_DIGITS = 15
_EXACT_PLACES = 4
_WIDE = Context(prec=900, rounding=ROUND_HALF_UP)


def _words(field: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field).lower())


def is_name(field: str) -> bool:
    """Whether a column's numbers name things. `max(order_id)` and `zip_from` do; `count(id)` and `num_orders` count."""
    words = _words(field)
    if words[:2] in (["number", "of"], ["no", "of"]) or (words[:1] == ["num"] and len(words) > 1):
        return False
    return any(map(_NAMES.fullmatch, words)) and not (
        words[0] in ("count", "sum") or _QUANTITIES.fullmatch(words[-1]) or "per" in words
    )


def without_noise(value: Decimal) -> Decimal:
    text = f"{value:f}"
    found = _NOISE.match(text) if _FLOAT_DIGITS <= len(value.as_tuple().digits) <= _FLOAT_DIGITS + 2 else None
    return _to_places(value, len(found[0].partition(".")[2])) if found else value


def _to_places(value: Decimal, places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), context=_WIDE)


def places_of(value: Decimal) -> int:
    return len(f"{value:f}".partition(".")[2].rstrip("0"))


def written(value: Decimal, places: int, *, grouped: bool = True) -> str:
    """With a mark if that rounds it."""
    shown = _to_places(value, places)
    return f"{ROUNDED * (shown != value)}{shown if shown else abs(shown):{',' * grouped}f}"


def quantities(cells: Sequence[Cell]) -> list[str | None]:
    """One column of amounts, with the same decimals where it can. None where a cell holds no number."""
    numbers = [as_number(cell) for cell in cells]
    values = [
        without_noise(number) if isinstance(cell, float) and number else number
        for cell, number in zip(cells, numbers, strict=True)
    ]
    needed = max((places_of(value) for value in values if value is not None), default=0)
    has_cents = any(isinstance(cell, str) and re.search(r"\.\d\d$", cell) for cell in cells)

    def one(value: Decimal) -> str:
        if value and not -9 <= value.adjusted() < 21:
            short = Context(prec=3).create_decimal(value)
            return f"{ROUNDED * (short != value)}{short.normalize():e}"
        if needed <= _EXACT_PLACES:
            return written(value, max(needed, 2 * has_cents))
        return written(value, max(2, min(2 - value.adjusted(), places_of(value))))

    return [None if value is None else one(value) for value in values]


def _is_quantity(field: str, cells: Sequence[Cell], declared: str, role: str) -> bool:
    """Names come in every language, so whole numbers need a sign that they are amounts."""
    present = [cell for cell in cells if cell is not None]
    if any(isinstance(cell, bool) or not _PLAIN.fullmatch(str(cell)) or as_number(cell) is None for cell in present):
        return False
    if any(isinstance(cell, str) for cell in present) and not _NUMERIC_TYPE.search(declared):
        return False  # text such as the version 1.10
    if role in _AGGREGATES:
        return True
    has_fractions = any(places_of(Decimal(str(cell))) for cell in present)
    return not is_name(field) and (has_fractions or any(map(_QUANTITIES.fullmatch, _words(field))))


def readable(result: Result, facts: StatementFacts | None = None) -> dict[str, list[str | None]]:
    """Each row's text, for the columns that read otherwise than they came."""
    types, found = dict(zip(result.fields, result.column_types, strict=False)), {}
    roles = dict(zip(result.fields, (column.role for column in facts.columns), strict=False)) if facts else {}
    for field in result.fields:
        cells, role = result.column(field), roles.get(field, "")
        if _is_quantity(field, cells, types.get(field, ""), role):
            texts = quantities(cells)
            if role == "mean" and is_name(field):  # of years, say
                texts = [text and text.replace(",", "") for text in texts]
            if any(text is not None and text != str(cell) for text, cell in zip(texts, cells, strict=True)):
                found[field] = texts
    return found


def as_read(result: Result, facts: StatementFacts | None = None) -> Result:
    """For a report's tables. Nothing may compute with these rows."""
    texts = readable(result, facts)
    columns = [texts.get(field) or result.column(field) for field in result.fields]
    return replace(result, rows=tuple(zip(*columns, strict=True)))


def drops_digits(text: str | None, cell: Cell) -> bool:
    return text is not None and as_number(text.removeprefix(ROUNDED).replace(",", "")) != as_number(cell)


def is_shortened(shown: Result, exact: Result) -> bool:
    pairs = (pair for rows in zip(shown.rows, exact.rows, strict=True) for pair in zip(*rows, strict=True))
    return any(text != cell and drops_digits(str(text), cell) for text, cell in pairs)


def looks_numeric(text: str) -> bool:
    return bool(re.fullmatch(rf"{ROUNDED}?-?\d+(,\d{{3}})*(\.\d+)?([eE][-+]?\d+)?", text))
