"""Twins for the forms that only some engines have, and statements that no check understands."""

from tests.providers.review.twins import Twin

_VERSIONS = "(id UInt32, status String, total UInt32, sign Int8, version UInt8)"
_MERGING = {
    "latest": "ReplacingMergeTree(version)",
    "collapsed": "CollapsingMergeTree(sign)",
    "versioned": "VersionedCollapsingMergeTree(sign, version)",
    "summed": "SummingMergeTree(total)",
}
SCRIPTS = {
    "clickhouse": """CREATE TABLE shop (id UInt32, name String) ENGINE = MergeTree ORDER BY id;
INSERT INTO shop VALUES (1, 'a'), (2, 'b'), (3, 'c');
CREATE TABLE sale (id UInt32, shop_id UInt32, amount Decimal(10, 2), bytes UInt64, tags Array(String),
    parts Array(UInt8), refund Nullable(UInt32)) ENGINE = MergeTree ORDER BY id SAMPLE BY id;
INSERT INTO sale VALUES (1, 1, 10, 18446744073709551615, ['a', 'b'], [1, 2], 1), (2, 1, 20, 5, [], [3], NULL),
    (3, 2, 5, 1, ['a'], [4], 2);
"""
    + "".join(
        f"""CREATE TABLE {name} {_VERSIONS} ENGINE = {engine} ORDER BY id;
SYSTEM STOP MERGES {name};
INSERT INTO {name} VALUES (1, 'open', 10, 1, 1), (2, 'open', 7, 1, 1);
INSERT INTO {name} VALUES (1, 'open', 10, -1, 1);
INSERT INTO {name} VALUES (1, 'paid', 11, 1, 2);
"""
        for name, engine in _MERGING.items()
    )
    + """CREATE TABLE visit (id UInt32, at DateTime('Asia/Tokyo'), born Date32, hits UInt32, attrs Map(String, UInt8),
    code String, body String) ENGINE = MergeTree ORDER BY id;
INSERT INTO visit VALUES (1, '2025-01-01 02:00:00', '1965-03-01', 300, {'a': 4}, '12', '{"n": 1, "s": "x"}'),
    (2, '2025-01-31 10:00:00', '1990-01-01', 2, {}, 'n/a', '{}'),
    (3, '2025-02-10 10:00:00', '1980-01-01', 1, {'a': 2}, '9', '{"n": 3}');
CREATE TABLE balance (id UInt32, amount Float64) ENGINE = ReplacingMergeTree ORDER BY id;
SYSTEM STOP MERGES balance;
INSERT INTO balance VALUES (1, 900000000), (2, 5);
INSERT INTO balance VALUES (2, 6);
"""
    + f"""CREATE TABLE settled {_VERSIONS} ENGINE = ReplacingMergeTree ORDER BY id;
INSERT INTO settled VALUES (1, 'open', 10, 1, 1);
CREATE TABLE states (id UInt32, total AggregateFunction(sum, UInt64)) ENGINE = AggregatingMergeTree ORDER BY id;
SYSTEM STOP MERGES states;
CREATE TABLE feed (id UInt32, n UInt64) ENGINE = Null;
CREATE MATERIALIZED VIEW to_states TO states AS SELECT id, sumState(n) AS total FROM feed GROUP BY id;
CREATE MATERIALIZED VIEW own_sums ENGINE = SummingMergeTree ORDER BY id AS SELECT id, n FROM feed;
INSERT INTO feed VALUES (1, 2);
INSERT INTO feed VALUES (1, 3);
CREATE TABLE over_latest {_VERSIONS} ENGINE = Merge(currentDatabase(), '^latest$');
CREATE VIEW raw AS SELECT id, total FROM latest;
CREATE VIEW merged AS SELECT id, total FROM latest FINAL;
CREATE TABLE over_raw (id UInt32) ENGINE = Merge(currentDatabase(), '^raw$');
CREATE VIEW sampled AS SELECT id FROM sale SAMPLE 0.5;
CREATE VIEW guessed AS SELECT uniq(id) AS about, count() AS n FROM sale;
CREATE VIEW filled AS SELECT p.id AS id, s.amount AS amount FROM shop p LEFT JOIN sale s ON s.shop_id = p.id;
CREATE VIEW nulled AS SELECT p.id AS id, s.amount AS amount FROM shop p LEFT JOIN sale s ON s.shop_id = p.id
    SETTINGS join_use_nulls = 1""",
    "trino": """CREATE TABLE sale AS SELECT * FROM (VALUES (1, 1, 10, ARRAY['a', 'b'], ARRAY[1, 2]),
    (2, 1, 20, ARRAY[], ARRAY[3]), (3, 2, 5, ARRAY['a'], ARRAY[4])) AS t (id, shop_id, amount, tags, parts);
CREATE TABLE visit AS SELECT * FROM (VALUES (1, '2025-01-01 02:00:00', DECIMAL '3'),
    (2, '2025-01-31 10:00:00', DECIMAL '2'), (3, '2025-02-10 10:00:00', DECIMAL '2'))
    AS t (id, at, hits);
CREATE VIEW sampled AS SELECT id FROM sale TABLESAMPLE BERNOULLI (50)""",
    "duckdb": """CREATE TABLE sale (id integer, shop_id integer, amount integer, tags text[], parts integer[]);
INSERT INTO sale VALUES (1, 1, 10, ['a', 'b'], [1, 2]), (2, 1, 20, [], [3]), (3, 2, 5, ['a'], [4]);
CREATE VIEW sampled AS SELECT id FROM sale TABLESAMPLE 50 PERCENT""",
}

