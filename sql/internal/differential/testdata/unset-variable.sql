-- A variable that was never set takes its type from the operation that reads it.
SELECT @never, COALESCE(@never, 'x'), IFNULL(@never, 1), IFNULL(@never, 0) + 1, CONCAT('a', @never);
SELECT @list := CONCAT(IFNULL(@list, ''), 'a');
