-- Outer joins keep their rows, wherever a condition stands.
CREATE TABLE t (id INT PRIMARY KEY, g INT, n INT, s VARCHAR(9), KEY (g), KEY (s));
INSERT INTO t VALUES (1,1,5,'a'),(2,1,NULL,'B'),(3,2,7,'c'),(4,NULL,7,NULL);
CREATE TABLE u (id INT PRIMARY KEY, g INT, m INT);
INSERT INTO u VALUES (1,2,10),(2,2,20),(5,3,30);
SELECT t.id, u.id FROM t LEFT JOIN u ON u.g = t.g AND t.id > 9 ORDER BY 1, 2;
SELECT t.id FROM t LEFT JOIN u ON u.g = t.g WHERE u.id IS NULL ORDER BY 1;
SELECT t.id, u.id FROM t LEFT JOIN u ON u.g = t.g WHERE u.m > 10 OR t.id = 1 ORDER BY 1, 2;
SELECT t.id, a.id, b.id FROM t LEFT JOIN (u a JOIN u b ON b.m > a.m) ON a.id = t.id ORDER BY 1, 2, 3;
SELECT t.id, a.id, b.id FROM t RIGHT JOIN u a ON a.id = t.id LEFT JOIN u b ON b.id <=> t.g ORDER BY 2, 1, 3;
SELECT t.id, x.one FROM t LEFT JOIN (SELECT id, 1 AS one FROM u) x ON x.id = t.id ORDER BY 1;
SELECT a.id, b.id, c.id FROM t a, u b, t c WHERE a.g = b.id AND b.g = c.id AND c.s = 'b' ORDER BY 1, 2, 3;
