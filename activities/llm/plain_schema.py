"""The schema as `CREATE TABLE` statements, which a small model has been trained on.

Given the compact form, it takes each arrow for a join that it must make. Sampled values distract it and are slow to
read, so they are left out; the review tells it of a value that it misspells.
"""

import re

from agent.catalog.briefing import HEADING
from agent.run.fence import CLOSE, OPEN

_SCHEMA = re.compile(rf"(?<=\):\n{re.escape(OPEN)}\n).*?(?=\n{re.escape(CLOSE)})", re.DOTALL)
_BRIEFING = re.compile(rf"\n?{re.escape(HEADING)}\n{re.escape(OPEN)}.*?{re.escape(CLOSE)}", re.DOTALL)
_TABLE = re.compile(r"(?P<view>[a-z ]*view )?(?P<name>[^(]+)\((?P<columns>.*)\)")
_NAME = r'(?:"[^"]*"|`[^`]*`|\[[^\]]*\]|\w+)'
_KEYED = re.compile(
    rf"(?:^|(?<=, ))(?P<name>{_NAME})(?P<type>(?: (?!pk\b)\w+(?:\([\d, ]*\))?)*)(?P<pk> pk)?"
    rf"(?: -> (?P<table>{_NAME}(?:\.{_NAME})*)\.(?P<column>{_NAME}))?(?=, |$)"
)


def as_statements(text: str) -> str:
    """A table or a column with a comment or an enumeration's values stays as it is."""
    return _SCHEMA.sub(lambda found: "\n".join(map(_statement, found[0].split("\n"))), _BRIEFING.sub("", text), 1)


def _statement(line: str) -> str:
    if not (table := _TABLE.fullmatch(line)) or " indexes: " in line:
        return line
    columns = list(_KEYED.finditer(table["columns"]))
    key = ", ".join(column["name"] for column in columns if column["pk"])
    parts = [
        _KEYED.sub(r"\g<name>\g<type>", table["columns"]),
        *([f"PRIMARY KEY ({key})"] if key else []),
        *(f"FOREIGN KEY ({c['name']}) REFERENCES {c['table']} ({c['column']})" for c in columns if c["table"]),
    ]
    return f"CREATE {'VIEW' if table['view'] else 'TABLE'} {table['name']} ({', '.join(parts)});"
