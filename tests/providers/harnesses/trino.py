import re

from evals.rig.processes import free_port
from providers.core.urls import parse_server
from tests.providers.harness import Harness
from tests.support.trino import shared_trino


def translated(script):
    """Standard SQL, without what the memory catalog lacks."""
    script = re.sub(r"CREATE INDEX.*;| PRIMARY KEY| NOT NULL|,\s*FOREIGN KEY .*? REFERENCES \w+ \(id\)", "", script)
    return re.sub(r"'\d{4}-\d\d-\d\d \d\d:\d\d:\d\d'", r"TIMESTAMP \g<0>", script)


class TrinoHarness(Harness):
    name = "trino"
    is_heavy = True
    has_keys = False
    has_required_columns = False
    readings = ("sessions", "slow-queries", "table-stats", "health")
    odd_names = ("order items", "select", "a.b", "größe", 'it"s 100%')  # it lowers every name
    huge_cell = "SELECT concat_ws('', repeat(lpad('', 1000, 'x'), 900))"
    exact_values = (
        ("0.1e0 + 0.2e0", 0.30000000000000004),
        ("REAL '0.1'", 0.1),
        ("-infinity()", "-Infinity"),
        ("nan()", "NaN"),
        ("true", True),
        ("12.10 + 0.20", "12.30"),
        ("DECIMAL '12345678901234567890.123456789012'", "12345678901234567890.123456789012"),
        ("x'00ff'", "\\x00ff"),
        ("'é😀\\'", "é😀\\"),
        ("DATE '-0001-01-01'", "-0001-01-01"),
        ("TIMESTAMP '2025-03-01 08:00:00.123456789012'", "2025-03-01 08:00:00.123456789012"),
        ("TIMESTAMP '2025-03-01 08:00:00 Asia/Tokyo'", "2025-03-01 08:00:00 Asia/Tokyo"),
        ("current_timezone()", "UTC"),
        ("INTERVAL '14' MONTH", "1-2"),
        ("ARRAY[9007199254740993, NULL]", "[9007199254740993,null]"),
        ("MAP(ARRAY['é'], ARRAY[ROW(1, 2.50)])", '{"é":[1,"2.50"]}'),
        ("JSON '{\"n\": 9007199254740993}'", '{"n":9007199254740993}'),
    )
    allowed = (
        "SELECT id AS \"delete\", 'a\\', '; DROP TABLE sale' FROM customer",
        "WITH session AS (SELECT 1 AS query), function (a) AS (VALUES 1) SELECT query FROM session, function",
        "SELECT n, transform(ARRAY[1], x -> x + n) FROM customer CROSS JOIN UNNEST(ARRAY[1, 2]) AS t (n)",
        "SELECT * FROM TABLE(sequence(start => 1, stop => 3))",
        "SELECT * FROM TABLE(exclude_columns(input => TABLE(customer), columns => DESCRIPTOR(note)))",
        "SELECT r.name FROM tpch.tiny.region r JOIN customer c ON c.id = r.regionkey",
        "SELECT c.r.a FROM (SELECT CAST(ROW(1) AS ROW(a integer)) AS r) c WHERE (c.r.a > 0)",
        "TABLE customer",
        "VALUES 1, 2",
        "SHOW TABLES",
        "SHOW STATS FOR sale",
        "DESCRIBE sale",
    )
    refused = (
        "TRUNCATE TABLE sale",
        "MERGE INTO sale USING customer ON true WHEN MATCHED THEN DELETE",
        "CALL system.runtime.kill_query('none', '')",
        "ALTER TABLE sale EXECUTE optimize",
        "EXECUTE IMMEDIATE 'DROP TABLE sale'",
        "EXPLAIN ANALYZE INSERT INTO sale SELECT * FROM sale",
        "ANALYZE sale",
        "SET SESSION query_max_run_time = '1d'",
        "WITH FUNCTION f() RETURNS integer RETURN 1 SELECT f()",
        "SELECT * FROM TABLE(pg.system.query('SELECT 1 AS n'))",
        'SELECT * FROM table /**/ ("pg" . "system" . "QUERY" (query => \'SELECT 1 AS n\'))',
        "SELECT 1 -- \r, (SELECT n FROM TABLE(pg.system.query('SELECT 1 AS n')))",
        "SELECT * FROM TABLE(exclude_columns(TABLE(SELECT * FROM TABLE(pg.system.query('SELECT 1 a, 2 b'))), "
        "DESCRIPTOR(a)))",
        "SHOW STATS FOR (SELECT * FROM TABLE(pg.system.query('SELECT 1 AS n')))",
    )

    def load(self, script):
        return shared_trino().load(translated(script))

    def spelled(self, sql):
        sql = sql.replace("* 1.0", "* 1e0")  # a decimal's quotient is rounded to its scale
        return re.sub(r"(placed_at (?:[<>=]+|BETWEEN)|AND) ('\d{4}-\d\d-\d\d)'", r"\1 DATE \2'", sql)

    def execute(self, url, script):
        shared_trino().run(translated(script), url.rpartition("/")[2])

    def running(self, url):
        ours = "source = 'dbsleuth' AND query LIKE '%FROM sale a%' AND \"end\" IS NULL"
        return shared_trino().run(f"SELECT count(*) FROM system.runtime.queries WHERE {ours}")[0][0]

    def privileged_url(self, url):
        return url.replace("reader@", "owner@")

    def broken_urls(self, url):
        server = shared_trino()
        secure = url.replace(f":{server.port}/", f":{server.tls_port}/")
        return [
            secure.replace("reader@", "reader:wrong-canary@") + f"?sslrootcert={server.certificate}",
            secure + "?ssl=true",
            url.replace("reader@", "reader:wrong-canary@") + "?ssl=false",
            url.replace(f":{parse_server(url).port}/", f":{free_port()}/"),
            url.replace("/memory/", "/absent/"),
            url + "_absent",
            url.partition("/memory")[0],
        ]


HARNESSES = [TrinoHarness()]
