CREATE TABLE t (id INT PRIMARY KEY, c INT UNSIGNED NOT NULL, g TINYINT AS (c - 1) STORED, other INT);
UPDATE t SET missing = 1 WHERE id IN (SELECT id FROM nowhere);
INSERT INTO t (id) VALUES (1);
INSERT IGNORE INTO t (id, c) VALUES (1, 1000);
UPDATE t SET other = 1;
INSERT INTO t (id, c) VALUES (1, 1) ON DUPLICATE KEY UPDATE other = 2;
SELECT * FROM t;
-- A key with an expression is tested after the others.
CREATE TABLE keyed (id INT PRIMARY KEY, a INT, b INT, hit INT, UNIQUE ((a + 1)), UNIQUE (b));
INSERT INTO keyed VALUES (1, 1, 1, 0), (2, 2, 2, 0);
INSERT INTO keyed VALUES (3, 1, 2, 0) ON DUPLICATE KEY UPDATE hit = 1;
SELECT * FROM keyed ORDER BY id;
-- A row is still a child while its own cascade runs.
CREATE TABLE tree (id INT PRIMARY KEY, keeps INT, follows INT, FOREIGN KEY (keeps) REFERENCES tree (id), FOREIGN KEY (follows) REFERENCES tree (id) ON DELETE CASCADE);
INSERT INTO tree VALUES (1, NULL, NULL), (2, NULL, 1);
UPDATE tree SET keeps = 2 WHERE id = 1;
DELETE FROM tree WHERE id = 1;
-- A unique key that stands for the primary one is in every index, so changing it tests each foreign key.
CREATE TABLE orphan (id INT NOT NULL UNIQUE, parent INT, FOREIGN KEY (parent) REFERENCES orphan (id));
SET foreign_key_checks = 0;
INSERT INTO orphan VALUES (7, 0);
SET foreign_key_checks = 1;
UPDATE orphan SET id = 8;
CREATE TABLE documents (id INT PRIMARY KEY, j JSON NOT NULL);
INSERT INTO documents VALUES (1, '1');
UPDATE documents SET j = JSON_EXTRACT(j, '$.absent');
UPDATE documents SET j = NULL;
CREATE TABLE derived (id INT, needed INT NOT NULL, s CHAR(8) DEFAULT 'abcdefg', short VARCHAR(4) AS (s) STORED);
INSERT INTO derived (id) SELECT 1;
