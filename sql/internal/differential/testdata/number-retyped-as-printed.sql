-- ALTER TABLE converts a number to a type that is not numeric by way of its text.
CREATE TABLE t (id INT PRIMARY KEY, doc DECIMAL(5,2), kind INT, flags INT, day TINYINT, clock BIGINT);
INSERT INTO t VALUES (1, 1.5, 0, 3, 127, 103000), (2, -2, 2, 127, 0, 9223372036854775807);
ALTER TABLE t MODIFY doc JSON, MODIFY kind ENUM('a', 'b');
ALTER TABLE t MODIFY day DATE;
SET sql_mode = '';
ALTER TABLE t MODIFY flags SET('a', 'b', 'c'), MODIFY day DATE, MODIFY clock TIME;
SELECT * FROM t ORDER BY id;
