package sqlerr

// Errors of queries.
var (
	NotGrouped         = Kind{1055, "Expression #%d of %s is not in GROUP BY clause and contains nonaggregated column '%s' which is not functionally dependent on columns in GROUP BY clause; this is incompatible with sql_mode=only_full_group_by"}
	CannotGroup        = Kind{1056, "Can't group on '%s'"}
	NoTablesUsed       = Kind{1096, "No tables used"}
	UnknownSystemTable = Kind{1109, "Unknown table '%s' in information_schema"}
	TooManyTables      = Kind{1116, "Too many tables; MySQL can only use %d tables in a join"}
	NotAggregated      = Kind{1140, "In aggregated query without GROUP BY, expression #%d of %s contains nonaggregated column '%s'; this is incompatible with sql_mode=only_full_group_by"}
	TooManyRows        = Kind{1172, "Result consisted of more than one row"}
	DifferentWidths    = Kind{1222, "The used SELECT statements have a different number of columns"}
	OperandColumns     = Kind{1241, "Operand should contain %d column(s)"}
	SubqueryRows       = Kind{1242, "Subquery returns more than 1 row"}
	IllegalReference   = Kind{1247, "Reference '%s' not supported (%s)"}
	DerivedAlias       = Kind{1248, "Every derived table must have its own alias"}
	QualifiedOrder     = Kind{1250, "Table '%s' from one of the SELECTs cannot be used in global ORDER clause"}
	UndeclaredVariable = Kind{1327, "Undeclared variable: %s"}
	ArgumentCount      = Kind{1582, "Incorrect parameter count in the call to native function '%s'"}
	MixedCollations    = Kind{1271, "Illegal mix of collations for operation '%s'"}
	InvalidView        = Kind{1356, "View '%s.%s' references invalid table(s) or column(s) or function(s) or definer/invoker of view lack rights to use them"}
	AggregateOrdersSet = Kind{3028, "Expression #%d of ORDER BY contains aggregate function and applies to a UNION, EXCEPT or INTERSECT"}
	AggregateOrders    = Kind{3029, "Expression #%d of ORDER BY contains aggregate function and applies to the result of a non-aggregated query"}
	OrderNotSelected   = Kind{3065, "Expression #%d of ORDER BY clause is not in SELECT list, references column '%s' which is not in SELECT list; this is incompatible with DISTINCT"}
	OrderAggregate     = Kind{3066, "Expression #%d of ORDER BY clause is not in SELECT list, contains aggregate function; this is incompatible with DISTINCT"}
	NullJSONKey        = Kind{3158, "JSON documents may not contain NULL member names."}
	JSONTableMissing   = Kind{3665, "Missing value for JSON_TABLE column '%s'"}
	JSONTableContainer = Kind{3666, "Can't store an array or an object in the scalar JSON_TABLE column '%s'"}
	GroupingArgument   = Kind{3602, "Argument #%d of GROUPING function is not in GROUP BY"}
	UnknownLockedTable = Kind{3568, "Unresolved table name `%s` in locking clause."}
)

// Errors of recursive common table expressions.
var (
	RecursionNeedsUnion  = Kind{3573, "Recursive Common Table Expression '%s' should contain a UNION"}
	RecursionNeedsAnchor = Kind{3574, "Recursive Common Table Expression '%s' should have one or more non-recursive query blocks followed by one or more recursive ones"}
	RecursionAggregates  = Kind{3575, "Recursive Common Table Expression '%s' can contain neither aggregation nor window functions in recursive query block"}
	RecursionOuterJoin   = Kind{3576, "In recursive query block of Recursive Common Table Expression '%s', the recursive table must neither be in the right argument of a LEFT JOIN, nor be forced to be non-first with join order hints"}
	RecursionReference   = Kind{3577, "In recursive query block of Recursive Common Table Expression '%s', the recursive table must be referenced only once, and not in any subquery"}
	RecursionTooDeep     = Kind{3636, "Recursive query aborted after %d iterations. Try increasing @@cte_max_recursion_depth to a larger value."}
)

// Errors of windows.
var (
	UnknownWindow     = Kind{3579, "Window name '%s' is not defined."}
	CircularWindow    = Kind{3580, "There is a circularity in the window dependency graph."}
	WindowPartitioned = Kind{3581, "A window which depends on another cannot define partitioning."}
	WindowFramed      = Kind{3582, "Window '%s' has a frame definition, so cannot be referenced by another window."}
	WindowOrdered     = Kind{3583, "A window cannot inherit '%s' since both contain an ORDER BY clause."}
	FrameIllegal      = Kind{3586, "Frame start or end is negative, NULL or of non-integral type"}
	RangeOrder        = Kind{3587, "A window with RANGE N PRECEDING/FOLLOWING frame requires exactly one ORDER BY expression, of numeric or temporal type"}
	RangeTemporal     = Kind{3588, "A window with RANGE frame has ORDER BY expression of datetime type. Only INTERVAL bound value allowed."}
	RangeNumeric      = Kind{3589, "A window with RANGE frame has ORDER BY expression of numeric type, INTERVAL bound value not allowed."}
	DuplicateWindow   = Kind{3591, "Window '%s' is defined twice."}
	WindowPosition    = Kind{3592, "ORDER BY or PARTITION BY of a window uses legacy position indication which is not supported, use expression."}
	WindowAlias       = Kind{3594, "You cannot use the alias '%s' of an expression containing a window function in this context."}
	NestedWindow      = Kind{3595, "You cannot nest a window function in the specification of a window."}
	RowsInterval      = Kind{3596, "INTERVAL can only be used with RANGE frames."}
)
