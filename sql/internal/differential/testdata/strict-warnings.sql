-- In a strict write a warning is an error, so which conversions warn decides what is stored.
CREATE TABLE t (id INT PRIMARY KEY, tx TEXT, s VARCHAR(9), j JSON, d DATE, n DOUBLE);
INSERT INTO t VALUES (1, '12abc', '12abc', '"2"', '2024-02-29', NULL);
UPDATE t SET n = tx + 1;
UPDATE t SET n = n + 1 WHERE tx > 5;
UPDATE t SET n = IF(id, tx, s) + 2;
UPDATE t SET n = s + 1;
UPDATE t SET n = CONCAT(tx) + 1;
UPDATE t SET n = n + COALESCE(s, '') + COALESCE(j, 0);
UPDATE t SET n = CAST('abc' AS DECIMAL);
UPDATE t SET n = CAST(CONCAT('x', s) AS DECIMAL);
UPDATE t SET n = LOG(0, NULL);
UPDATE t SET d = FROM_UNIXTIME(18446744073709551616);
UPDATE t SET n = 0 WHERE d > 'soon';
SELECT * FROM t;
UPDATE t SET s = SHA2('a', 1);
SELECT * FROM t;
CREATE TABLE none (id INT PRIMARY KEY, n INT);
UPDATE none SET n = 1 WHERE n <= '2024-01-02';
