-- SQLite's training input: a shop's tables are loaded, indexed, queried and changed.
CREATE TABLE numbers(n INTEGER PRIMARY KEY, noise INTEGER);
WITH RECURSIVE series(n, noise) AS (
  SELECT 1, 42 UNION ALL SELECT n + 1, noise * 48271 % 2147483647 FROM series WHERE n < 50000)
INSERT INTO numbers SELECT * FROM series;

CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT UNIQUE, city TEXT, spent INTEGER);
CREATE TABLE products(code TEXT PRIMARY KEY, kind INTEGER, cents INTEGER) WITHOUT ROWID;
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, product TEXT, amount INTEGER,
                    day INTEGER, note TEXT);
CREATE INDEX orders_by_customer ON orders(customer, day);
CREATE TRIGGER charge AFTER INSERT ON orders WHEN new.amount > 5 BEGIN
  UPDATE customers SET spent = spent + new.amount WHERE id = new.customer;
END;

BEGIN;
INSERT INTO customers
  SELECT n, printf('customer %x-%d', noise, n), 'city ' || noise % 60, 0 FROM numbers LIMIT 5000;
INSERT INTO products SELECT printf('P%04d', n), noise % 12, noise % 9000 FROM numbers LIMIT 1000;
INSERT INTO orders
  SELECT n, 1 + noise % 5000, printf('P%04d', 1 + noise / 7 % 1000), 1 + noise / 11 % 9, n / 140,
         CASE WHEN noise % 4 THEN 'deliver to door ' || hex(noise % 1000) END
  FROM numbers;
COMMIT;
CREATE INDEX orders_by_product ON orders(product);

SELECT city, count(*), sum(amount * cents)
  FROM orders JOIN customers ON customers.id = customer JOIN products ON code = product
  GROUP BY city ORDER BY 3 DESC LIMIT 5;
SELECT count(*), avg(amount) FROM orders WHERE note LIKE '%door 33%' OR day BETWEEN 20 AND 40;
SELECT count(DISTINCT product), max(length(note)), min(upper(substr(note, 9))) FROM orders;
SELECT name FROM customers AS c
  WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer = c.id AND amount > 4) ORDER BY 1 LIMIT 5;
SELECT sum(running) FROM (
  SELECT sum(amount) OVER (PARTITION BY customer ORDER BY day, id) AS running
  FROM orders WHERE day < 150);
SELECT kind, count(*) FROM products LEFT JOIN orders ON product = code AND amount = 9 GROUP BY 1;
SELECT count(*) FROM (
  SELECT customer FROM orders WHERE amount < 3 UNION SELECT id FROM customers WHERE spent > 40);

UPDATE orders SET note = replace(note, 'door', 'the side entrance'), day = day + 1 WHERE id % 3 = 0;
DELETE FROM orders WHERE product IN (SELECT code FROM products WHERE kind < 3);
INSERT INTO products SELECT product, 0, amount FROM orders WHERE day < 200
  ON CONFLICT(code) DO UPDATE SET cents = cents + excluded.cents;
SELECT id, note FROM orders ORDER BY note DESC, amount, id LIMIT 3 OFFSET 20000;
SELECT count(*), sum(cents) FROM products;
