-- ALTER TABLE has another error than a write for a text that only starts with a number.
CREATE TABLE t (partly VARCHAR(9), word VARCHAR(9), whole VARCHAR(9));
INSERT INTO t VALUES ('12:30', 'a', ' 1.505 ');
ALTER TABLE t MODIFY partly DECIMAL(5,2);
ALTER TABLE t MODIFY word DECIMAL(5,2);
ALTER TABLE t MODIFY whole DECIMAL(5,2);
SELECT * FROM t;
