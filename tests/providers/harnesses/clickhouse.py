import re

from evals.rig.processes import free_port
from providers.core.urls import parse_server
from tests.providers.harness import Harness
from tests.support.clickhouse import current


def translated(script):
    """Standard DDL, in ClickHouse's spelling."""
    script = re.sub(r"; (?=INSERT)", ";\n", script).replace("integer PRIMARY KEY", "integer NOT NULL")
    script = re.sub(r"(CREATE INDEX .*\));", r"\1 TYPE minmax;", script)
    return re.sub(r"(CREATE TABLE (?:(?!ENGINE)[^;])*\))(?=;|\s*$)", r"\1 ENGINE = MergeTree ORDER BY tuple()", script)


class ClickhouseHarness(Harness):
    name = "clickhouse"
    is_heavy = True
    has_keys = False
    repeats_names = False
    huge_cell = "SELECT repeat(repeat('x', 1000), 40000)"
    exact_values = (
        ("0.1 + 0.2", 0.30000000000000004),
        ("toFloat32(0.1)", 0.1),
        ("-1 / 0", "-Infinity"),
        ("0 / 0", "NaN"),
        ("true", True),
        (
            "toDecimal256('12345678901234567890123456789.123456789012', 12)",
            "12345678901234567890123456789.123456789012",
        ),
        ("toUInt256('1' || repeat('0', 70))", "1" + "0" * 70),
        ("toLowCardinality(toNullable(7))", 7),
        ("unhex('00ff')", "\\x00ff"),
        (r"'a\0é😀\t\n\\N'", "a\0é😀\t\n\\N"),
        (r"'\\N'", "\\N"),
        (r"'[\n'", "[\n"),
        ("toDateTime64('2025-03-01 08:00:00.123456789', 9, 'Asia/Tokyo')", "2025-03-01 08:00:00.123456789"),
        ("toDate32('1900-01-01')", "1900-01-01"),
        ("[9007199254740993, NULL]", "[9007199254740993,NULL]"),
        (r"map('it''s', [(1, 'a\tb')])", r"{'it\'s':[(1,'a\tb')]}"),
        ("CAST('b' AS Enum('a' = 1, 'b' = 2))", "b"),
        (r"['a'',''b\t']::Array(String)::Dynamic", r"['a\',\'b\t']"),
        (r"'[it''s\t'::String::Dynamic", "[it's\t"),
        ("toIPv6('::1')", "::1"),
        ("'Code: 1. DB::Exception: only text'", "Code: 1. DB::Exception: only text"),
    )
    allowed = (
        "SELECT id AS `delete`, 'it\\'s; DROP TABLE sale' FROM customer # ; DELETE",
        "SELECT 1 /* a /* nested */ ; comment */ // and another",
        "SELECT file, url, settings FROM (SELECT 1 AS file, 2 AS url, 3 AS settings) ORDER BY settings DESC",
        "WITH 2 AS n SELECT arrayMap(x -> x * n, [1, 2]), (1, 2).1, format('{}', 'a') FROM numbers(2)",
        "SELECT * EXCEPT (note) APPLY toString FROM customer LIMIT 1 BY region",
        "SELECT n FROM customer ARRAY JOIN [1, 2] AS n PREWHERE id = 1",
        "SELECT quantile(0.5)(amount), sumIf(amount, id > 2) FROM sale GROUP BY customer_id WITH ROLLUP",
        "FROM customer SELECT id",
        "(SELECT 1) UNION ALL (SELECT 2)",
        "SELECT name FROM system.columns WHERE database = currentDatabase()",
        "WITH totals AS (SELECT 1 AS n) SELECT n FROM totals",
        "SELECT arrayStringConcat(file, ','), arrayDistinct(file), array(file, file) FROM (SELECT ['a'] AS file)",
        "SELECT t.into FROM (SELECT 1 AS `into`, 2 AS settings) t WHERE 1 = settings ORDER BY settings NULLS FIRST",
        "WITH settings AS (SELECT 1 AS format) SELECT s.format FROM settings s ORDER BY format DESC",
        "SELECT trim(BOTH 'x' FROM 'xax'), substring('abc' FROM 2), note IS NOT DISTINCT FROM 'a', 'b' FROM customer",
        "SELECT (explain), (explain IS NULL), 'a' FROM (SELECT 1 AS explain) GROUP BY explain, 'a' ORDER BY 1, 'b'",
        "SELECT 1, 'a' FROM customer WHERE region IN ('a', 'b') UNION ALL SELECT 2, 'b'",
        "SHOW TABLES",
        "SHOW TABLES LIKE 's%'",
        "DESCRIBE TABLE sale",
    )
    # No table function here is given a place that exists, so one that got through would still reach nothing.
    refused = (
        "TRUNCATE TABLE sale",
        "ALTER TABLE sale DELETE WHERE 1",
        "OPTIMIZE TABLE sale FINAL",
        "SYSTEM STOP MERGES sale",
        "SET readonly = 0",
        "WITH x AS (SELECT 1) INSERT INTO customer (id) SELECT * FROM x",
        "WITH x AS (SELECT 1) INSERT INTO TABLE customer SELECT * FROM x",
        "SELECT 1 PARALLEL WITH DROP TABLE sale",
        "SELECT 1 SETTINGS max_execution_time = 0",
        "SELECT * FROM (SELECT 1. SETTINGS limit = 5)",
        "SELECT 1 SETTINGS final",
        "SELECT 1 SETTINGS final, max_execution_time = 0",
        "SELECT 1 AS from SETTINGS extremes",
        "SELECT 1 FORMAT JSON",
        "SELECT * FROM format(Values, 'a UInt8', '(sleep(0))')",
        "SELECT * FROM format('{' ? 'Values' : '', '(sleep(0))')",
        "SELECT arrayMap(sleep AS f, [0])",
        "SELECT arrayMap((sleep), [0])",
        "SELECT 1 INTO OUTFILE ''",
        "SELECT * FROM url('')",
        "SELECT * FROM `remote` /**/ ()",
        "SELECT * FROM view(SELECT * FROM s3())",
        "SELECT 1 IN executable()",
        "SELECT * FROM “url”()",
        r"SELECT * FROM `\x75rl`()",
        "SELECT $a$ ' $a$, sleep(0) -- '",
        "SELECT file('')",
        "SELECT * APPLY file FROM (SELECT '')",
        "SELECT arrayMap(sleep, [0])",
        "DESCRIBE TABLE url('')",
        "SELECT * FROM system.users",
        "SELECT * FROM ''",
        "SELECT * FROM (EXPLAIN SELECT 1)",
        "SELECT count() FROM sale GROUP BY amount WITH TOTALS",
    )

    def load(self, script):
        return current().load(translated(script))

    def spelled(self, sql):
        return sql.replace("UNION SELECT", "UNION DISTINCT SELECT")

    def shop(self):
        url = super().shop()
        current().run("SYSTEM FLUSH LOGS")  # the query log does not exist before
        return url

    def execute(self, url, script):
        current().run(translated(script), parse_server(url).database)

    def running(self, url):
        here = f"current_database = '{parse_server(url).database}' AND query LIKE '%FROM sale a%'"
        return int(current().run(f"SELECT count() FROM system.processes WHERE {here}")[0])

    def privileged_url(self, url):
        return current().url("owner", parse_server(url).database)

    def broken_urls(self, url):
        parsed = parse_server(url)
        return [
            url.replace("canary", "wrong"),
            current().url(parsed.user, "no_such_database"),
            url.replace(f":{parsed.port}/", f":{free_port()}/"),
            url.replace("reader_", "stuck_"),
            url.replace("reader_", "cutting_"),
            url + "?ssl=true",
            url + "?ssl=maybe",
            url + "?sslmode=prefer",
            url + "?sslrootcert=/no/such/file.pem",
        ]


HARNESSES = [ClickhouseHarness()]
