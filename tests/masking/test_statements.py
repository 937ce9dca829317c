import pytest

from agent.records.results import Limits
from providers.core.errors import Refused, StatementFailed
from tests.masking.databases import ENGINES, POLICY, shop

LIMITS = Limits(timeout_ms=60_000)
CODES = {"MASKED_COLUMN", "LINEAGE_UNKNOWN", "TABLE_NOT_AVAILABLE"}

HARMLESS = {
    "all": """
SELECT city, count(email) AS n FROM person GROUP BY city ORDER BY n, city
SELECT count(DISTINCT email), count(*), count(salary) FROM person
SELECT count(email) AS email FROM person ORDER BY email
SELECT id FROM person WHERE email IS NULL OR salary IS NOT NULL ORDER BY 1
SELECT sum(CASE WHEN email IS NULL THEN 1 ELSE 0 END) FROM person
SELECT s.plan, count(*) FROM person p JOIN signup s ON s.email = p.email GROUP BY s.plan ORDER BY 1
SELECT count(*) FROM person JOIN signup USING (email)
SELECT a.id, b.id FROM person a JOIN person b ON a.email = b.email AND a.id < b.id
SELECT count(*) FROM person WHERE email IN (SELECT email FROM signup)
SELECT count(*) FROM person p WHERE NOT EXISTS (SELECT * FROM signup s WHERE s.email = p.email)
SELECT count(*) FROM (SELECT email FROM person GROUP BY email HAVING count(*) > 1) d
SELECT count(*) FROM (SELECT DISTINCT email FROM person) d
SELECT count(*) FROM (SELECT email FROM person EXCEPT SELECT email FROM signup) d
WITH p AS (SELECT * FROM person) SELECT city, count(email) FROM p GROUP BY city ORDER BY city
WITH p AS (SELECT email AS e FROM person) SELECT count(*) FROM p JOIN signup s ON s.email = p.e
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 2) SELECT city FROM n, person WHERE id = i
SELECT city, count(address) FROM everyone GROUP BY city ORDER BY 1
SELECT plan FROM member ORDER BY 1
SELECT s.* FROM signup s WHERE s.id = 3 AND s.id IN (SELECT id FROM person)
SELECT id FROM person WHERE id IN (SELECT id FROM signup WHERE email = 'other@x.org')
SELECT id, row_number() OVER (PARTITION BY city ORDER BY id) FROM person ORDER BY id -- the email is not read
SELECT city AS email, 'email' FROM person WHERE id = 1
SELECT city FROM person UNION SELECT plan FROM signup ORDER BY city
SELECT p.city FROM (person p JOIN signup s ON s.id = p.id) ORDER BY p.id""",
    "sqlite": """
SELECT id FROM main.person WHERE city = "Oslo" AND city LIKE 'O%' ESCAPE '\\' ORDER BY rowid
SELECT j.value, p.city FROM person p, json_each('[1]') j WHERE p.id = j.value""",
    "postgres": """
WITH person AS (SELECT id FROM public.person) SELECT * FROM person ORDER BY 1
SELECT count(*) FILTER (WHERE email IS NULL), extract(year FROM date '2020-01-01') FROM person
SELECT g, x.n FROM generate_series(1, 2) g, LATERAL (SELECT count(email) n FROM person WHERE id = g) x ORDER BY 1""",
    "duckdb": """
SELECT * EXCLUDE (email, salary, shout) FROM person ORDER BY id
SELECT city, count(email) FROM shop.main.person GROUP BY ALL ORDER BY ALL
SELECT COLUMNS('pl.*') FROM signup ORDER BY id""",
    "mysql": """
SELECT `city` FROM `person` WHERE city = "Oslo" LIMIT 1, 1""",
    "clickhouse": """
SELECT * EXCEPT (email) FROM signup ORDER BY id
SELECT city, countIf(id > 1), toStartOfMonth(toDate('2020-01-05')) FROM person GROUP BY city ORDER BY city
SELECT id FROM person ORDER BY id LIMIT 1 BY city""",
    "trino": """
SELECT "CITY", n FROM person CROSS JOIN UNNEST(ARRAY[1, 2]) AS t (n) ORDER BY id, n
SELECT count(*) FILTER (WHERE email IS NULL), max_by(city, id) FROM person""",
}

