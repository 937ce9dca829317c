# Questions on the sample shop database (evals/shop.py). The labels are model-labelled.

# Investigation
- id: customers
  db: shop
  question: How many customers are there?
  sql: SELECT count(*) FROM customer
- id: dearest-product
  db: shop
  question: What is the highest price of any product?
  sql: SELECT max(price) FROM product
- id: categories
  db: shop
  question: Which product categories are there? List only their names.
  sql: SELECT DISTINCT category FROM product
- id: first-order
  db: shop
  question: On which date was the first order placed?
  sql: SELECT min(placed_on) FROM orders
- id: orders-2025
  db: shop
  question: How many orders were placed in 2025?
  sql: SELECT count(*) FROM orders WHERE placed_on >= '2025-01-01' AND placed_on < '2026-01-01'
- id: never-ordered
  db: shop
  question: How many customers have never placed an order?
  sql: SELECT count(*) FROM customer WHERE id NOT IN (SELECT customer_id FROM orders)
- id: never-sold
  db: shop
  question: Which products have never been ordered?
  sql: SELECT name FROM product WHERE id NOT IN (SELECT product_id FROM order_item)
  alt_sql:
    - SELECT id, name FROM product WHERE id NOT IN (SELECT product_id FROM order_item)
    - SELECT * FROM product WHERE id NOT IN (SELECT product_id FROM order_item)
- id: split-payments
  db: shop
  question: How many orders were paid in more than one payment?
  sql: SELECT count(*) FROM (SELECT order_id FROM payment GROUP BY order_id HAVING count(*) > 1)
- id: oslo-customers
  db: shop
  category: casing
  question: How many customers live in Oslo?
  sql: SELECT count(*) FROM customer WHERE lower(city) = 'oslo'
- id: shipped-orders
  db: shop
  category: casing
  question: How many orders have the status shipped?
  sql: SELECT count(*) FROM orders WHERE lower(status) = 'shipped'
- id: cities
  db: shop
  category: casing
  question: In how many different cities do customers live?
  sql: SELECT count(DISTINCT lower(city)) FROM customer
- id: no-phone
  db: shop
  category: nulls
  question: How many customers have no phone number?
  sql: SELECT count(*) FROM customer WHERE phone IS NULL
- id: without-welcome
  db: shop
  category: nulls
  question: How many orders did not use the WELCOME coupon?
  sql: SELECT count(*) FROM orders WHERE coupon IS NULL OR coupon <> 'WELCOME'
- id: average-stars
  db: shop
  category: nulls
  question: What is the average number of stars, over the reviews that give any?
  sql: SELECT avg(stars) FROM review
- id: kitchen-orders
  db: shop
  category: double-count
  question: How many orders contain a Kitchen product?
  sql: >
    SELECT count(DISTINCT i.order_id) FROM order_item i JOIN product p ON p.id = i.product_id
    WHERE p.category = 'Kitchen'
- id: garden-fees
  db: shop
  category: double-count
  question: What do the shipping fees of the orders that contain a Garden product add up to?
  sql: >
    SELECT sum(shipping_fee) FROM orders WHERE id IN
    (SELECT i.order_id FROM order_item i JOIN product p ON p.id = i.product_id WHERE p.category = 'Garden')

# Data analysis
- id: customers-by-country
  db: shop
  workflow: data-analysis
  question: Show the number of customers in each country.
  sql: SELECT country, count(*) FROM customer GROUP BY country
- id: sales-by-category
  db: shop
  workflow: data-analysis
  question: Rank the product categories by sales, highest first, and show each one's sales.
  hint: Sales are quantity times unit price, over all orders.
  sql: >
    SELECT p.category, sum(i.quantity * i.unit_price) AS sales
    FROM order_item i JOIN product p ON p.id = i.product_id GROUP BY p.category ORDER BY sales DESC
- id: monthly-orders
  db: shop
  workflow: data-analysis
  question: Show the number of orders in each month of 2024, in order, with months written as 2024-01.
  sql: >
    SELECT substr(placed_on, 1, 7) AS month, count(*) FROM orders WHERE placed_on LIKE '2024-%'
    GROUP BY month ORDER BY month
- id: paid-by-method
  db: shop
  workflow: data-analysis
  question: Show the total amount paid with each payment method.
  sql: SELECT method, sum(amount) FROM payment GROUP BY method
- id: top-customers
  db: shop
  workflow: data-analysis
  question: Show the names of the five customers who have paid the most, with what each has paid, highest first.
  sql: >
    SELECT c.name, sum(p.amount) AS paid FROM customer c JOIN orders o ON o.customer_id = c.id
    JOIN payment p ON p.order_id = o.id GROUP BY c.id ORDER BY paid DESC LIMIT 5
- id: price-by-category
  db: shop
  workflow: data-analysis
  question: Show the average product price in each category.
  sql: SELECT category, avg(price) FROM product GROUP BY category