JOINED = "shop p JOIN sale s ON s.shop_id = p.id"
ITEMS = "sale CROSS JOIN UNNEST(parts) AS t (part)"
TAGS = "sale CROSS JOIN UNNEST(tags) AS t (tag)"


def _clickhouse(doubt, says, wrong, sound):
    return Twin(doubt, says, f"SELECT {wrong}", f"SELECT {sound}", "clickhouse")


def _standard(doubt, says, wrong, sound):
    return Twin(doubt, says, f"SELECT {wrong}", f"SELECT {sound}", "trino duckdb")


def _trino(doubt, says, wrong, sound):
    return Twin(doubt, says, f"SELECT {wrong}", f"SELECT {sound}", "trino")


def _unmerged(wrong, sound):
    return _clickhouse("error unmerged-rows", "Write FINAL", wrong, sound)


TWINS = [
    _unmerged("sum(total) FROM latest", "sum(total) FROM latest FINAL"),
    _unmerged("count() FROM latest WHERE status = 'open'", "count() FROM latest AS l FINAL WHERE l.status = 'open'"),
    _unmerged(
        "id, max(status), min(total) FROM latest GROUP BY id", "id, argMax(total, version) FROM latest GROUP BY id"
    ),
    _unmerged("avg(total) FROM latest", "avg(total) FROM settled"),
    _unmerged("* FROM latest", "* FROM latest WHERE id = 2"),
    _unmerged("sum(total) FROM collapsed", "sum(total * sign) FROM collapsed"),
    _unmerged("count() FROM versioned", "count() FROM versioned FINAL"),
    _unmerged("max(total) FROM summed", "sum(total) / 3 FROM summed"),
    _unmerged("count() FROM states", "sumMerge(total) FROM states"),
    _unmerged("count() FROM to_states", "sum(n) FROM own_sums"),
    _unmerged("count() FROM over_latest", "count() FROM over_latest FINAL"),
    _unmerged("sum(total) FROM raw", "sum(total) FROM merged"),
    _unmerged(
        "sum(a.total) FROM latest a FINAL JOIN latest b ON b.id = a.id",
        "sum(a.total) FROM latest a FINAL JOIN latest b FINAL ON b.id = a.id",
    ),
    _unmerged(
        "name FROM shop WHERE id < (SELECT count() FROM latest WHERE status = 'open')",
        "name FROM shop WHERE id < (SELECT count() FROM latest FINAL WHERE status = 'open')",
    ),
    *(
        _clickhouse("error fan-out", "repeats 3 sales as 4 rows", wrong, sound)
        for wrong, sound in (
            ("sum(amount) FROM sale ARRAY JOIN parts AS v", "sum(v) FROM sale ARRAY JOIN parts AS v"),
            ("sum(amount) FROM sale ARRAY JOIN parts", "parts, sum(amount) FROM sale ARRAY JOIN parts GROUP BY parts"),
            ("sum(amount) FROM sale LEFT ARRAY JOIN tags", "count(DISTINCT tags) FROM sale LEFT ARRAY JOIN tags"),
            (
                "sum(amount), max(arrayJoin(parts)) FROM sale",
                "arrayJoin(parts) AS part, sum(amount) FROM sale GROUP BY part",
            ),
            (
                "sum(amount) FROM (SELECT amount, arrayJoin(parts) AS part FROM sale)",
                "sum(part) FROM (SELECT amount, arrayJoin(parts) AS part FROM sale)",
            ),
        )
    ),
    _clickhouse(
        "caveat rows-dropped",
        "1 sale has nothing in tags",
        "tag, sum(amount) FROM sale ARRAY JOIN tags AS tag GROUP BY tag",
        "tag, sum(amount) FROM sale LEFT ARRAY JOIN tags AS tag GROUP BY tag",
    ),
    *(
        _clickhouse(doubt, "repeats 2 shops as 3 rows", f"{wrong} FROM {JOINED}", f"{sound} FROM {JOINED}")
        for doubt, wrong, sound in (
            ("error fan-out", "sumIf(p.id, s.id > 0)", "sumIf(p.id, s.id > 1)"),
            ("error fan-out", "avgIf(p.id, s.id > 0)", "avgIf(s.amount, p.id > 0)"),
            ("error fan-out", "countIf(s.id > 0) AS shops", "countIf(s.id > 0) AS sales"),
            ("error fan-out", "countIf(p.id, s.id > 0)", "uniqExactIf(p.id, s.id > 0)"),
            ("error fan-out", "sumOrNullIf(p.id, s.id > 0)", "maxOrNullIf(p.id, s.id > 0)"),
            ("error fan-out", "stddevPop(p.id)", "stddevPop(s.id)"),
            ("caveat fan-out", "groupArray(p.name)", "groupUniqArray(p.name)"),
        )
    ),
    _clickhouse(
        "error rows-dropped",
        "keeps 3 of 4 rows",
        "sum(s.amount) FROM shop p ANY LEFT JOIN sale s ON s.shop_id = p.id",
        "p.name, sum(s.amount) FROM sale s ANY LEFT JOIN shop p ON s.shop_id = p.id GROUP BY p.id, p.name",
    ),
    _clickhouse(
        "error rows-dropped",
        "keeps 2 of 3 rows",
        "sum(s.amount) FROM sale s ANY INNER JOIN shop p ON s.shop_id = p.id",
        "sum(s.amount) FROM sale s ALL INNER JOIN shop p ON s.shop_id = p.id",
    ),
    _clickhouse(
        "error rows-dropped",
        "keeps 2 of 3 rows",
        "sum(s.amount) FROM shop p LEFT SEMI JOIN sale s ON s.shop_id = p.id",
        "p.name FROM shop p LEFT SEMI JOIN sale s ON s.shop_id = p.id",
    ),
    _clickhouse("error null-trap", "1 row has no match", "avg(amount) FROM filled", "avg(amount) FROM nulled"),
    _clickhouse("caveat null-trap", "1 row has no match", "id, amount FROM filled", "DISTINCT id FROM filled"),
    _clickhouse("error overflow", "wraps round", "sum(bytes) FROM sale", "sum(toInt128(bytes)) FROM sale"),
    _clickhouse(
        "error overflow",
        "wraps round",
        "shop_id, sumIf(bytes, id < 3) AS n FROM sale GROUP BY shop_id HAVING n > 100",
        "shop_id, sumIf(bytes, id > 1) AS n FROM sale GROUP BY shop_id HAVING n > 1",
    ),
    _clickhouse(
        "error overflow",
        "wraps round",
        "sum(bytes * 2) FROM sale WHERE id = 1",
        "sum(bytes * 2) FROM sale WHERE id = 2",
    ),
    _clickhouse(
        "error alias-shadows",
        "changes the test for 1 sale",
        "id, amount * 2 AS amount FROM sale WHERE amount > 15",
        "id, amount * 2 AS amount FROM sale WHERE sale.amount > 15",
    ),
    _clickhouse(
        "caveat alias-shadows",
        "amount stands for the alias",
        "amount * 2 AS amount, amount + 1 AS next FROM sale",
        "amount * 2 AS doubled, doubled + 1 AS next FROM sale WHERE doubled > 15",
    ),
    _clickhouse(
        "error last-branch",
        "LIMIT applies only to the last part",
        "id FROM shop UNION ALL SELECT id FROM sale ORDER BY id DESC LIMIT 1",
        "id FROM (SELECT id FROM shop UNION ALL SELECT id FROM sale) ORDER BY id DESC LIMIT 1",
    ),
    _clickhouse(
        "caveat last-branch",
        "ORDER BY applies only to the last part",
        "id FROM shop UNION ALL SELECT id FROM sale UNION ALL SELECT id FROM shop ORDER BY id",
        "id FROM shop ORDER BY id LIMIT 1 UNION ALL SELECT id FROM sale ORDER BY id LIMIT 1",
    ),
    _clickhouse(
        "caveat fan-out",
        "keeps 1 duplicate",
        "shop_id FROM sale EXCEPT SELECT 2",
        "shop_id FROM sale EXCEPT DISTINCT SELECT 2",
    ),
    _clickhouse(
        "error null-trap",
        "no row to take",
        "min(amount) FROM sale WHERE id > 9",
        "minOrNull(amount) FROM sale WHERE id > 9",
    ),
    _clickhouse(
        "error null-trap",
        "no row to take",
        "shop_id, maxIf(amount, id < 3) FROM sale GROUP BY shop_id",
        "shop_id, maxIf(refund, id < 3) FROM sale GROUP BY shop_id",
    ),
    _clickhouse(
        "caveat null-trap",
        "no such row",
        "lag(amount) OVER (ORDER BY id) FROM sale",
        "lag(toNullable(amount)) OVER (ORDER BY id) FROM sale",
    ),
    _clickhouse(
        "error integer-division",
        "digits are cut",
        "sumIf(amount, id = 1) / sum(amount) * 100 FROM sale",
        "toFloat64(sumIf(amount, id = 1)) / toFloat64(sum(amount)) * 100 FROM sale",
    ),
    _clickhouse(
        "caveat arbitrary-value",
        "picks one",
        "shop_id, any(amount) FROM sale GROUP BY shop_id",
        "id, anyLast(amount) FROM sale GROUP BY id",
    ),
    _clickhouse(
        "error value-not-found",
        "'a'",
        "count() FROM shop PREWHERE name = 'A'",
        "count() FROM shop PREWHERE name = 'a' WHERE id NOT IN (SELECT refund + 1 FROM sale)",
    ),
    *(
        _clickhouse("caveat approximate", "is an estimate", f"{wrong} FROM sale", f"{sound} FROM sale")
        for wrong, sound in (
            ("uniq(id)", "uniqExact(id)"),
            ("uniqCombinedIf(id, id > 1)", "countDistinctIf(id, id > 1)"),
            ("quantile(0.9)(id)", "quantileExact(0.9)(id)"),
            ("median(id)", "medianExact(id)"),
            ("topK(1)(shop_id)", "toYYYYMM(today()), toString(id)"),
        )
    ),
    _clickhouse("caveat approximate", "In the view guessed", "about FROM guessed", "n FROM guessed"),
    _clickhouse("error overflow", "wraps round", "sumDistinct(bytes) FROM sale", "sumDistinct(id) FROM sale"),
    _clickhouse(
        "error null-trap",
        "no row to take",
        "medianExact(id) FROM sale WHERE id > 9",
        "count() FROM shop p LEFT ANTI JOIN sale s ON s.shop_id = p.id",
    ),
    _unmerged("sum(amount) FROM balance", "sum(amount) / 7 FROM balance FINAL"),
    _unmerged("avg(amount) FROM balance", "id, max(amount) / 7 FROM balance GROUP BY id"),
    _clickhouse(
        "caveat unmerged-rows",
        "Write FINAL",
        "id, max(total), rand() FROM summed GROUP BY id",
        "id, total, rand() FROM summed FINAL",
    ),
    _clickhouse(
        "error rows-dropped",
        "keeps 2 of 3 rows",
        "sum(s.amount) FROM sale s INNER ANY JOIN shop p ON s.shop_id = p.id",
        "sum(s.amount) FROM sale s INNER ALL JOIN shop p ON s.shop_id = p.id",
    ),
    _clickhouse(
        "caveat arbitrary-value",
        "picks one",
        "last_value(amount) FROM sale",
        "id, first_value(amount) FROM sale GROUP BY id",
    ),
    _clickhouse(
        "error value-not-found",
        "'a'",
        "count() FROM shop WHERE equals(name, 'A')",
        "count() FROM shop WHERE greater(id + 1, 2) AND isNotNull(name)",
    ),
    *(
        Twin(
            "error range-edge",
            "1 visit on 2025-01-31 is left out",
            f"SELECT id FROM visit WHERE at <= {bound.format('2025-01-31')}",
            f"SELECT id FROM visit WHERE at < {bound.format('2025-02-01')}",
            engine,
        )
        for engine, bound in (
            ("clickhouse", "toDate('{}')"),
            ("clickhouse", "toDateTime('{}', 'Asia/Tokyo')"),
            ("clickhouse", "toDateTime64('{}', 3, 'Asia/Tokyo')"),
            ("clickhouse", "parseDateTimeBestEffort('{}', 'Asia/Tokyo')"),
            ("trino", "date('{}')"),
            ("trino", "from_iso8601_date('{}')"),
            ("trino", "date_parse('{}', '%Y-%m-%d')"),
            ("trino", "parse_datetime('{}', 'yyyy-MM-dd')"),
        )
    ),
    *(
        _clickhouse("caveat partial-period", "ends on 2025-02-10", wrong, sound)
        for wrong, sound in (
            (
                "toYYYYMM(at) AS month, count() FROM visit GROUP BY month",
                "toDate(at) AS day, count() FROM visit GROUP BY day",
            ),
            (
                "toYear(at), toMonth(at), count() FROM visit GROUP BY 1, 2",
                "toMonth(at), toDayOfMonth(at), count() FROM visit GROUP BY 1, 2",
            ),
            (
                "count() FROM visit WHERE toYear(at) = 2025",
                "count() FROM visit WHERE toDate(at) BETWEEN '2025-01-01' AND '2025-01-31'",
            ),
        )
    ),
    *(
        Twin("error date-format", says, *(f"SELECT {call}(at, '{one}') FROM visit" for one in formats), engine)
        for engine, call, says, *formats in (
            ("clickhouse", "formatDateTime", "month where the minutes", "%H:%M", "%H:%i"),
            ("trino", "date_format", "month where the minutes", "%H:%M", "%d %M %H:%i"),
            ("trino", "format_datetime", "month where the minutes", "HH:MM", "HH:mm"),
            ("trino", "format_datetime", "minutes where the month", "yyyy-mm", "yyyy-MM"),
            ("trino", "format_datetime", "day of the year", "YYYY-MM-DD", "yyyy-MM-dd"),
        )
    ),
    _clickhouse(
        "error overflow",
        "1 value of",
        "id FROM visit WHERE toDate(born) < '1985-01-01'",
        "id FROM visit WHERE toDate(born) < '1985-01-01' AND id > 1",
    ),
    *(
        _clickhouse("error overflow", "1 value of", f"{wrong} FROM visit", f"{sound} FROM visit")
        for wrong, sound in (
            ("sum(toUInt8(hits))", "sum(toUInt16(hits)), max(toUInt32(at)), sum(toUInt8(hits > 1))"),
            ("hits::Int8", "(hits / 7)::Int8, toUInt8(cityHash64(hits))"),
            ("CAST(sum(hits), 'UInt8')", "CAST(min(hits), 'UInt8')"),
            ("toDate(born)", "toDate32(born), toYear(born)"),
            ("toDateTime(min(born))", "toDateTime(max(born))"),
            ("toStartOfYear(born)", "toStartOfYear(at), toMonday(at)"),
            ("born::Date", "born::Date32"),
            (
                "toUInt32(id - 2)",
                "sum(if(code = 'n/a', 0, toInt32(code))), max(toUInt8(id + 252)), min(toInt8(-125 - id))",
            ),
        )
    ),
    *(
        _clickhouse(f"{severity} null-trap", "takes that for a value", wrong, sound)
        for severity, wrong, sound in (
            ("error", "count(attrs['a']) FROM visit", "countIf(attrs['a'], mapContains(attrs, 'a')) FROM visit"),
            ("error", "id FROM visit WHERE isNull(attrs['a'])", "sum(attrs['a']) FROM visit"),
            ("caveat", "avg(attrs['a']) FROM visit", "avg(attrs['a']) FROM visit WHERE id != 2"),
            ("caveat", "min(parts[2]) FROM sale", "min(parts[1]), avg(parts[-1]) FROM sale"),
            ("caveat", "avg(toInt32OrZero(code)) FROM visit", "avg(toInt32OrNull(code)) FROM visit"),
            ("caveat", "avg(JSONExtractInt(body, 'n')) FROM visit", "sum(JSONExtractInt(body, 'n')) FROM visit"),
            (
                "error",
                "count(JSONExtractString(body, 's')) FROM visit",
                "count(nullIf(JSONExtractString(body, 's'), '')) FROM visit",
            ),
            (
                "error",
                "p.id, count(s.tags) FROM shop p LEFT JOIN sale s ON s.shop_id = p.id GROUP BY p.id",
                "p.id, count(s.id) FROM shop p LEFT JOIN sale s ON s.shop_id = p.id GROUP BY p.id",
            ),
        )
    ),
    _clickhouse(
        "error null-trap",
        "misses 1 row with no match",
        "p.name FROM shop p LEFT JOIN sale s ON s.shop_id = p.id WHERE s.id = 0",
        "p.name FROM shop p LEFT JOIN sale s ON s.shop_id = p.id WHERE s.shop_id IS NULL",
    ),
    _clickhouse(
        "caveat null-trap",
        "gives another row's value",
        "shop_id, argMax(refund, id) FROM sale GROUP BY shop_id",
        "shop_id, argMin(refund, id) FROM sale GROUP BY shop_id",
    ),
    _clickhouse(
        "caveat integer-division",
        "digits are cut",
        "if(id = 1, 0, amount / (id * 3 - 3)) FROM sale",
        "if(id = 1, 0, amount / (id - 1)) FROM sale",
    ),
    _clickhouse(
        "error integer-division",
        "drops the fraction",
        "intDiv(sum(id), sum(hits)) * 100 FROM visit",
        "intDiv(hits, 100) * 100, intDiv(hits, id) FROM visit",
    ),
    _trino(
        "error integer-division",
        "Multiply by 1e0",
        "count(*) / sum(amount * 10) FROM sale",
        "count(*) * 1e0 / sum(amount * 10) FROM sale",
    ),
    *(
        _trino(f"{severity} integer-division", "off by over 0.5%", wrong, sound)
        for severity, wrong, sound in (
            (
                "error",
                "CAST(count_if(id = 1) AS decimal) / count(*) * 100 FROM sale",
                "try(amount * 1.0 / (id - 1)) FROM sale",
            ),
            ("error", "1.0 * count(*) / sum(amount * 10) FROM sale", "100.0 * count_if(id = 1) / count(*) FROM sale"),
            (
                "error",
                "sum(cardinality(tags)) / sum(amount) FROM sale",
                "sum(amount) / max(cardinality(tags) * 1e0) FROM sale",
            ),
            ("error", "parts[1] / amount FROM sale", "transform(parts, n -> n / amount) FROM sale"),
            (
                "caveat",
                "count_if(id = 1) * 1.0 / count(*) FROM sale",
                "round(count_if(id = 1) * 1.0 / count(*), 1) FROM sale",
            ),
            (
                "caveat",
                "avg(hits) FROM visit",
                "avg(CAST(hits AS double)), avg(id), (max(at) - min(at)) / 2 FROM visit",
            ),
            ("caveat", "avg(hits) OVER () FROM visit", "avg(hits) FILTER (WHERE id > 1) FROM visit"),
        )
    ),
    Twin(
        "caveat tie-cut",
        "DISTINCT ON keeps only one",
        "SELECT DISTINCT ON (shop_id) shop_id, amount FROM sale ORDER BY shop_id",
        "SELECT DISTINCT ON (shop_id) shop_id, amount FROM sale ORDER BY shop_id, id DESC",
        "clickhouse duckdb",
    ),
    Twin(
        "error date-format",
        "minutes where the month",
        "SELECT strftime(DATE '2025-01-01' + id, '%Y-%M') FROM sale",
        "SELECT strftime(DATE '2025-01-01' + id, '%Y-%m %H:%M') FROM sale",
        "duckdb",
    ),
    _standard("error fan-out", "repeats 3 sales as 4 rows", f"sum(amount) FROM {ITEMS}", f"sum(part) FROM {ITEMS}"),
    _standard(
        "caveat rows-dropped",
        "1 sale has nothing in tags",
        f"tag, sum(amount) FROM {TAGS} GROUP BY tag",
        f"part, sum(amount) FROM {ITEMS} GROUP BY part",
    ),
    _standard(
        "caveat fan-out", "takes each repeat", f"array_agg(id) FROM {ITEMS}", f"array_agg(DISTINCT id) FROM {ITEMS}"
    ),
    _standard(
        "caveat arbitrary-value",
        "picks one",
        "shop_id, any_value(amount) FROM sale GROUP BY shop_id",
        "id, any_value(amount) FROM sale GROUP BY id",
    ),
    *(
        Twin("caveat approximate", "is an estimate", f"SELECT {wrong} FROM sale", f"SELECT {sound} FROM sale", engine)
        for engine, wrong, sound in (
            ("trino", "approx_distinct(id)", "count(DISTINCT id)"),
            ("trino", "approx_percentile(amount, 0.5)", "max_by(id, amount)"),
            ("trino", "approx_most_frequent(2, shop_id, 9)", "format_number(id)"),
            ("duckdb", "approx_count_distinct(id)", "count(DISTINCT id)"),
            ("duckdb", "approx_quantile(amount, 0.5)", "median(amount)"),
        )
    ),
]

