-- A DOUBLE below zero is out of the range of a YEAR, however near to zero it is.
CREATE TABLE t (id INT PRIMARY KEY, y YEAR);
INSERT INTO t VALUES (1, -0.25e0);
INSERT INTO t VALUES (2, 0.75e0), (3, 2024.75e0);
SELECT * FROM t ORDER BY id;
