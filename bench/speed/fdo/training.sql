-- What the profile is recorded on: a shop. See run_sql.c for the counts.
1 CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT NOT NULL, city TEXT, credit REAL)
1 CREATE TABLE product(code TEXT PRIMARY KEY, title TEXT, price INTEGER, stock INTEGER) WITHOUT ROWID
1 CREATE TABLE purchase(id INTEGER PRIMARY KEY, customer INTEGER, code TEXT, amount INTEGER, day INTEGER)
1 CREATE INDEX purchase_customer ON purchase(customer, day)
1 BEGIN
20000 INSERT INTO customer VALUES(?1, 'customer ' || hex(?2), 'city' || (?3 % 300), (?2 % 100000) / 7.0)
8000 INSERT INTO product VALUES('P' || ?1, printf('item %d of kind %d', ?2, ?3 % 40), ?2 % 5000, ?3 % 200)
120000 INSERT INTO purchase VALUES(?1, ?2 % 20000, 'P' || (?3 % 8000), 1 + ?2 % 9, ?3 % 365)
1 COMMIT
1 CREATE INDEX purchase_code ON purchase(code)
1 CREATE INDEX customer_city ON customer(city, name)
60000 SELECT name, credit FROM customer WHERE id = ?2 % 20000
20000 SELECT p.day, r.title, p.amount * r.price FROM purchase p JOIN product r USING(code) WHERE p.customer = ?2 % 20000
-8000 SELECT count(*), max(day) FROM purchase WHERE customer = ?2 % 20000 AND amount > 2
3 SELECT c.city, sum(p.amount), avg(c.credit) FROM purchase p JOIN customer c ON c.id = p.customer GROUP BY 1 ORDER BY 2 DESC LIMIT 20
25 SELECT count(*) FROM product WHERE title LIKE '%' || (?2 % 1000) || '%'
12 SELECT sum(amount), count(DISTINCT customer) FROM purchase WHERE day BETWEEN ?2 % 300 AND ?2 % 300 + 30
4 SELECT name FROM customer ORDER BY upper(substr(name, 12)), credit LIMIT 5000
30000 UPDATE product SET stock = stock + 1, price = ?3 % 5000 WHERE code = 'P' || (?2 % 8000)
15000 UPDATE purchase SET day = ?3 % 365 WHERE id = ?2 % 120000
4000 DELETE FROM purchase WHERE customer = ?2 % 20000
-3000 SELECT name FROM customer WHERE city = 'city' || (?2 % 300) AND id IN (SELECT customer FROM purchase WHERE code = 'P' || ?1)
