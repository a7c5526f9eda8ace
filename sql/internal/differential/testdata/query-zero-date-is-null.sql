-- As a conjunct of WHERE, IS NULL matches the zero date of a column that is NOT NULL.
SET sql_mode = '';
CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, m DATETIME NOT NULL, s TIMESTAMP NOT NULL, n DATE, KEY (d));
INSERT INTO t VALUES (1, 0, 0, 0, 0), (2, '2020-01-01', '2020-01-01', '2020-01-01', NULL);
SELECT 'd', id FROM t WHERE d IS NULL;
SELECT 'm', id FROM t WHERE m IS NULL OR id < 0;
SELECT 's', id FROM t WHERE s IS NULL;
SELECT 'n', id FROM t WHERE n IS NULL;
SELECT 'is not', id FROM t WHERE d IS NOT NULL ORDER BY id;
SELECT 'not', id FROM t WHERE NOT (d IS NULL) ORDER BY id;
SELECT 'item', d IS NULL FROM t ORDER BY id;
SELECT 'on', a.id, b.id FROM t a LEFT JOIN t b ON b.id = a.id AND b.d IS NULL ORDER BY 2;
SELECT 'outer', a.id FROM t a LEFT JOIN t b ON b.id = a.id - 1 WHERE b.d IS NULL ORDER BY 2;
