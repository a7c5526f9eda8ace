-- In a temporary table, a choice among integers is an INT or a BIGINT by its width.
CREATE TABLE t (wide INT UNSIGNED, narrow TINYINT UNSIGNED);
INSERT INTO t VALUES (7, 7);
SELECT COALESCE(w, 0) / 2, -COALESCE(w, 0), COALESCE(w, 0) - 8 FROM (SELECT COALESCE(wide, wide) AS w FROM t LIMIT 9) d;
SELECT COALESCE(n, 0) - 8 FROM (SELECT COALESCE(narrow, narrow) AS n FROM t LIMIT 9) d;
SELECT JSON_TYPE(CAST(COALESCE(w, 0) AS JSON)), JSON_TYPE(CAST(COALESCE(n, 0) AS JSON))
  FROM (SELECT COALESCE(wide, wide) AS w, COALESCE(narrow, narrow) AS n FROM t LIMIT 9) d;
SET @price = 2.25;
SELECT x FROM (SELECT @price AS x) d;