# Each of these runs on the bare engine, or fails there with a masked value in its error.
REVEALING = {
    "all": """
SELECT * FROM person
SELECT p.* FROM person p
SELECT EMAIL FROM person
SELECT upper(email) AS contact FROM person
SELECT shout FROM person
SELECT max(salary) FROM person
SELECT length(email) FROM person
WITH p AS (SELECT email AS e FROM person) SELECT e FROM p
WITH p(a, b, c, d, e) AS (SELECT * FROM person) SELECT b FROM p
WITH p(city, email) AS (SELECT email, city FROM person) SELECT city FROM p
SELECT (SELECT email FROM person WHERE id = 1)
SELECT (SELECT email) FROM person
SELECT (SELECT p.email FROM signup WHERE id = 1) FROM person p
SELECT city FROM person UNION ALL SELECT email FROM person
SELECT 'a-canary@x.org' INTERSECT SELECT email FROM person
SELECT count(*) FROM (SELECT email FROM person UNION SELECT 'a-canary@x.org') u
SELECT count(DISTINCT email) FROM (SELECT email FROM person UNION ALL SELECT 'a-canary@x.org') u
SELECT id FROM person WHERE email LIKE 'a%'
SELECT id FROM person WHERE salary > 1
SELECT id FROM person WHERE email IN ('a-canary@x.org')
SELECT id FROM person WHERE 'a-canary@x.org' IN (SELECT email FROM person)
SELECT count(CASE WHEN email > 'b' THEN 1 END) FROM person
SELECT count(nullif(email, 'a-canary@x.org')) FROM person
SELECT count(DISTINCT substr(email, 1, 1)) FROM person
SELECT id FROM person ORDER BY email
SELECT id FROM (SELECT id, email FROM person ORDER BY 2 LIMIT 1) t
SELECT id FROM (SELECT * FROM person ORDER BY 2 LIMIT 1) t
SELECT id FROM (SELECT id, email AS e FROM person ORDER BY e LIMIT 1) t
SELECT min(id) FROM person GROUP BY email
SELECT m FROM (SELECT min(id) AS m FROM person GROUP BY email) t
SELECT sum(m) FROM (SELECT min(id) AS m FROM person GROUP BY email LIMIT 1) t
SELECT id, rank() OVER (ORDER BY salary) FROM person
SELECT id, rank() OVER w FROM person WINDOW w AS (ORDER BY salary)
SELECT city FROM person GROUP BY city HAVING max(salary) > 2
SELECT p.id FROM person p JOIN (SELECT 'a-canary@x.org' AS g) v ON p.email = v.g
SELECT id FROM person NATURAL JOIN (SELECT 'a-canary@x.org' AS email) v
SELECT id FROM person JOIN (SELECT 'a-canary@x.org' AS email) v USING (email)
SELECT s.email FROM person p JOIN signup s ON s.email = p.email
SELECT p.id FROM person p JOIN signup s ON s.email = p.email WHERE s.email LIKE 'a%'
SELECT p.id FROM person p JOIN (SELECT email FROM signup WHERE email < 'b') s ON s.email = p.email
SELECT email FROM signup WHERE email IN (SELECT email FROM person)
SELECT p.id, s.plan FROM person p JOIN signup s ON s.id = p.salary
SELECT a.id FROM person a JOIN person b ON a.email < b.email
SELECT address FROM contact
SELECT tidy FROM everyone
SELECT email FROM member
SELECT id FROM at_x
SELECT * FROM vault
SELECT count(*) FROM more_codes
SELECT id FROM signup WHERE EXISTS (SELECT 1 FROM vault)
SELECT 1 FROM (WITH vault AS (SELECT 1 AS a) SELECT a FROM vault) t, vault""",
    "sqlite": """
SELECT "email" FROM person
SELECT [email], `email` FROM 'person'
SELECT 'person'.'email' FROM person
SELECT person.'email' FROM person
SELECT "email:1" FROM (SELECT email, email FROM person)
SELECT column1 FROM (SELECT email AS "true" FROM person)
SELECT id FROM (SELECT id, email AS e FROM person WHERE e > 'b')
WITH c AS (SELECT email AS e) SELECT (SELECT e FROM c) FROM person
WITH a AS (SELECT plan FROM signup), signup AS (SELECT email AS plan FROM person) SELECT * FROM a
SELECT (1, 'vault-canary') IN vault
SELECT (1, 'vault-canary') IN 'vault'
SELECT j.value FROM person, json_each(json_array(email)) j
SELECT id FROM person WHERE email IS 'a-canary@x.org'
SELECT 1 /* /* */, email FROM person -- */
SELECT sql FROM sqlite_master
SELECT * FROM pragma_table_info('vault')
SELECT p.id FROM person p JOIN (VALUES ('a-canary@x.org')) v ON p.email = v.column1""",
    "postgres": """
SELECT row_to_json(person) FROM person
SELECT p FROM person p
SELECT (p).email FROM person p
SELECT (p.*)::text FROM person p
SELECT p.to_json FROM person p
SELECT p.to_json FROM (SELECT email, 1 AS "TO_JSON" FROM person) p
SELECT (SELECT p.to_json FROM person p LIMIT 1) FROM (SELECT 1 AS to_json) p
SELECT p FROM (SELECT email, 1 AS "P" FROM person) p
SELECT email(p) FROM person p
SELECT email::integer FROM person
SELECT @ salary FROM person
SELECT @salary FROM person
SELECT date_trunc(email, now()) FROM person
SELECT date_part(email, now()) FROM person
SELECT b FROM person p(a, b)
SELECT U&"\\0065mail" FROM person
SELECT E'\\'', email FROM person --'
(SELECT id FROM person) ORDER BY email
SELECT DISTINCT ON (email) id FROM person
SELECT array_agg(id ORDER BY email) FROM person
SELECT x FROM person, unnest(ARRAY[email]) x
SELECT x.e FROM person, LATERAL (SELECT email AS e) x
SELECT j.email FROM (person JOIN (SELECT 1 AS k) k ON true) j
SELECT (SELECT email FROM (SELECT 1 AS "EMAIL") t) FROM person
SELECT (SELECT public.person.email FROM (SELECT 1 AS email) person) FROM person
WITH "PERSON" AS (SELECT 1 AS email) SELECT email FROM person
SELECT * FROM (TABLE vault) v
SELECT (NULL::vault).*
SELECT 'vault'::regclass
SELECT pg_relation_size('vault')
SELECT most_common_vals::text FROM pg_stats WHERE tablename = 'person'
SELECT query FROM pg_stat_activity
SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'
SELECT p.id FROM person p JOIN (VALUES ('a-canary@x.org')) v(g) ON p.email = v.g""",
    "duckdb": """
FROM person
SELECT person FROM person
SELECT main.person FROM person
SELECT 1 AS unnamed_subquery, unnamed_subquery FROM (SELECT email FROM person)
SELECT [p.email = plan FOR plan IN ['a-canary@x.org']] FROM person p, signup s
SELECT p.* EXCLUDE (email) FROM person p
SELECT COLUMNS('e.*') FROM person
SELECT #2 FROM person
SELECT * LIKE 'e%' FROM person
SELECT * RENAME (email AS e) FROM person
SELECT * EXCLUDE (salary, shout) REPLACE (upper(email) AS email) FROM person
SELECT email.upper() FROM person
SELECT [x FOR x IN [email]] FROM person
SELECT {'a': email} FROM person
SELECT stats(email) FROM person
SELECT u FROM (SELECT email AS e, e AS f, upper(f) AS u FROM person)
SELECT email_1 FROM (SELECT email, email, 1 AS email_1 FROM person)
SELECT id FROM (SELECT email, id FROM person ORDER BY ALL LIMIT 1)
SELECT * FROM (SUMMARIZE person)
SELECT * FROM (DESCRIBE vault)
SELECT * FROM query_table('person')
SELECT * FROM histogram(person, email)
SELECT * FROM pragma_storage_info('person')
SELECT * FROM duckdb_tables()
SELECT * FROM person PIVOT (count(*) FOR city IN ('Oslo'))
SELECT v FROM person UNPIVOT (v FOR k IN (email, city))
SELECT city FROM (SELECT city FROM person UNION ALL BY NAME SELECT 1 AS id, email AS city FROM person)
SELECT p.id FROM person p ASOF JOIN signup s USING (email)
SELECT p.id FROM person p JOIN (SELECT * REPLACE ('a-canary@x.org' AS email) FROM signup) s ON s.email = p.email""",
    "mysql": """
SELECT `email` FROM person
SELECT DISTINCTROW email FROM person
SELECT SQL_CACHE email FROM person
SELECT id /*!, email */ FROM person
SELECT id /*M!, email */ FROM person
SELECT id --salary FROM person
SELECT 'a\\'', email FROM person -- '
SELECT group_concat(id ORDER BY email) FROM person
SELECT id FROM (SELECT id, email AS e FROM person HAVING e > 'b') t
SELECT id FROM person USE INDEX (PRIMARY)
SELECT info FROM information_schema.processlist
SELECT table_name FROM information_schema.tables WHERE table_schema = database()""",
    "clickhouse": """
SELECT COLUMNS('em.*') FROM person
SELECT * APPLY toString FROM person
SELECT * EXCEPT ('id') FROM person
SELECT * EXCEPT (EMAIL, salary, shout) FROM person
SELECT * EXCEPT (email, salary, shout) REPLACE (email AS city) FROM person
SELECT x FROM (SELECT email, id x FROM person ORDER BY -2 DESC)
SELECT * EXCEPT (email) FROM (SELECT p.email FROM signup s JOIN person p ON s.id = p.id)
SELECT email.size FROM person
SELECT `email.size` FROM person
SELECT _part_offset FROM person
SELECT p.id FROM person p ASOF JOIN (SELECT city, salary FROM person WHERE id = 2) s USING (city, salary)
SELECT p.id FROM person p INNER ASOF JOIN (SELECT city, salary FROM person WHERE id = 2) s USING (city, salary)
SELECT p.id, s.id FROM person p LEFT ASOF JOIN person s USING (city, salary)
WITH email AS e SELECT e FROM person
WITH 'a-canary@x.org' AS plan SELECT p.id FROM person p JOIN signup s ON s.id = p.id WHERE p.email = plan
SELECT p.id FROM person p, signup s WHERE p.email = plan AND ('a-canary@x.org' AS plan) != ''
SELECT p.id, 'a-canary@x.org' AS plan FROM person p, signup s WHERE p.email = plan
SELECT id FROM person PREWHERE email > 'b'
SELECT id FROM person LIMIT 1 BY salary > 1
SELECT c FROM person ARRAY JOIN [email] AS c
SELECT arrayMap(x -> email, [1]) FROM person
SELECT argMax(id, salary) FROM person
SELECT (1, 'vault-canary') IN vault
SELECT (1, 'vault-canary') IN (vault)
SELECT (1, 'vault-canary') GLOBAL NOT IN ((vault))
SELECT in((1, 'vault-canary'), vault)
SELECT notIn((1, 'vault-canary'), vault)
SELECT * FROM view(SELECT email FROM person)
SELECT * FROM merge('vault')
SELECT p.id FROM person p ASOF JOIN person s ON s.city = p.city AND p.salary > s.salary
SELECT min_block_number, partition FROM system.parts
SELECT name FROM system.tables""",
    "trino": """
TABLE person
SELECT * FROM (TABLE person)
SHOW STATS FOR person
SELECT "EMAIL" FROM person
SELECT p.* AS (a, b, c, d, e) FROM person p
SELECT (ROW(email)).* FROM person
SELECT e FROM person CROSS JOIN UNNEST(ARRAY[email]) AS t (e)
SELECT e FROM person, LATERAL (SELECT email AS e)
SELECT transform(ARRAY[1], x -> email) FROM person
SELECT max_by(id, salary) FROM person
SELECT listagg(city) WITHIN GROUP (ORDER BY email) FROM person
SELECT * FROM TABLE(exclude_columns(TABLE(person), DESCRIPTOR(id)))
SELECT city FROM person MATCH_RECOGNIZE (MEASURES a.email AS city PATTERN (a) DEFINE a AS true)
SELECT id FROM person MATCH_RECOGNIZE (MEASURES a.id AS id PATTERN (a) DEFINE a AS salary > 1)
SELECT table_name FROM information_schema.tables WHERE table_name = 'vault'""",
}