- id: paid-and-units
  db: shop
  workflow: data-analysis
  category: double-count
  question: For each country, show the total amount paid and the total quantity of items ordered.
  sql: >
    SELECT c.country, sum((SELECT sum(amount) FROM payment WHERE order_id = o.id)),
    sum((SELECT sum(quantity) FROM order_item WHERE order_id = o.id))
    FROM orders o JOIN customer c ON c.id = o.customer_id GROUP BY c.country
- id: orders-by-status
  db: shop
  workflow: data-analysis
  category: casing
  question: Show how many orders there are of each status.
  sql: SELECT lower(status), count(*) FROM orders GROUP BY lower(status)
  alt_sql:
    - SELECT upper(status), count(*) FROM orders GROUP BY upper(status)
- id: comments-by-category
  db: shop
  workflow: data-analysis
  category: nulls
  question: For each product category, show how many of its reviews have a comment.
  sql: SELECT p.category, count(r.comment) FROM review r JOIN product p ON p.id = r.product_id GROUP BY p.category
- id: margin
  db: shop
  category: unanswerable
  question: What is our profit margin in each product category?
  unanswerable: true
- id: visits
  db: shop
  category: unanswerable
  question: How many people visited the web shop each month without buying?
  unanswerable: true
- id: ages
  db: shop
  category: unanswerable
  question: Show the average age of the customers in each country.
  unanswerable: true

# Query optimization
- id: index-customer
  db: shop
  question: "Which index would speed this up? SELECT * FROM orders WHERE customer_id = 17"
  index: {table: orders, columns: [customer_id]}
- id: index-email
  db: shop
  question: "Signing in is slow: SELECT id FROM customer WHERE email = 'customer9@example.org'"
  index: {table: customer, columns: [email]}
- id: index-placed
  db: shop
  question: "Make this faster with an index: SELECT count(*) FROM orders WHERE placed_on >= '2025-12-01'"
  index: {table: orders, columns: [placed_on]}
- id: rewrite-expression
  db: shop
  workflow: query-optimization
  question: "Rewrite this to use an index that already exists: SELECT amount FROM payment WHERE order_id + 0 = 42"
  sql: SELECT amount FROM payment WHERE order_id + 0 = 42
- id: rewrite-subquery
  db: shop
  workflow: query-optimization
  category: double-count
  question: >
    Rewrite this without counting for every row, and without a new index:
    SELECT name FROM product p WHERE (SELECT count(*) FROM review r WHERE r.product_id = p.id AND r.stars = 1) > 0
  sql: SELECT name FROM product p WHERE (SELECT count(*) FROM review r WHERE r.product_id = p.id AND r.stars = 1) > 0

# Database assessment
- id: customer-gaps
  db: shop
  category: nulls
  question: Which columns of the customer table are mostly empty?
  findings: [{table: customer, column: phone, code: high_null}]
- id: personal-data
  db: shop
  question: Which columns of the customer table look like personal data?
  findings:
    - {table: customer, column: email, code: suspected_pii}
    - {table: customer, column: phone, code: suspected_pii}
- id: constant-column
  db: shop
  question: Does any column of the orders table always hold the same value?
  findings: [{table: orders, column: currency, code: constant}]
- id: unindexed-key
  db: shop
  question: Does the orders table have a foreign key with no index?
  findings: [{table: orders, column: customer_id, code: fk_unindexed}]

# Operations
- id: largest-table
  db: shop
  question: Which table has the most rows, by the database's own statistics?
  reading: table-stats
  mentions: [order_item]
- id: payment-indexes
  db: shop
  question: Which indexes does the payment table have, and how large are they?
  reading: index-stats
  mentions: [payment_order, payment_order_again]
- id: disk
  db: shop
  question: How much free space is there inside the database file?
  reading: storage
- id: version
  db: shop
  question: Which version of the engine is this database running on?
  reading: health

# Plan mode
- id: plan-pending
  db: shop
  mode: planning
  question: Write the query that counts the orders with no shipping date.
  category: nulls
  sql: SELECT count(*) FROM orders WHERE shipped_on IS NULL
- id: plan-units
  db: shop
  mode: planning
  workflow: data-analysis
  question: Write the query for the total quantity ordered in each product category.
  sql: SELECT p.category, sum(i.quantity) FROM order_item i JOIN product p ON p.id = i.product_id GROUP BY p.category
- id: plan-buyers
  db: shop
  mode: planning
  category: double-count
  question: Write the query that counts the customers in Germany who have placed an order.
  sql: SELECT count(*) FROM customer WHERE country = 'Germany' AND id IN (SELECT customer_id FROM orders)
- id: plan-index
  db: shop
  mode: planning
  question: "Write the index that this needs: SELECT * FROM payment WHERE amount = 120"
  index: {table: payment, columns: [amount]}
- id: plan-suppliers
  db: shop
  mode: planning
  category: unanswerable
  question: Write the query that lists each supplier's delivery time.
  unanswerable: true
