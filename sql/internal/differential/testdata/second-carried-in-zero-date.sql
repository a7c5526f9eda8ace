-- A date with no month or no day cannot be rounded up to the next second.
CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME);
CREATE TABLE fractions (f DECIMAL(5,2));
INSERT INTO fractions VALUES (0.75);
SET sql_mode = 'STRICT_ALL_TABLES';
INSERT INTO t (id, day) SELECT 1, f FROM fractions;
INSERT INTO t (id, at) VALUES (2, '2020-01-00 00:00:00.75');
INSERT INTO t VALUES (3, 0.25, '0000-00-00 00:00:00.25');
SET sql_mode = '';
INSERT INTO t VALUES (4, 0.75, '2020-01-00 00:00:00.75');
SELECT * FROM t ORDER BY id;
