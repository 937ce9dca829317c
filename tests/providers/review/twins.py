"""Pairs of a statement that misleads and one like it that is sound, over the shop."""

from typing import NamedTuple


class Twin(NamedTuple):
    doubt: str
    """Its severity and code."""
    says: str
    wrong: str
    sound: str
    engines: str = "sqlite duckdb postgres mariadb mssql clickhouse trino"


LINES = "orders o JOIN order_lines l ON l.order_id = o.id"
BOTH = f"{LINES} JOIN payments p ON p.order_id = o.id"
KEPT = "customers c LEFT JOIN orders o ON o.customer_id = c.id"
SUMMED = "(SELECT order_id, sum(quantity) AS units FROM order_lines GROUP BY order_id)"
REPEATED = "repeats 60 orders as 120 rows"
COUNT = "SELECT count(*) FROM orders WHERE"
WHOLE = "sqlite postgres mssql trino"

TWINS = [
    Twin(
        "error fan-out",
        "57 rows, which hold only 5 different values",
        "SELECT count(customer_id) AS customers FROM orders",
        "SELECT count(customer_id) AS orders FROM orders",
    ),
    Twin(
        "error fan-out",
        "57 rows, which hold only",
        "SELECT status, count(customer_id) AS customer_count FROM orders GROUP BY status",
        "SELECT status, count(DISTINCT customer_id) AS customer_count FROM orders GROUP BY status",
    ),
    Twin(
        "error fan-out",
        "120 rows, which hold only 4 different values",
        "SELECT count(product) AS products FROM sales",
        "SELECT count(email) AS emails FROM customers",
    ),
    Twin(
        "caveat null-trap",
        "15 orders have no freight",
        "SELECT avg(coalesce(freight, 0)) FROM orders",
        "SELECT sum(coalesce(freight, 0)) FROM orders",
    ),
    Twin(
        "caveat null-trap",
        "15 orders have no freight",
        "SELECT sum(freight) * 1.0 / count(*) FROM orders",
        "SELECT sum(freight) * 1.0 / count(freight) FROM orders",
    ),
    Twin(
        "error compared-as-text",
        "with the year last",
        "SELECT count(*) FROM products WHERE launched < '2025-01-01'",
        "SELECT count(*) FROM products WHERE launched LIKE '%/2024'",
    ),
    Twin(
        "error null-trap",
        "also counts 43 orders",
        "SELECT count(CASE WHEN total < 20 THEN 1 ELSE 0 END) FROM orders",
        "SELECT count(CASE WHEN total < 20 THEN 1 END) FROM orders",
    ),
    Twin(
        "error null-trap",
        "fail its test",
        "SELECT count(total < 20) FROM orders",
        "SELECT count(total < 20 OR NULL) FROM orders",
        "sqlite duckdb postgres mariadb clickhouse trino",
    ),
    Twin(
        "error value-not-found",
        "'Ben Ode'",
        "SELECT credit FROM customers WHERE name = 'Ben_Ode'",
        "SELECT credit FROM customers WHERE name = 'Ben Ode'",
    ),
    Twin(
        "error compared-as-text",
        "is null for 4 products",
        "SELECT strftime('%Y', launched), count(*) FROM products GROUP BY 1",
        "SELECT substr(launched, 7), count(*) FROM products GROUP BY 1",
        "sqlite",
    ),
    Twin("error fan-out", REPEATED, f"SELECT sum(o.total) FROM {LINES}", f"SELECT sum(l.quantity) FROM {LINES}"),
    Twin(
        "error fan-out",
        REPEATED,
        "SELECT sum(total) FROM order_lines l, orders o WHERE o.id = order_id",
        f"SELECT sum(total), sum(units) FROM orders, {SUMMED} s WHERE id = order_id",
    ),
    Twin(
        "error fan-out",
        "more weight",
        f"SELECT avg(o.total * 1.0) FROM {LINES}",
        f"SELECT o.id, avg(o.total * 1.0), max(o.total) FROM {LINES} GROUP BY o.id",
    ),
    Twin(
        "error fan-out",
        "90 payments as 180",
        f"SELECT sum(p.amount) FROM {BOTH}",
        f"SELECT count(DISTINCT p.id), count(DISTINCT l.id) FROM {BOTH}",
    ),
    Twin(
        "error fan-out",
        "90 payments as 180",
        "SELECT sum(amount) FROM payments JOIN order_lines USING (order_id)",
        f"SELECT sum(amount) FROM payments NATURAL JOIN {SUMMED} s",
        "sqlite duckdb postgres mariadb clickhouse",
    ),
    Twin(
        "error fan-out",
        "90 payments as 180",
        "SELECT sum(amount) FROM payments NATURAL JOIN (SELECT order_id, quantity FROM order_lines) l",
        "SELECT order_id, sum(amount) FROM payments GROUP BY order_id",
        "sqlite duckdb postgres mariadb clickhouse",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"WITH a (t, q) AS (SELECT o.total, l.quantity FROM {LINES}), b AS (SELECT * FROM a) SELECT sum(t) FROM b",
        f"WITH a AS (SELECT DISTINCT o.id, o.total FROM {LINES}) SELECT sum(total) FROM a",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        "SELECT sum(total) FROM sales",
        "SELECT product, sum(total) FROM sales GROUP BY product",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"SELECT sum(v) FROM (SELECT amount AS v FROM payments UNION ALL SELECT o.total FROM {LINES}) u",
        f"SELECT sum(v) FROM (SELECT amount AS v FROM payments UNION ALL SELECT l.quantity FROM {LINES}) u",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"SELECT l.id, sum(o.total) OVER (PARTITION BY o.status) FROM {LINES}",
        f"SELECT l.id, sum(l.quantity) OVER (PARTITION BY o.id) FROM {LINES}",
    ),
    Twin(
        "error fan-out",
        "orders as",
        f"SELECT sum(CASE WHEN l.quantity > 1 THEN o.total ELSE 0 END) FROM {LINES}",
        f"SELECT sum(CASE WHEN l.quantity = 1 THEN o.total ELSE 0 END) FROM {LINES}",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"SELECT sum(l.quantity + o.total) FROM {LINES}",
        f"SELECT sum(l.quantity * o.total) FROM {LINES}",
    ),
    Twin(
        "error fan-out",
        "57 orders as",
        f"SELECT c.id, (SELECT sum(o.total) FROM {LINES} WHERE o.customer_id = c.id) FROM customers c",
        f"SELECT c.id, (SELECT sum(l.quantity) FROM {LINES} WHERE o.customer_id = c.id) FROM customers c",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"SELECT count(*) AS order_count FROM {LINES}",
        f"SELECT count(*) AS n_lines FROM {LINES}",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"SELECT o.status, count(o.id) FROM {LINES} GROUP BY o.status",
        f"SELECT o.id, count(o.id) FROM {LINES} GROUP BY o.id",
    ),
    Twin(
        "error fan-out",
        "60 orders as 120 rows",
        f"SELECT sum(t) FROM (SELECT l.product_id, sum(o.total) AS t FROM {LINES} GROUP BY l.product_id) s",
        f"SELECT sum(t) FROM (SELECT l.product_id, sum(l.quantity) AS t FROM {LINES} GROUP BY l.product_id) s",
    ),
    Twin(
        "caveat fan-out",
        "4 products as 120",
        "SELECT sum(p.price) FROM order_lines l JOIN products p ON p.id = l.product_id",
        "SELECT sum(p.price * l.quantity) FROM order_lines l JOIN products p ON p.id = l.product_id",
    ),
    Twin(
        "caveat fan-out",
        "combinations: 180",
        f"SELECT count(*) AS things FROM {BOTH}",
        f"SELECT count(*) AS things FROM {LINES} JOIN products p ON p.id = l.product_id",
    ),
    Twin(
        "error distinct-sum",
        "60 orders give only 7 values",
        f"SELECT sum(DISTINCT o.total) FROM {LINES}",
        f"SELECT o.id, sum(DISTINCT o.total) FROM {LINES} GROUP BY o.id",
    ),
    Twin(
        "error value-not-found",
        "20 orders have 'open'",
        f"{COUNT} status = 'OPEN'",
        f"{COUNT} status IN ('OPEN', 'open')",
    ),
    Twin(
        "error value-not-found",
        "'Sweden '",
        "SELECT id FROM customers WHERE country = 'Sweden'",
        "SELECT id FROM customers WHERE trim(country) = 'Sweden'",
    ),
    Twin(
        "error value-not-found",
        "'open'",
        f"{COUNT} id = 1 AND lower(status) = 'Open'",
        f"{COUNT} id = 1 AND lower(status) = 'open'",
    ),
    Twin(
        "caveat value-not-found", "No order has status 'void'", f"{COUNT} status = 'void'", f"{COUNT} status LIKE 'op%'"
    ),
    Twin("caveat value-not-found", "No order has id 99", f"{COUNT} id = 99", f"{COUNT} id = 9"),
    Twin(
        "caveat value-variants",
        "2 orders have 'Paid'",
        f"{COUNT} status = 'paid'",
        f"{COUNT} status = 'paid' AND id > 9",
    ),
    Twin(
        "caveat rows-dropped",
        "3 orders have no customer and are left out.",
        "SELECT sum(o.total) FROM customers c JOIN orders o ON o.customer_id = c.id",
        "SELECT sum(o.total) FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.country = 'France'",
    ),
    Twin(
        "caveat rows-dropped",
        "1 customer has no matching rows",
        f"SELECT c.id, count(*) n FROM {LINES} JOIN customers c ON c.id = o.customer_id GROUP BY c.id ORDER BY n",
        f"SELECT c.id, sum(l.quantity) AS n FROM {KEPT} LEFT JOIN order_lines l ON l.order_id = o.id GROUP BY c.id",
    ),
    Twin(
        "caveat rows-dropped",
        "1 customer has no country",
        "SELECT id FROM customers WHERE country <> 'Spain'",
        "SELECT id FROM customers WHERE country <> 'Spain' OR country IS NULL",
    ),
    Twin(
        "caveat rows-dropped",
        "1 customer has no country",
        "SELECT id FROM customers WHERE country NOT LIKE 'Sp%'",
        "SELECT id FROM customers WHERE name NOT LIKE 'Ana%'",
    ),
    Twin(
        "caveat rows-dropped",
        "1 customer with no matching order",
        f"SELECT c.id, count(o.id) FROM {KEPT} WHERE o.total > 10 GROUP BY c.id",
        f"SELECT c.id, count(o.id) FROM {KEPT} AND o.total > 10 GROUP BY c.id",
    ),
    Twin(
        "caveat rows-dropped",
        "the inner join to order_lines undoes",
        f"SELECT c.id, l.id AS line FROM {KEPT} JOIN order_lines l ON l.order_id = o.id",
        f"SELECT c.id FROM {KEPT} WHERE o.id IS NULL",
    ),
    Twin(
        "caveat rows-dropped",
        "15 orders add nothing",
        "SELECT sum(total + freight) FROM orders",
        "SELECT sum(total + coalesce(freight, 0)) FROM orders",
    ),
    Twin(
        "caveat rows-dropped",
        "leaves out 40 of 60 orders",
        "SELECT sum(total) FROM open_orders",
        "SELECT sum(quantity) FROM sales",
    ),
    Twin(
        "caveat rows-dropped",
        "UNION drops 142 rows",
        "SELECT sum(v) FROM (SELECT total AS v FROM orders UNION SELECT amount FROM payments) u",
        "SELECT sum(v) FROM (SELECT total AS v FROM orders UNION ALL SELECT amount FROM payments) u",
    ),
    Twin(
        "error null-trap",
        "holds 3 nulls",
        "SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)",
        "SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders WHERE id < 20)",
        "sqlite duckdb postgres mariadb mssql trino",  # ClickHouse passes over the nulls
    ),
    Twin(
        "error null-trap",
        "1 customer has no matching order",
        f"SELECT c.id, count(*) FROM {KEPT} GROUP BY c.id",
        "SELECT o.status, count(*) FROM orders o LEFT JOIN customers c ON c.id = o.customer_id GROUP BY o.status",
    ),
    Twin("error null-trap", "Use IS NULL", f"{COUNT} freight = NULL", f"{COUNT} freight IS NULL"),
    Twin(
        "either join-off-key",
        "identifies products",
        "SELECT c.name, l.id FROM order_lines l JOIN customers c ON c.id = l.product_id",
        "SELECT c.name, r.name AS referrer FROM customers c LEFT JOIN customers r ON r.id = c.referrer_id",
    ),
    Twin(
        "caveat join-off-key",
        "hardly overlap",
        "SELECT id FROM customers WHERE name IN (SELECT name FROM products)",
        "SELECT id FROM products WHERE id IN (SELECT product_id FROM order_lines)",
    ),
    Twin(
        "caveat tie-cut",
        "Rows 1 and 2 tie on price",
        "SELECT name FROM products ORDER BY price DESC LIMIT 1",
        "SELECT name FROM products ORDER BY price DESC LIMIT 2",
    ),
    Twin(
        "caveat tie-cut",
        "Rows 2 and 3 tie",
        "SELECT name, credit FROM customers UNION ALL SELECT name, price * 1000 FROM products ORDER BY credit LIMIT 2",
        "SELECT credit FROM customers ORDER BY credit LIMIT 2",
        "sqlite duckdb postgres mariadb mssql trino",
    ),
    Twin(
        "caveat tie-cut",
        "row_number() keeps only one",
        "SELECT name FROM (SELECT name, row_number() OVER (ORDER BY price DESC) AS n FROM products) p WHERE n = 1",
        "SELECT name FROM (SELECT name, row_number() OVER (ORDER BY price DESC) AS n FROM products) p WHERE n <= 2",
    ),
    Twin(
        "caveat unordered-limit",
        "keeps 3 rows",
        "SELECT name FROM products LIMIT 3",
        "SELECT name FROM products LIMIT 4",
    ),
    Twin(
        "error compared-as-text",
        "misjudges 2 products",
        "SELECT name FROM products WHERE stock > '50'",
        "SELECT name FROM products WHERE CAST(stock AS decimal) > 50",
    ),
    Twin(
        "error compared-as-text",
        "misjudges 2 products",
        "SELECT name FROM products WHERE stock > 50",
        "SELECT name FROM products WHERE price > 5",
        "sqlite",
    ),
    Twin(
        "error compared-as-text", "numbers as text", "SELECT max(stock) FROM products", "SELECT max(name) FROM products"
    ),
    Twin(
        "error compared-as-text",
        "dates as text",
        "SELECT name FROM products ORDER BY launched DESC LIMIT 1",
        "SELECT id FROM products ORDER BY name DESC LIMIT 1",
    ),
    Twin(
        "error compared-as-text",
        "dates as text",
        "SELECT name FROM products WHERE launched >= '01/01/2025'",
        "SELECT id FROM products WHERE name >= 'Nib'",
    ),
    Twin(
        "error integer-division",
        "dropped from 1 value",
        "SELECT count(freight) / count(*) FROM orders",
        "SELECT count(freight) * 1.0 / count(*) FROM orders",
        WHOLE,
    ),
    Twin(
        "caveat integer-division",
        "dropped from 26 values",
        "SELECT sum(total / 10) FROM orders",
        "SELECT total / 10 AS band, sum(total / 5) FROM orders GROUP BY total / 10",
        WHOLE,
    ),
    Twin(
        "error range-edge",
        "1 order on 2025-01-03",
        f"{COUNT} placed_at BETWEEN '2025-01-01' AND '2025-01-03'",
        f"{COUNT} placed_at BETWEEN '2025-01-01' AND '2025-01-04'",
    ),
    Twin(
        "error arbitrary-value",
        "2 different values",
        "SELECT name, country, count(*) FROM customers GROUP BY name",
        "SELECT id, country, count(*) FROM customers GROUP BY id",
        "sqlite mariadb",
    ),
    Twin(
        "error arbitrary-value",
        "4 different values",
        "SELECT name, max(price), min(price) FROM products",
        "SELECT name, min(price) FROM products",
        "sqlite",
    ),
    Twin(
        "error arbitrary-value",
        "gives 2",
        f"{COUNT} customer_id = (SELECT id FROM customers WHERE name = 'Ana Ruiz')",
        f"{COUNT} customer_id = (SELECT id FROM customers WHERE name = 'Ben Ode')",
        "sqlite",
    ),
    Twin(
        "caveat merged-groups",
        "1 group merges different customers",
        f"SELECT c.name, sum(o.total) FROM {KEPT} GROUP BY c.name",
        f"SELECT c.country, sum(o.total) FROM {KEPT} GROUP BY c.country",
    ),
    Twin(
        "caveat mean-of-means",
        "a group of 2 rows weighs as much as one of 38",
        "SELECT avg(m) FROM (SELECT avg(total * 1.0) AS m FROM orders GROUP BY status) s",
        "SELECT avg(m) FROM (SELECT avg(quantity * 1.0) m FROM order_lines WHERE quantity = 1 GROUP BY product_id) s",
    ),
    Twin(
        "caveat mean-of-means",
        "Weighted by quantity",
        "SELECT avg(discount) FROM order_lines",
        "SELECT sum(discount * quantity) * 1.0 / sum(quantity) FROM order_lines",
    ),
    Twin(
        "caveat or-precedence",
        "1 customer that fails credit > 100",
        "SELECT id FROM customers WHERE country = 'Spain' OR country = 'France' AND credit > 100",
        "SELECT id FROM customers WHERE country = 'Spain' OR (country = 'France' AND credit > 100)",
    ),
    Twin(
        "caveat partial-period",
        "ends on 2025-05-05, so the last month has only 5 of its 31 days",
        "SELECT {month} AS m, sum(total) FROM orders GROUP BY {month}",
        "SELECT {month} AS m, sum(total) FROM orders WHERE placed_at < '2025-05-01' GROUP BY {month}",
    ),
    Twin(
        "caveat partial-period",
        "statement starts on 2025-01-20",
        "SELECT {month}, count(*) FROM orders WHERE placed_at >= '2025-01-20' GROUP BY {month}",
        "SELECT {month}, count(*) FROM orders WHERE placed_at >= '2025-02-01' AND placed_at < '2025-04-01' "
        "GROUP BY {month}",
    ),
    Twin(
        "caveat partial-period",
        "only 35 of its 91 days",
        "SELECT sum(CASE WHEN placed_at >= '2025-04-01' AND placed_at < '2025-07-01' THEN total END) FROM orders",
        "SELECT sum(CASE WHEN placed_at >= '2025-01-01' AND placed_at < '2025-04-01' THEN total END) FROM orders",
    ),
    Twin(
        "caveat partial-period",
        "ends on 2025-05-05, 119 days ago",
        f"{COUNT} placed_at >= {{lately}}",
        f"{COUNT} placed_at < {{lately}}",
    ),
    Twin(
        "caveat range-edge",
        "1 order on 2025-01-03 is let in",
        f"{COUNT} placed_at > '2025-01-03'",
        f"{COUNT} placed_at >= '2025-01-04'",
    ),
    Twin(
        "error fan-out",
        REPEATED,
        f"SELECT t FROM (SELECT sum(o.total) AS t, sum(l.quantity) AS q FROM {LINES}) s",
        f"SELECT q FROM (SELECT sum(o.total) AS t, sum(l.quantity) AS q FROM {LINES}) s",
    ),
    Twin(
        "caveat fan-out",
        "1 row of s as 60",
        "SELECT sum(total - m) FROM orders, (SELECT min(total) AS m FROM orders) s",
        "SELECT sum(total * m) FROM orders, (SELECT min(total) AS m FROM orders) s",
    ),
    Twin(
        "error null-trap",
        "1 customer has no matching order",
        f"SELECT c.country, count(*) AS orders FROM {KEPT} GROUP BY c.country",
        f"SELECT o.status, count(*) AS n_lines FROM {LINES} "
        "LEFT JOIN customers c ON c.id = o.customer_id GROUP BY o.status",
    ),
    Twin(
        "error value-not-found",
        "misses 60 orders",
        f"{COUNT} strftime('%Y', placed_at) = 2025",
        f"{COUNT} strftime('%m', placed_at) = '02'",
        "sqlite",
    ),
    Twin(
        "caveat tie-cut",
        "the limit keeps only one",
        "SELECT (SELECT amount + id FROM payments WHERE order_id = o.id ORDER BY amount LIMIT 1) FROM orders o",
        "SELECT (SELECT amount + id FROM payments WHERE order_id = o.id ORDER BY id LIMIT 1) FROM orders o",
        "sqlite duckdb postgres mariadb clickhouse trino",
    ),
    Twin(
        "caveat mean-of-means",
        "as much as one of 38",
        "SELECT avg(m) FROM (SELECT sum(total) * 1.0 / count(*) AS m FROM orders GROUP BY status) s",
        "SELECT avg(m) FROM (SELECT sum(total) * 1.0 AS m FROM orders GROUP BY status) s",
    ),
    Twin(
        "caveat fan-out",
        "the list has duplicates",
        f"SELECT o.status FROM {LINES} WHERE l.quantity < 3",
        f"SELECT o.status FROM {LINES} WHERE l.quantity = 2",
    ),
    Twin(
        "caveat null-trap",
        "keeps 2 rows with no freight",
        "SELECT id FROM orders ORDER BY freight DESC, id LIMIT 2",
        "SELECT id FROM orders ORDER BY freight, id LIMIT 2",
        "postgres",
    ),
    Twin(
        "caveat null-trap",
        "keeps 2 rows with no freight",
        "SELECT id FROM orders ORDER BY freight, id LIMIT 2",
        "SELECT id FROM orders ORDER BY freight DESC, id LIMIT 2",
        "sqlite mariadb mssql",
    ),
]

PHRASES = {
    "sqlite": {"month": "strftime('%Y-%m', placed_at)", "lately": "date('now', '-30 days')"},
    "duckdb": {"month": "date_trunc('month', placed_at)", "lately": "today() - INTERVAL 30 DAY"},
    "postgres": {"month": "to_char(placed_at, 'YYYY-MM')", "lately": "now() - interval '30 days'"},
    "mariadb": {"month": "date_format(placed_at, '%Y-%m')", "lately": "date_sub(now(), INTERVAL 30 DAY)"},
    "clickhouse": {"month": "toStartOfMonth(placed_at)", "lately": "now() - INTERVAL 30 DAY"},
    "trino": {"month": "date_trunc('month', placed_at)", "lately": "now() - INTERVAL '30' DAY"},
    "mssql": {"month": "format(placed_at, 'yyyy-MM')", "lately": "dateadd(day, -30, getdate())"},
}