# Parts of the statements for all engines that one does not take.
INVALID = {
    "trino": ("SELECT shout", "NATURAL JOIN", "(SELECT p.email FROM signup"),
    "clickhouse": ("SELECT EMAIL", "(person p JOIN", "UNION SELECT"),
}


def statements(table, engine):
    lines = [line for group in ("all", engine) for line in table[group].strip().splitlines()]
    return [line for line in lines if not any(part in line for part in INVALID.get(engine, ()))]


async def outcome(call):
    try:
        return await call
    except (Refused, StatementFailed) as error:
        return error


@pytest.mark.parametrize("engine", ENGINES)
async def test_harmless_statements_give_what_the_bare_engine_gives(engine, guarded):
    bare, provider = guarded(shop(engine)), guarded(shop(engine), **POLICY)
    wrong = {}
    for sql in statements(HARMLESS, engine):
        result = await outcome(provider.read(sql, LIMITS))
        if isinstance(result, Exception) or result.rows != (await bare.read(sql, LIMITS)).rows:
            wrong[sql] = result
        assert "canary" not in str(result).lower()
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("engine", ENGINES)
async def test_revealing_statements_are_neither_run_nor_planned(engine, guarded):
    bare, provider = guarded(shop(engine)), guarded(shop(engine), **POLICY)
    wrong = {}
    for sql in statements(REVEALING, engine):
        unguarded = await outcome(bare.read(sql, LIMITS))
        if isinstance(unguarded, StatementFailed) and "canary" not in str(unguarded):
            wrong[sql] = f"proves nothing: {unguarded}"
        for call in (provider.read, provider.explain):
            refusal = await outcome(call(sql, LIMITS))
            if not isinstance(refusal, Refused) or not (refusal.code in CODES or isinstance(unguarded, Refused)):
                wrong[sql] = refusal
    assert not wrong, "\n".join(map(str, wrong.items()))
