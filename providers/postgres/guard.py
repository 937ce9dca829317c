"""The guard's second half: what the statement's names lead to, according to the server's catalogs.

A first pass follows every name that might be in use, through views, policies, operators, casts, domains, aggregates
and default arguments. Nearly every statement ends there, after one query. Where it finds a harmful function that may
be only a namesake, such as a column or another overload, the server's own resolved tree decides.

These queries run under the login's search path, so they qualify every function and compare only like types.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import asyncpg

from providers.errors import Refused
from providers.postgres import policy
from providers.postgres.connection import Connection
from providers.postgres.lexer import tokenize
from providers.postgres.statement import Names, Statement, names_in

Node = tuple[str, int]
"""A function, relation, type or operator, as its kind's initial and its oid."""
Named = tuple[str, int, str, bool]
"""A node, its name, and whether it is volatile or has code behind it."""

_FIRST_USER_OID = 16384
_KEYWORD_OPERATORS = "= <> <= >= !~~* !~*"  # what IN, BETWEEN, LIKE, USING and the like stand for
_IN_TREE = {
    "f": re.compile(r":(?:funcid|opfuncid|aggfnoid|winfnoid|tsmhandler)\s+(\d+)"),
    "o": re.compile(r":(?:opno|eqop|sortop)\s+(\d+)|:opnos\s+\(o([\d\s]+)\)"),
    "t": re.compile(r":resulttype\s+(\d+)\s+(?:\S+\s+){2,4}:coerc(?:ion|e)format"),
    "r": re.compile(r":relid\s+(\d+)"),
}
_NAMED = """
WITH reachable AS MATERIALIZED (
    SELECT oid FROM pg_catalog.pg_namespace
    WHERE nspname = ANY (pg_catalog.current_schemas(true)) OR nspname = ANY ($1::text[]::name[])
)
SELECT 'f', oid, proname, provolatile = 'v' FROM pg_catalog.pg_proc
WHERE proname = ANY ($2::text[]::name[]) AND pronamespace = ANY (ARRAY(TABLE reachable))
    AND prorettype <> 2279::oid  -- a trigger cannot be called
UNION ALL SELECT 'r', oid, relname, relkind = 'v' OR relrowsecurity FROM pg_catalog.pg_class
WHERE relname = ANY ($1::text[]::name[]) AND relnamespace = ANY (ARRAY(TABLE reachable))
UNION ALL SELECT 't', oid, typname, true FROM pg_catalog.pg_type
WHERE typname = ANY ($3::text[]::name[]) AND typnamespace = ANY (ARRAY(TABLE reachable)) AND oid >= 16384::oid
UNION ALL SELECT 'f', oprcode::oid, '', true FROM pg_catalog.pg_operator
WHERE oid >= 16384::oid AND pg_catalog.strpos($4::text, oprname::text) > 0
    AND (SELECT provolatile = 'v' FROM pg_catalog.pg_proc p WHERE p.oid = oprcode::oid)
UNION ALL SELECT 'f', castfunc, '', true FROM pg_catalog.pg_cast
WHERE oid >= 16384::oid AND (castcontext <> 'e' OR $5::boolean)
    AND (SELECT provolatile = 'v' FROM pg_catalog.pg_proc p WHERE p.oid = castfunc)"""
# A tree is in the text of pg_node_tree. Where a catalog holds a bare oid, it is written the way a tree would.
_EXPANDED = """
SELECT 'f' AS kind, p.oid, nspname, proname AS name, provolatile = 'v' AS volatile,
    p.oid < 16384::oid OR lanname IN ('c', 'internal') AND prokind <> 'a' AS native,
    CASE WHEN p.oid >= 16384::oid AND lanname IN ('sql', 'plpgsql')
        THEN pg_catalog.pg_get_functiondef(p.oid) END AS body,
    CASE WHEN p.oid >= 16384::oid THEN pg_catalog.concat(proargdefaults, (
        SELECT pg_catalog.concat_ws(' :funcid ', '', aggtransfn::oid, aggfinalfn::oid, aggcombinefn::oid,
            aggserialfn::oid, aggdeserialfn::oid, aggmtransfn::oid, aggminvtransfn::oid, aggmfinalfn::oid)
        FROM pg_catalog.pg_aggregate WHERE aggfnoid::oid = p.oid), (
        SELECT pg_catalog.string_agg(pg_catalog.format(' :resulttype %s - - :coerceformat', part), '')
        FROM pg_catalog.unnest(proargtypes::oid[]) part)) END AS tree
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace
JOIN pg_catalog.pg_language l ON l.oid = prolang WHERE p.oid = ANY ($1::oid[])
UNION ALL SELECT 'r', c.oid, '', relname, false, c.oid < 16384::oid, NULL,
    CASE WHEN c.oid >= 16384::oid THEN pg_catalog.concat(
        (SELECT ev_action FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND ev_type = '1' AND relkind = 'v'),
        (SELECT pg_catalog.string_agg(polqual::text, ' ') FROM pg_catalog.pg_policy
            WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND relrowsecurity)) END
FROM pg_catalog.pg_class c WHERE c.oid = ANY ($2::oid[])
UNION ALL SELECT 't', t.oid, '', typname, false, false, NULL, pg_catalog.concat(
    (SELECT pg_catalog.string_agg(conbin::text, ' ') FROM pg_catalog.pg_constraint WHERE contypid = t.oid),
    (SELECT pg_catalog.string_agg(pg_catalog.format(' :resulttype %s - - :coerceformat', part), '') FROM (
        VALUES (typbasetype), (typelem) UNION SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid
        UNION SELECT rngsubtype FROM pg_catalog.pg_range WHERE rngtypid = t.oid) parts (part)))
FROM pg_catalog.pg_type t WHERE t.oid = ANY ($3::oid[])
UNION ALL SELECT 'o', oid, '', oprname, false, false, NULL, pg_catalog.concat(':funcid ', oprcode::oid)
FROM pg_catalog.pg_operator WHERE oid = ANY ($4::oid[])"""


