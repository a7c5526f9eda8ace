-- A text that is too long gives one error if it is computed, and another if it is copied from a temporary table.
CREATE TABLE source (v VARCHAR(30));
CREATE TABLE t (w VARCHAR(4));
INSERT INTO source VALUES ('abcdefg');
INSERT INTO t SELECT x FROM (SELECT COALESCE(v) x FROM source) q;
INSERT INTO t SELECT x FROM (SELECT COALESCE(v) x FROM source LIMIT 9) q;
INSERT INTO t SELECT v FROM source UNION ALL SELECT v FROM source;
