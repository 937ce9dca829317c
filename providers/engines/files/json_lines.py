"""Reads JSON Lines, or one JSON array of objects, without passing any number through a float."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from providers.core.errors import Unreachable
from providers.engines.files.encodings import open_text
from providers.engines.files.records import Records


class _Number(str):
    """A number as it was written."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)


def read_json(path: Path, encoding: str) -> Records:
    records = Records()
    records.rows = _rows(path, encoding, records)
    return records


def _rows(path: Path, encoding: str, records: Records) -> Iterator[tuple[int, int, list[str | None]]]:
    positions: dict[str, int] = {}
    for line, record in _objects(path, encoding):
        if not isinstance(record, dict):
            raise Unreachable(f"{path.name}, line {line}: a row is not a JSON object; write one object for each row.")
        cells: list[str | None] = [None] * len(positions)
        for key, value in record.items():
            if key not in positions:
                positions[key] = len(cells)
                records.names.append(key.strip())
                cells.append(None)
            if isinstance(value, dict | list):
                records.nested.add(positions[key])
            cells[positions[key]] = value if value is None or isinstance(value, str) else _written(value)
        yield line, len(cells), cells
    if not positions:
        raise Unreachable(f"{path.name} is empty; export it again.")


def _objects(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    with open_text(path, encoding) as file:
        is_first = True
        for number, line in enumerate(file, 1):
            if not (text := line.strip()) or text.startswith(("```", "//")):
                continue
            if is_first and (text.startswith("[") or not text.endswith(("}", "},")) or path.suffix.lower() == ".json"):
                rest = file.read()
                yield from _document(path, line + rest, number)
                return
            is_first = False
            try:
                yield number, _DECODER.decode(text.removesuffix(","))
            except (json.JSONDecodeError, RecursionError) as error:
                raise _invalid(path, number, error) from None


def _document(path: Path, text: str, line: int) -> Iterator[tuple[int, Any]]:
    """Values one after another, or the items of an array, each with the line that it starts on."""
    first_line, position, counted = line, len(text) - len(text.lstrip()), 0
    in_array = text.startswith("[", position)
    position += in_array
    while True:
        while position < len(text) and text[position] in " \t\r\n,":
            position += 1
        line, counted = line + text.count("\n", counted, position), position
        if position == len(text) or text[position] in "]`":
            if text[position:].strip(" \t\r\n`") != ("]" if in_array else ""):
                raise Unreachable(f"{path.name}, line {line}: the JSON is cut short or runs on; export it again.")
            return
        try:
            value, position = _DECODER.raw_decode(text, position)
        except (json.JSONDecodeError, RecursionError) as error:
            raise _invalid(path, first_line - 1 + getattr(error, "lineno", 1), error) from None
        yield line, value


def _invalid(path: Path, line: int, error: Exception) -> Unreachable:
    cause = (
        f"{error.msg.removesuffix(' at')} at column {error.colno}"
        if isinstance(error, json.JSONDecodeError)
        else "nested too deeply"
    )
    return Unreachable(f"{path.name}, line {line}: this is not valid JSON ({cause}); correct or remove the line.")


def _written(value: object) -> str:
    match value:
        case _Number():
            return value
        case dict():
            return "{" + ",".join(f"{_written(key)}:{_written(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ",".join(map(_written, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
