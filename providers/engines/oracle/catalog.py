"""The tables and views that the login may read, from the ALL_ views."""

import re
from collections.abc import Callable, Iterator, Sequence

from agent.catalog.tables import Column, ForeignKey, Index, Table
from providers.core.catalogs import Record, by_name, grouped

Ask = Callable[[str], Sequence[Record]]

OWNERS = "(SELECT username FROM all_users WHERE oracle_maintained = 'N' AND (:owner IS NULL OR username = :owner))"
STAMP = f"SELECT count(*) AS objects, max(last_ddl_time) AS changed FROM all_objects WHERE owner IN {OWNERS}"
_TABLES = f"""SELECT owner, table_name, table_type, comments FROM all_tab_comments
WHERE owner IN {OWNERS} AND table_name NOT LIKE 'BIN$%'
UNION ALL SELECT owner, mview_name, 'MATERIALIZED VIEW', comments FROM all_mview_comments WHERE owner IN {OWNERS}
ORDER BY 1, 2, 3"""
_COLUMNS = f"""SELECT c.owner, c.table_name, c.column_name, c.data_type, c.data_precision, c.data_scale, c.char_length,
    c.nullable, m.comments
FROM all_tab_columns c LEFT JOIN all_col_comments m
    ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
WHERE c.owner IN {OWNERS} ORDER BY c.column_id"""
_KEYS = f"""SELECT k.owner, k.table_name, k.constraint_name AS name, k.constraint_type, c.column_name,
    r.owner AS target_owner, r.table_name AS target, r.column_name AS target_column
FROM all_constraints k JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
LEFT JOIN all_cons_columns r ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name
  AND r.position = c.position
WHERE k.owner IN {OWNERS} AND k.constraint_type IN ('P', 'R') AND k.status = 'ENABLED' ORDER BY c.position"""
# A join index lists the columns of other tables, so it is left out.
_INDEXES = f"""SELECT i.table_owner AS owner, i.table_name, i.index_name AS name, i.uniqueness, i.index_type,
  c.column_name
FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
  AND c.table_owner = i.table_owner AND c.table_name = i.table_name
WHERE i.table_owner IN {OWNERS} ORDER BY c.column_position"""
_RESERVED = """
    ACCESS ADD ALL ALTER AND ANY AS ASC AUDIT BETWEEN BY CHAR CHECK CLUSTER COLUMN COMMENT COMPRESS CONNECT CREATE
      CURRENT
    DATE DECIMAL DEFAULT DELETE DESC DISTINCT DROP ELSE EXCLUSIVE EXISTS FILE FLOAT FOR FROM GRANT
      GROUP HAVING IDENTIFIED
    IMMEDIATE IN INCREMENT INDEX INITIAL INSERT INTEGER INTERSECT INTO IS LEVEL LIKE LOCK LONG MAXEXTENTS MINUS MLSLABEL
    MODE MODIFY NOAUDIT NOCOMPRESS NOT NOWAIT NULL NUMBER OF OFFLINE ON ONLINE OPTION OR ORDER PCTFREE PRIOR PUBLIC RAW
    RENAME RESOURCE REVOKE ROW ROWID ROWNUM ROWS SELECT SESSION SET SHARE SIZE SMALLINT START SUCCESSFUL SYNONYM SYSDATE
    TABLE THEN TO TRIGGER UID UNION UNIQUE UPDATE USER VALIDATE VALUES VARCHAR VARCHAR2 VIEW WHENEVER WHERE WITH
"""
RESERVED = frozenset(_RESERVED.split())


def spelled(*parts: str) -> str:
    """Oracle folds a bare name to capitals."""
    is_plain = re.compile(r"[A-Z][A-Z0-9_$#]*").fullmatch
    return ".".join(part.lower() if is_plain(part) and part not in RESERVED else f'"{part}"' for part in parts)


def tables(ask: Ask) -> Iterator[Table]:
    columns, keys, indexes = (grouped(ask(sql), "owner", "table_name") for sql in (_COLUMNS, _KEYS, _INDEXES))
    for place, (record, *_) in grouped(ask(_TABLES), "owner", "table_name").items():
        primary = (key["column_name"] for key in keys[place] if key["constraint_type"] == "P")
        yield Table(
            place[1],
            spelled(*place),
            place[0],
            record["table_type"].lower(),
            tuple(map(_column, columns[place])),
            tuple(primary),
            tuple(_reference(key) for key in by_name(keys[place]) if key[0]["target"]),
            tuple(map(_index, by_name(indexes[place]))),
            record["comments"] or "",
        )


def _column(record: Record) -> Column:
    kind, name = record["data_type"] or "", record["column_name"]
    if kind == "NUMBER" and record["data_precision"]:
        kind += f"({record['data_precision']},{record['data_scale']})"
    elif record["char_length"]:
        kind += f"({record['char_length']})"
    return Column(name, spelled(name), kind, record["nullable"] == "Y", record["comments"] or "")


def _reference(pairs: Sequence[Record]) -> ForeignKey:
    ours, theirs = (tuple(pair[side] for pair in pairs) for side in ("column_name", "target_column"))
    return ForeignKey(ours, spelled(pairs[0]["target_owner"], pairs[0]["target"]), theirs)


def _index(terms: Sequence[Record]) -> Index:
    first, names = terms[0], (term["column_name"] for term in terms)
    columns = tuple("(expression)" if name.startswith("SYS_NC") else name for name in names)
    method = "" if first["index_type"] == "NORMAL" else first["index_type"].lower()
    return Index(first["name"], columns, first["uniqueness"] == "UNIQUE", method=method)
