-- A unique key on an expression that cannot be NULL is tested before the keys that can hold NULL.
CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, s VARCHAR(4), UNIQUE KEY plain (s), UNIQUE KEY next ((n + 1)));
INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b');
INSERT INTO t VALUES (3, 1, 'b') ON DUPLICATE KEY UPDATE id = id + 10;
SELECT * FROM t ORDER BY id;
-- The expression stays so when its column no longer is.
ALTER TABLE t MODIFY n INT;
INSERT INTO t VALUES (4, NULL, 'c');
INSERT INTO t VALUES (3, 1, 'b') ON DUPLICATE KEY UPDATE id = id + 10;
SELECT * FROM t ORDER BY id;
CREATE TABLE kinds (id INT PRIMARY KEY, a INT NOT NULL, b INT, s VARCHAR(9) NOT NULL,
  UNIQUE KEY k1 ((a / 2)), UNIQUE KEY k2 ((FLOOR(a))), UNIQUE KEY k3 ((b + 1)), UNIQUE KEY k4 ((COALESCE(b, 0))),
  UNIQUE KEY k5 ((LOWER(s))), UNIQUE KEY k6 ((IF(b, a, 0))), UNIQUE KEY k7 ((CAST(s AS DATE))), UNIQUE KEY k8 ((id * 2)));
SET sql_mode = '';
ALTER TABLE kinds ADD UNIQUE KEY k9 ((UPPER(s)));
SELECT index_name AS name, nullable AS holds_null FROM information_schema.statistics
  WHERE table_schema = DATABASE() AND table_name = 'kinds' AND non_unique = 0 AND index_name <> 'PRIMARY' ORDER BY 1;
