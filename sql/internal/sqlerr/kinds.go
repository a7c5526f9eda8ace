// Package sqlerr has MySQL's errors. Drivers choose their exceptions by an error's number
// or its SQLSTATE, and some frameworks read the names in its message.
//
// Any goroutine may use a Kind, which never changes. Each error that it makes is its caller's own.
package sqlerr

import (
	"errors"

	"github.com/dolthub/vitess/go/mysql"
)

// Kind is an error's number, and the format of its message.
type Kind struct {
	Number int
	format string
}

// New returns an error of the kind.
func (k Kind) New(args ...any) *mysql.SQLError {
	return mysql.NewSQLError(k.Number, state(k.Number), k.format, args...)
}

// Is reports whether err is of the kind.
func (k Kind) Is(err error) bool {
	e, ok := errors.AsType[*mysql.SQLError](err)
	return ok && e.Num == k.Number
}

// Errors of connections and sessions.
var (
	OutOfMemory        = Kind{1038, "Out of memory: %s"}
	Syntax             = Kind{1064, "You have an error in your SQL syntax: %s"}
	EmptyQuery         = Kind{1065, "Query was empty"}
	UnknownThread      = Kind{1094, "Unknown thread id: %d"}
	Internal           = Kind{1105, "the SQL engine cannot run this statement: %v"}
	UnknownCharset     = Kind{1115, "Unknown character set: '%s'"}
	PacketTooLarge     = Kind{1153, "Got a packet bigger than 'max_allowed_packet' bytes"}
	UnknownVariable    = Kind{1193, "Unknown system variable '%s'"}
	WrongArguments     = Kind{1210, "Incorrect arguments to %s"}
	GlobalVariable     = Kind{1229, "Variable '%s' is a GLOBAL variable and should be set with SET GLOBAL"}
	WrongVariableValue = Kind{1231, "Variable '%s' can't be set to the value of '%s'"}
	WrongVariableType  = Kind{1232, "Incorrect argument type to variable '%s'"}
	ReadOnlyVariable   = Kind{1238, "Variable '%s' is a read only variable"}
	UnknownStatement   = Kind{1243, "Unknown prepared statement handler (%s) given to %s"}
	CollationMismatch  = Kind{1253, "COLLATION '%s' is not valid for CHARACTER SET '%s'"}
	UnknownCollation   = Kind{1273, "Unknown collation: '%s'"}
	NotPreparable      = Kind{1295, "This command is not supported in the prepared statement protocol yet"}
	UnknownTimeZone    = Kind{1298, "Unknown or incorrect time zone: '%s'"}
	Interrupted        = Kind{1317, "Query execution was interrupted"}
	TooManyParameters  = Kind{1390, "Prepared statement contains too many placeholders"}
	TooDeep            = Kind{1436, "Thread stack overrun: the statement is nested more than %d levels deep"}
	TooManyPrepared    = Kind{1461, "Can't create more than max_prepared_stmt_count statements (current value: %d)"}
	InTransaction      = Kind{1568, "Transaction characteristics can't be changed while a transaction is in progress"}
	ReadOnly           = Kind{1792, "Cannot execute statement in a READ ONLY transaction."}
	TimedOut           = Kind{3024, "Query execution was interrupted, maximum statement execution time exceeded"}
	InsecureTransport  = Kind{3159, "Connections using insecure transport are prohibited: connect with TLS"}
)

// Errors of names.
var (
	DatabaseExists  = Kind{1007, "Can't create database '%s'; database exists"}
	CantDropMissing = Kind{1008, "Can't drop database '%s'; database doesn't exist"}
	DatabaseDenied  = Kind{1044, "Access denied for user 'root' to database '%s'"}
	NoDatabase      = Kind{1046, "No database selected"}
	UnknownDatabase = Kind{1049, "Unknown database '%s'"}
	TableExists     = Kind{1050, "Table '%s' already exists"}
	UnknownTable    = Kind{1051, "Unknown table '%s'"}
	AmbiguousColumn = Kind{1052, "Column '%s' in %s is ambiguous"}
	UnknownColumn   = Kind{1054, "Unknown column '%s' in '%s'"}
	NameTooLong     = Kind{1059, "Identifier name '%s' is too long"}
	DuplicateColumn = Kind{1060, "Duplicate column name '%s'"}
	DuplicateKey    = Kind{1061, "Duplicate key name '%s'"}
	DuplicateAlias  = Kind{1066, "Not unique table/alias: '%s'"}
	WrongDatabase   = Kind{1102, "Incorrect database name '%s'"}
	WrongTable      = Kind{1103, "Incorrect table name '%s'"}
	NoSuchTable     = Kind{1146, "Table '%s.%s' doesn't exist"}
	WrongColumn     = Kind{1166, "Incorrect column name '%s'"}
	NoSuchKey       = Kind{1176, "Key '%s' doesn't exist in table '%s'"}
	WrongIndex      = Kind{1280, "Incorrect index name '%s'"}
	WrongObject     = Kind{1347, "'%s.%s' is not %s"}
	ViewRecursion   = Kind{1462, "`%s`.`%s` contains view recursion"}
)

