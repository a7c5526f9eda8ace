-- A quotient of zero has no digits after its point, and one of integers cannot be the least BIGINT.
SELECT JSON_ARRAY(-1 / 2147483647, 1 / 2147483647, 1 / 4);
CREATE TABLE t (id INT PRIMARY KEY, big BIGINT, huge DOUBLE, nothing INT, tm TIME);
INSERT INTO t VALUES (1, -9223372036854775808, -1e300, NULL, NULL);
SELECT big DIV 1 FROM t;
SELECT big DIV 1.0, big DIV 2 FROM t;
-- The first operand is converted, even if the second is NULL.
UPDATE t SET big = huge DIV nothing;
UPDATE t SET tm = TIMEDIFF('2023-02-28', tm);
