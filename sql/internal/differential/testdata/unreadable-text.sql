CREATE TABLE t (f FLOAT, g DOUBLE);
INSERT INTO t (f) VALUES (' ');
INSERT INTO t (g) VALUES (' ');
CREATE TABLE m (e ENUM('a'), s SET('a'));
INSERT INTO m (s) VALUES (x'ff');
INSERT INTO m (e) VALUES (x'ff');