// Errors of writing rows.
var (
	NotNull               = Kind{1048, "Column '%s' cannot be null"}
	DuplicateEntry        = Kind{1062, "Duplicate entry '%.64s' for key '%s'"}
	WrongSeparator        = Kind{1083, "Field separator argument is not what is expected; check the manual"}
	TargetInSubquery      = Kind{1093, "You can't specify target table '%s' for update in FROM clause"}
	UnknownTarget         = Kind{1109, "Unknown table '%s' in MULTI DELETE"}
	ColumnTwice           = Kind{1110, "Column '%s' specified twice"}
	MisplacedGroup        = Kind{1111, "Invalid use of group function"}
	ValueCount            = Kind{1136, "Column count doesn't match value count at row %d"}
	UnsafeUpdate          = Kind{1175, "You are using safe update mode and you tried to update a table without a WHERE that uses a KEY column."}
	WrongUsage            = Kind{1221, "Incorrect usage of %s and %s"}
	TooFewFields          = Kind{1261, "Row %d doesn't contain data for all columns"}
	TooManyFields         = Kind{1262, "Row %d was truncated; it contained more data than there were input columns"}
	NullLoaded            = Kind{1263, "Column set to default value; NULL supplied to NOT NULL column '%s' at row %d"}
	OutOfRange            = Kind{1264, "Out of range value for column '%s' at row %d"}
	Truncated             = Kind{1265, "Data truncated for column '%s' at row %d"}
	NotUpdatable          = Kind{1288, "The target table %s of the %s is not updatable"}
	WrongTemporal         = Kind{1292, "Incorrect %s value: '%.128s' for column '%s' at row %d"}
	ColumnListLength      = Kind{1353, "In definition of view, derived table or common table expression, SELECT list and column names list have different column counts"}
	NoDefault             = Kind{1364, "Field '%s' doesn't have a default value"}
	WrongValue            = Kind{1366, "Incorrect %s value: '%.128s' for column '%s' at row %d"}
	TooLong               = Kind{1406, "Data too long for column '%s' at row %d"}
	NotGeometry           = Kind{1416, "Cannot get geometry object from data you send to the GEOMETRY field"}
	RowIsReferenced       = Kind{1451, "Cannot delete or update a parent row: a foreign key constraint fails (%s)"}
	NoReferencedRow       = Kind{1452, "Cannot add or update a child row: a foreign key constraint fails (%s)"}
	KeyUpdatedTwice       = Kind{1706, "Primary key/partition key update is not allowed since the table is updated both as '%s' and '%s'."}
	CascadeDuplicate      = Kind{1761, "Foreign key constraint for table '%s', record '%s' would lead to a duplicate entry in table '%s', key '%s'"}
	AutoIncrementConflict = Kind{1869, "Auto-increment value in UPDATE conflicts with internally generated values"}
	CascadeTooDeep        = Kind{3008, "Foreign key cascade delete/update exceeds max depth of %d."}
	GeneratedValue        = Kind{3105, "The value specified for generated column '%s' in table '%s' is not allowed."}
	MisplacedWindow       = Kind{3593, "You cannot use a window function in this context."}
	IndexedOutOfRange     = Kind{3752, "Value is out of range for functional index '%s' at row %d"}
	CheckViolated         = Kind{3819, "Check constraint '%s' is violated."}
)

// states is the SQLSTATE of each number whose state is not HY000.
var states = func() map[int]string {
	byNumber := map[int]string{}
	for state, numbers := range map[string][]int{
		"01000": {1261, 1262, 1265},
		"08S01": {1153},
		"0A000": {1846},
		"21000": {1222, 1241, 1242},
		"21S01": {1136},
		"22001": {1406},
		"22003": {1264, 1416, 1690, 3156, 3752},
		"22004": {1138, 1263},
		"22007": {1292, 1367},
		"22008": {1441},
		"22012": {1365},
		"22032": {3140, 3141, 3144, 3146, 3157, 3158},
		"23000": {1048, 1052, 1062, 1451, 1452, 1761},
		"25001": {1568},
		"25006": {1792},
		"28000": {1045},
		"3D000": {1046},
		"40001": {1213},
		"42000": {
			1044, 1049, 1055, 1056, 1059, 1061, 1063, 1064, 1065, 1066, 1067, 1068, 1069, 1070, 1071, 1072, 1074, 1075, 1083, 1090, 1091,
			1101, 1102, 1103, 1110, 1113, 1115, 1118, 1140, 1141, 1142, 1143, 1144, 1147, 1227, 1410,
			1166, 1170, 1171, 1172, 1176, 1231, 1232, 1235, 1239, 1248, 1253,
			1280, 1305, 1425, 1426, 1427, 1439, 1461, 1582, 1583, 1701, 3143, 3149, 3152, 3153, 3165, 3057, 4163,
		},
		"42S01": {1050},
		"42S02": {1051, 1109, 1146},
		"42S21": {1060},
		"42S22": {1054, 1247},
		"70100": {1317},
		"HY001": {1038},
	} {
		for _, number := range numbers {
			byNumber[number] = state
		}
	}
	return byNumber
}()

func state(number int) string {
	if s, known := states[number]; known {
		return s
	}
	return mysql.SSUnknownSQLState
}
