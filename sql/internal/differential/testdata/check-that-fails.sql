-- A row on which the expression of a check fails breaks that check.
CREATE TABLE t (a INT, b INT, s VARCHAR(9), doc TEXT, CHECK (a / b > 0), CHECK (s < 10), CHECK (JSON_LENGTH(doc) > 0));
INSERT INTO t (a, b) VALUES (1, 0);
INSERT INTO t (s) VALUES ('7x');
INSERT INTO t (doc) VALUES ('{');
INSERT IGNORE INTO t (s, doc) VALUES ('1', '{'), ('7x', '[1]');
UPDATE t SET s = '8x';
SELECT * FROM t;