NOT_UNDERSTOOD = {
    "clickhouse": (
        "count() FROM sale SAMPLE 0.5",
        "count() FROM sampled",
        "count() FROM over_raw",
        f"avgWeighted(p.id, s.id) FROM {JOINED}",
        f"sumArrayIf([p.id], s.id > 0) FROM {JOINED}",
        f"sumForEach([p.id]) FROM {JOINED}",
        "lagInFrame(amount) OVER (ORDER BY id) FROM sale",
        "id FROM sale ORDER BY id LIMIT 1 BY shop_id",
        "id FROM sale ORDER BY id WITH FILL TO 9",
        "count() FROM sale s ASOF JOIN shop p ON s.shop_id = p.id AND s.id >= p.id",
        "count() FROM sale s INNER ASOF JOIN shop p ON s.shop_id = p.id AND s.id >= p.id",
        "sum(amount) FROM sale ARRAY JOIN parts AS a, parts AS b",
        "(amount * 2 AS amount) + 1 FROM sale WHERE amount > 15",
        "count() FROM latest FINAL PREWHERE status = 'open'",
    ),
    "trino": (
        "count(*) FROM sale TABLESAMPLE BERNOULLI (50)",
        "count(*) FROM sampled",
        f"geometric_mean(amount) FROM {ITEMS}",
        "numeric_histogram(2, amount) FROM sale",
    ),
    "duckdb": (
        "count(*) FROM sale USING SAMPLE 1",
        "count(*) FROM sampled",
        f"geomean(amount) FROM {ITEMS}",
        "sum(amount) FROM (SELECT amount, unnest(parts) FROM sale)",
        "count(*) FROM sale a POSITIONAL JOIN sale b",
    ),
}
