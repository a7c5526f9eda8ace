-- Arithmetic on parameters alone is that of a DOUBLE, unless its result has a type derived for it.
CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, day DATE, y YEAR);
INSERT INTO t VALUES (1, 5, '2021-02-03', 2021), (2, 0, '2020-01-01', 1999);
SET @big = 9007199254740993, @price = 2.25, @two = '2', @year = '2021', @empty = '', @time = '10:30:00';
PREPARE p FROM 'SELECT ? + ?, ? / ?, SUM(?) FROM t';
EXECUTE p USING @big, @big, @price, @two, @price;
PREPARE p FROM 'SELECT CONCAT(? + ?), CONCAT(? + ?)';
EXECUTE p USING @big, @big, @price, @price;
PREPARE p FROM 'INSERT INTO t (id, n) SELECT 3, ? + ?';
EXECUTE p USING @big, @big;
PREPARE p FROM 'SELECT NULLIF(?, 0) / 3, LAG(n, 1, ?) OVER (ORDER BY id) / 3, COALESCE(?, y) / 3, y = ? FROM t ORDER BY id';
EXECUTE p USING @two, @two, @year, @year;
-- Text that is no date compares as NULL.
PREPARE p FROM 'SELECT id, day = ?, day IN (?, ''2020-01-01'') FROM t WHERE ? = '''' OR day >= ? ORDER BY id';
EXECUTE p USING @empty, @empty, @empty, @empty;
PREPARE p FROM 'SELECT TIME(?), ADDTIME(?, ''01:00:00''), TIMEDIFF(?, ''01:00:00'')';
EXECUTE p USING @time, @time, @time;
PREPARE p FROM 'SELECT id FROM t ORDER BY id LIMIT ?';
EXECUTE p USING @two;
