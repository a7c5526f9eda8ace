package supported

// Aggregates is the aggregate functions.
var Aggregates = []*Function{
	call("COUNT", Any).repeated(1), call("SUM", Number), call("AVG", Number), call("MIN", Any), call("MAX", Any),
	call("GROUP_CONCAT", Text).repeated(1), call("ANY_VALUE", Any).rare(),
	call("JSON_ARRAYAGG", Any), call("JSON_OBJECTAGG", Text, Any),
	call("BIT_AND", Integer).rare(), call("BIT_OR", Integer).rare(), call("BIT_XOR", Integer).rare(),
	call("STD", Number).rare(), call("STDDEV", Number).rare(), call("STDDEV_POP", Number).rare(), call("STDDEV_SAMP", Number).rare(),
	call("VARIANCE", Number).rare(), call("VAR_POP", Number).rare(), call("VAR_SAMP", Number).rare(),
}

// Windows is the functions that need an OVER clause.
var Windows = []*Function{
	call("ROW_NUMBER"), call("RANK"), call("DENSE_RANK"), call("PERCENT_RANK").rare(), call("NTILE", Count),
	call("LAG", Like, Count, Like).optional(2), call("LEAD", Like, Count, Like).optional(2),
	call("FIRST_VALUE", Any), call("LAST_VALUE", Any), call("NTH_VALUE", Any, Count).rare(), call("CUME_DIST").rare(),
}
