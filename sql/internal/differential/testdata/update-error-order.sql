CREATE TABLE t (id INT);
UPDATE t SET nothing = 1 WHERE EXISTS (SELECT 1 FROM t o);
UPDATE t SET id = 1 WHERE EXISTS (SELECT 1 FROM t o);
CREATE TABLE u (id INT PRIMARY KEY, required INT NOT NULL, n INT);
INSERT INTO u VALUES (1, 1, 1);
UPDATE u a LEFT JOIN u b ON b.id = a.id + 1 SET a.required = NULL, a.n = 1/0;
UPDATE u a LEFT JOIN u b ON b.id = a.id + 1 SET a.n = 1/0, a.required = NULL;
UPDATE u a LEFT JOIN u b ON b.id = a.id + 1 SET b.n = 1/0;
-- An unknown column in a value comes before a subquery that reads the target.
CREATE TABLE reread (id INT);
UPDATE reread SET id = missing WHERE id IN (SELECT id FROM reread);
UPDATE reread SET id = 1 WHERE id IN (SELECT id FROM reread) ORDER BY missing;
