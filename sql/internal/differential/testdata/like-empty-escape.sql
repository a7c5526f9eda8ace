CREATE TABLE t (bits BIT(10), name VARCHAR(9), KEY (name));
INSERT INTO t VALUES (65, 'a%'), (66, 'ab'), (67, 'a\\b');
SELECT name, 'A' LIKE bits ESCAPE '', 'A' LIKE bits, name LIKE 'a\0%' ESCAPE '', name LIKE 'a\\b' ESCAPE '' FROM t ORDER BY bits;
SELECT name FROM t WHERE name LIKE 'a\0%' ESCAPE '';