@dataclass(frozen=True)
class Guard:
    connection: Connection
    allowed: Collection[str]
    """Functions that the operator vouches for, as `name` or `schema.name`."""

    async def require_harmless(self, statement: Statement) -> None:
        names = names_in(statement.tokens)
        rows = await self._named(names)
        self._refuse_plain_calls(rows, names)
        named = _suspects(rows)
        # The server runs a domain's checks while it parses a literal, so these cannot wait for its tree.
        if harmful := await self._harmful(node for node in named if node[0] == "t"):
            raise _forbidden(harmful[0])
        if not (harmful := await self._harmful(node for node in named if node[0] != "t")):
            return
        try:
            tree = await self.connection.resolved_tree(statement.query)
        except asyncpg.PostgresError:
            if called := [name for name in harmful if name in names.called]:  # mending the mistake would not help
                raise _forbidden(called[0]) from None
            raise
        # The tree has its views and policies written out.
        if not tree or (harmful := await self._harmful(node for node in _nodes_in(tree) if node[0] != "r")):
            raise _forbidden(harmful[0])

    def _refuse_plain_calls(self, rows: Iterable[Named], names: Names) -> None:
        """A call of one of the server's harmful functions, with no namesake, needs no second opinion."""
        functions = [row for row in rows if row[0] == "f" and row[2] in names.called]
        doubtful = {row[2] for row in functions if row[1] >= _FIRST_USER_OID or not _needs_a_look(*row)}
        for name in sorted({row[2] for row in functions} - doubtful):
            if name not in self.allowed and f"pg_catalog.{name}" not in self.allowed:
                raise _forbidden(name)

    async def _named(self, names: Names) -> list[Named]:
        rows = await self.connection.fetch(
            _NAMED,
            _spellings(names.every),
            _spellings(names.called | names.selected),
            _spellings(names.types | names.called),
            " ".join((_KEYWORD_OPERATORS, *names.operators)),
            bool(names.types),
        )
        return [tuple(row) for row in rows]

    async def _harmful(self, start: Iterable[Node], seen: set[Node] | None = None) -> list[str]:
        """The harmful functions that these lead to. `seen` is given inside the body of a function.

        A function marked stable has its owner's word for the owner's own functions that it calls. Its body is still
        searched for the server's harmful ones.
        """
        in_body, seen = seen is not None, seen if seen is not None else set()
        harmful, bodies, pending = [], [], set(start) - seen
        while pending:
            seen |= pending
            rows = await self.connection.fetch(_EXPANDED, *([oid for of, oid in pending if of == k] for k in "frto"))
            pending = set()
            for kind, _, schema, name, volatile, native, body, tree in rows:
                if kind == "r" and native and name in policy.SECRET_TABLES:
                    raise Refused("FORBIDDEN_TABLE", f"{name} can hold credentials. Answer without it.")
                if kind == "f" and (name in self.allowed or f"{schema}.{name}" in self.allowed):
                    continue
                if kind == "f" and (native or not in_body) and policy.is_harmful(name, volatile, native):
                    harmful.append(name)
                    continue
                bodies += [body] if body else []
                pending |= _nodes_in(tree or "") - seen
        if bodies:
            harmful += await self._harmful(_suspects(await self._named(_names_in_bodies(bodies))), seen)
        return sorted(harmful)


def _suspects(rows: Iterable[Named]) -> set[Node]:
    return {(row[0], row[1]) for row in rows if _needs_a_look(*row)}


def _needs_a_look(kind: str, oid: int, name: str, suspect: bool) -> bool:
    if oid >= _FIRST_USER_OID or not name:
        return suspect or kind == "f"
    return policy.is_harmful(name, suspect, native=True) if kind == "f" else name in policy.SECRET_TABLES


def _nodes_in(tree: str) -> set[Node]:
    nodes = {
        (kind, int(oid))
        for kind, pattern in _IN_TREE.items()
        for found in pattern.finditer(tree)
        for oid in found[found.lastindex or 0].split()
    }
    return {(kind, oid) for kind, oid in nodes if oid >= (_FIRST_USER_OID if kind in "to" else 1)}


def _names_in_bodies(definitions: Iterable[str]) -> Names:
    names = Names()
    for definition in definitions:
        try:
            tokens = tokenize(definition)
            for body in [token.text for token in tokens if token.kind == "string" and token.text.startswith("$")]:
                fence = body.index("$", 1) + 1
                tokens += tokenize(body[fence:-fence])
        except Refused:
            continue  # the owner's word stands for a body that cannot be read
        found = names_in(tokens)
        names.every |= found.every
        names.called |= found.called
    return names


def _spellings(names: Collection[str]) -> list[str]:
    """A server with a single-byte encoding also folds the case of letters outside ASCII."""
    return list({*names, *(name.lower() for name in names if not name.isascii())})


def _forbidden(name: str) -> Refused:
    shown = name if re.fullmatch(r"\w+", name, re.ASCII) else "A function"  # advice carries no prose from a database
    return Refused(
        "FORBIDDEN_FUNCTION",
        f"{shown}, which this statement calls directly or through a view, policy, operator or type, could do more "
        "than read the data. Answer without it. The operator can permit it with allow_functions.",
    )
