-- An UPDATE tests only the checks of the columns that it writes. An upsert tests them all.
CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP, n INT, twice INT AS (n * 2), CHECK (at >= '2000-01-01'), CHECK (twice < 10));
SET time_zone = '+02:00';
INSERT INTO t (id, at, n) VALUES (1, '2000-01-01 01:00:00', 0);
SET time_zone = '+00:00';
UPDATE t SET n = 1;
UPDATE t a JOIN t b USING (id) SET a.n = 2;
UPDATE t SET n = 5;
UPDATE t SET n = 3, at = at;
INSERT INTO t (id, at) VALUES (1, '2020-01-01') ON DUPLICATE KEY UPDATE n = 4;
SELECT * FROM t;
