-- A TIME that is taken as a date counts from the start of today, which the tests fix.
CREATE TABLE t (tm TIME);
INSERT INTO t VALUES ('25:30:00');
SELECT NOW(), CAST(tm AS DATETIME), UNIX_TIMESTAMP(tm), DAYNAME(tm) FROM t;
