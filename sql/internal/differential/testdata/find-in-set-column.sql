-- In a SET column, FIND_IN_SET gives a member's place in the definition.
CREATE TABLE t (id INT PRIMARY KEY, sought VARCHAR(9), members SET('a', 'b', 'c', 'é'));
INSERT INTO t VALUES (1, 'c', 'a,c'), (2, 'B', 'b'), (3, 'é', 'é'), (4, 'a', 'b'), (5, 'c ', 'c');
SELECT FIND_IN_SET(sought, members), FIND_IN_SET(sought, CONCAT(members)), FIND_IN_SET('c', members) FROM t ORDER BY id;
