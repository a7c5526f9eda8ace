-- A parameter takes its type from the operands beside it, so a number that is sent as text stays exact.
CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, amount DECIMAL(30,10), price DECIMAL(10,2), at DATETIME, KEY (amount));
INSERT INTO t VALUES (1, 9007199254740993, 12345678901234567.25, 12.50, NULL), (2, 5, 12345678901234567.26, 3.33, '2020-01-01 01:02:03');
SET @two = '2', @cent = '0.01', @long = '12345678901234567.26', @three = 3, @day = '2021-02-03', @empty = '';
PREPARE p FROM 'UPDATE t SET n = n + ?, amount = amount - ? * ? WHERE id = 1';
EXECUTE p USING @two, @cent, @two;
PREPARE p FROM 'SELECT id, n, amount FROM t WHERE amount <> ? ORDER BY id';
EXECUTE p USING @long;
PREPARE p FROM 'SELECT price * ?, price / ?, ROUND(price, ?), GREATEST(n, ?), COALESCE(at, ?), at + INTERVAL ? SECOND FROM t ORDER BY id';
EXECUTE p USING @three, @two, @three, @two, @day, @three;
PREPARE p FROM 'INSERT INTO t (id, amount) VALUES (3, ? + ?)';
EXECUTE p USING @long, @cent;
PREPARE p FROM 'SELECT id, amount, IF(? = '''', at, ?) FROM t ORDER BY id';
EXECUTE p USING @empty, @empty;
SET @near = '9007199254740996', @exact = '9007199254740995';
PREPARE p FROM 'SELECT id + CASE n WHEN ? THEN ? WHEN ? THEN ? END, DATE(at) + ? FROM t ORDER BY id';
EXECUTE p USING @near, @two, @exact, @three, @three;
