CREATE TABLE t (i INT, su SMALLINT UNSIGNED, n DECIMAL(10,2), f FLOAT, g DOUBLE, gs DOUBLE(12,3), s VARCHAR(9), dt DATETIME, d DATE);
INSERT INTO t VALUES (1, 3, -2.5, 0.1, 2, 1.5, 'x', '2024-02-29 10:00:00', '2024-02-29');
SELECT IF(i, n, g), CONCAT(IF(i, n, g)), CAST(CASE WHEN i THEN 1.0 ELSE gs END AS CHAR), 255 ^ IF(i, n, g) FROM t;
SELECT IF(i, f, g), CONCAT(IF(i, f, g)), IF(i, gs, g), CONCAT(IF(i, gs, g)) FROM t;
SELECT IFNULL(f, IF(i, i, su)), IFNULL(f, IF(i, su, su)), IFNULL(f, IF(i, i, 1)) FROM t;
SELECT s < dt, IF(i, '2024-02-29 09:00', s) < dt, COALESCE(s) < d FROM t;
SELECT CAST(IF(i, n, gs) AS JSON), IF(i, d, '2024-01-31') > CAST('"2024-03-29"' AS JSON) FROM t;
