CREATE TABLE t (id INT PRIMARY KEY, j JSON);
INSERT INTO t VALUES (1, '{"a": null}'), (2, '{"a": "null"}'), (3, '{"a": true}'), (4, '{"a": 7}'), (5, '{}'), (6, '{"a": [1,2]}'), (7, '{"a": 1.50}');
SELECT id, CASE JSON_EXTRACT(j, '$.a') WHEN 'null' THEN NULL ELSE JSON_UNQUOTE(JSON_EXTRACT(j, '$.a')) END FROM t ORDER BY id;
SELECT id, CASE j->'$.a' WHEN 'TRUE' THEN 0 WHEN 'true ' THEN 1 WHEN '"null"' THEN 2 WHEN '7.0' THEN 3 WHEN '7' THEN 4 WHEN '[1, 2]' THEN 5 WHEN '1.5' THEN 6 END FROM t ORDER BY id;
SELECT id FROM t WHERE id < 5 AND id <> 2 AND CASE j->'$.a' WHEN 'null' THEN NULL ELSE CAST(j->'$.a' AS SIGNED INTEGER) END > 0 ORDER BY id;
