CREATE TABLE t (n INT, removed DATETIME, live BOOL GENERATED ALWAYS AS (removed IS NULL) VIRTUAL, few BOOL AS (n > 1 AND n < 3) STORED);
INSERT INTO t (n, removed) VALUES (2, NULL), (5, '2024-01-01');
ALTER TABLE t ADD (five BOOL AS (n = 5), other BOOL AS (NOT n IN (2))), MODIFY few BOOL AS ((n < 3) OR (n > 9)) STORED;
SELECT * FROM t ORDER BY n;
