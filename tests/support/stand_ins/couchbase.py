"""Takes the place of a Couchbase cluster, and answers in its documented shapes. No SQL++ is parsed."""

import re
from types import SimpleNamespace

from couchbase import exceptions

from tests.support.stand_ins.serving import PASSWORD

_PROPERTIES = {
    "~meta": {"type": "object", "properties": {"id": {"type": "string"}}},
    "total": {"type": ["null", "number"]},
    "seen": {"type": "object", "properties": {"canary@example.org": {"type": "number"}}},
}
# Those of the reserved words of Server 8.0 that the system keyspaces use as fields.
_RESERVED = re.compile(r"(?i)(?<!`)\.(bucket|scope|namespace(_id)?|path|using|users?|roles?|keyspace|key|index)\b")
_REQUESTS = [
    {"requestId": "r", "state": "running", "statement": sql, "resultCount": 2, "nanoseconds": 2_000_000_000}
    for sql in ('SELECT * FROM `sale` WHERE note = "canary"', "SELECT * FROM `sale` WHERE note = 'other canary'")
]


class Couchbase:
    """`admin` has that role, and `limited` lacks query_system_catalog."""

    def __init__(self, port):
        self.port, self.statements = port, []
        self.url = f"couchbase://reader:{PASSWORD}@127.0.0.1:{port}/shop"
        self._keyspaces = [{"name": "shop", "path": "default:shop", "count": 0, "size": 0}]
        self._indexes = [
            {
                "name": "#primary",
                "keyspace_id": "shop",
                "index_key": [],
                "using": "gsi",
                "is_primary": True,
                "state": "online",
            }
        ]

    def add(self, name):
        self._keyspaces.append({"name": name, "bucket": "shop", "scope": "main", "count": 300, "size": 9_000})
        place = {"keyspace_id": name, "bucket_id": "shop", "scope_id": "main", "state": "deferred", "using": "gsi"}
        self._indexes.append(place | {"name": "by_total", "index_key": ["`total`"], "condition": '(`note` = "canary")'})

    def connect(self, address, options):
        login = options["authenticator"].as_dict()
        if login["password"] != PASSWORD:
            raise exceptions.AuthenticationException()

        def query(statement, options):
            assert options["read_only"] is True and options["timeout"].total_seconds() > 0
            self.statements.append(statement)
            return SimpleNamespace(rows=lambda: self._rows(login["username"], statement, options["named_parameters"]))

        return SimpleNamespace(query=query, close=lambda: None)

    def _rows(self, user, statement, parameters):
        if _RESERVED.search(statement):
            raise exceptions.CouchbaseException(message="3000: syntax error - reserved word")
        if statement.startswith("INFER"):
            if "_default" in statement:
                raise exceptions.CouchbaseException(message="7014: No documents found, unable to infer schema.")
            assert '"num_sample_values": 0' in statement
            return [[{"#docs": 100, "Flavor": '`note` = "canary"', "properties": _PROPERTIES}]]
        keyspace = re.search(r"system:(\w+)|DS_VERSION", statement)[1] or "version"
        if keyspace.endswith("requests") and user == "limited":
            raise exceptions.CouchbaseException(message="13014: User does not have credentials to run queries")
        if "$bucket" in statement and parameters["bucket"] != "shop":
            return []
        return {
            **dict.fromkeys(("keyspaces", "keyspaces_info"), self._keyspaces),
            **dict.fromkeys(("active_requests", "completed_requests"), _REQUESTS),
            "indexes": self._indexes,
            "my_user_info": [{"roles": [{"role": "admin" if user == "admin" else "select"}]}],
            "version": ["7.6.2-3721-enterprise"],
        }[keyspace]
