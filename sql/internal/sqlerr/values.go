package sqlerr

// Errors and warnings of converting values.
var (
	IllegalMixOfTwo   = Kind{1267, "Illegal mix of collations (%s) for operation '%s'"}
	IllegalMixOfThree = Kind{1270, "Illegal mix of collations (%s) for operation '%s'"}
	TruncatedValue    = Kind{1292, "Truncated incorrect %s value: '%.128s'"}
	IncorrectTemporal = Kind{1292, "Incorrect %s value: '%.128s'"}
	InvalidCharacters = Kind{1300, "Invalid %s character string: '%.32X'"}
	IncorrectDecimal  = Kind{1366, "Incorrect DECIMAL value: '%.128s'"}
	IllegalDouble     = Kind{1367, "Illegal double '%.80s' value found during parsing"}
	IncorrectConstant = Kind{1525, "Incorrect %s value: '%.128s'"}
	CannotConvert     = Kind{3854, "Cannot convert string %.64q from %s to %s"}
)

// Errors and warnings of functions.
var (
	GroupConcatCut     = Kind{1260, "Row %d was cut by GROUP_CONCAT()"}
	ResultTooLarge     = Kind{1301, "Result of %s() was larger than max_allowed_packet (%d) - truncated"}
	UnknownFunction    = Kind{1305, "FUNCTION %s.%s does not exist"}
	DivisionByZero     = Kind{1365, "Division by 0"}
	WrongFunctionValue = Kind{1411, "Incorrect %s value: '%.128s' for function %s"}
	DatetimeOverflow   = Kind{1441, "Datetime function: datetime field overflow"}
	WrongParameters    = Kind{1583, "Incorrect parameters in the call to native function '%s'"}
	ResultOutOfRange   = Kind{1690, "%s value is out of range in '%s'"}
	InvalidLogarithm   = Kind{3020, "Invalid argument for logarithm"}
	WrongArgumentType  = Kind{3064, "Incorrect type for argument %d in function %s."}
	WrongGeometryType  = Kind{3516, "POINT value is a geometry of unexpected type in %s."}
	RegexpArgument     = Kind{3685, "Illegal argument to a regular expression."}
	RegexpIndex        = Kind{3686, "Index out of bounds in regular expression search."}
)

// Errors of JSON documents and paths.
var (
	InvalidJSON         = Kind{3140, "Invalid JSON text %s: %v"}
	InvalidJSONArgument = Kind{3141, "Invalid JSON text %s: %v"}
	InvalidJSONPath     = Kind{3143, "Invalid JSON path expression: '%.128s'"}
	BinaryJSON          = Kind{3144, "Cannot create a JSON value from a string with CHARACTER SET 'binary'."}
	JSONWildcard        = Kind{3149, "In this situation, path expressions may not contain the * and ** tokens or an array range."}
	JSONRootPath        = Kind{3153, "The path expression '$' is not allowed in this context."}
	JSONOneOrAll        = Kind{3154, "The oneOrAll argument to %s may take these values: 'one' or 'all'."}
	InvalidJSONCast     = Kind{3156, "Invalid JSON value for CAST to %s"}
	JSONTooDeep         = Kind{3157, "The JSON document exceeds the maximum depth of %d"}
	JSONPathNotCell     = Kind{3165, "A path expression is not a path to a cell in an array."}
)
