-- A change that converts no row keeps the value that another time zone gave a stored column.
CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, made INT AS (YEAR(at)) STORED);
INSERT INTO t (id, at) VALUES (1, '1999-12-31 23:59:59');
SET time_zone = '+02:00';
ALTER TABLE t ADD n INT NOT NULL;
SELECT * FROM t;
