-- Whether a strict write fails on text that is more than a number depends on where the text comes from.
CREATE TABLE t (id INT PRIMARY KEY, n DECIMAL(10,2), short VARCHAR(30), wide VARCHAR(100), padded CHAR(9), body TEXT);
INSERT INTO t VALUES (1, 0, '1ab', '2ab', '3ab', '4ab'), (2, 0, '1abcd', '2abcd', '3abcd', '4abcd');
SET @v = '5ab';
UPDATE t SET n = short + 0 WHERE id = 1;
UPDATE t SET n = short + 0 WHERE id = 2;
UPDATE t SET n = wide + 0 WHERE id = 1;
UPDATE t SET n = wide & 7 WHERE id = 2;
UPDATE t SET n = padded + 0 WHERE id = 1;
SELECT id, n FROM t ORDER BY id;
UPDATE t SET n = CAST(short AS DECIMAL) WHERE id = 1;
UPDATE t SET n = CAST(body AS DECIMAL) + CAST(CONCAT(short) AS DECIMAL) WHERE id = 1;
UPDATE t SET n = @v + 0 WHERE id = 2;
UPDATE t SET n = (@v & 7) + GREATEST(short, padded) WHERE id = 2;
SELECT id, n FROM t ORDER BY id;
