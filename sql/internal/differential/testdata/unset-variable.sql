-- A variable that was never set takes its type from the operation that reads it.
SELECT @never, COALESCE(@never, 'x'), IFNULL(@never, 1), IFNULL(@never, 0) + 1, CONCAT('a', @never);
SELECT @list := CONCAT(IFNULL(@list, ''), 'a');
CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(10,2), s VARCHAR(9));
INSERT INTO t VALUES (1, 12.50, 'a'), (2, 3.33, 'a');
SELECT @sum := COALESCE(@sum, 0) + price FROM t ORDER BY id;
SELECT price - @last, @last := price FROM t ORDER BY id;
SELECT @rank := IF(@key = s, @rank + 1, 1), @key := s FROM t ORDER BY id;
