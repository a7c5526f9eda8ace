package supported

// DefaultCollation is that of a new database, and of a connection.
const DefaultCollation = "utf8mb4_0900_ai_ci"

// Charsets is the character sets of columns and expressions.
var Charsets = []string{"utf8mb4", "utf8mb3", "latin1", "ascii", "binary"}

// Collations is the collations of new columns, and of COLLATE.
var Collations = []string{
	DefaultCollation, "utf8mb4_0900_as_ci", "utf8mb4_0900_as_cs", "utf8mb4_0900_bin", "utf8mb4_bin",
	"utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci",
	"utf8mb3_general_ci", "utf8mb3_unicode_ci", "utf8mb3_bin",
	"latin1_swedish_ci", "latin1_general_ci", "latin1_bin", "ascii_general_ci", "ascii_bin", "binary",
}

// Casts is the types of CAST and CONVERT. Any length or precision may replace those shown.
var Casts = []string{
	"SIGNED", "UNSIGNED", "DECIMAL", "DECIMAL(12,3)", "DOUBLE", "FLOAT", "CHAR", "CHAR(3)", "BINARY", "BINARY(3)",
	"DATE", "DATETIME", "DATETIME(3)", "TIME", "TIME(3)", "JSON",
}

// SimpleUnits is the units of TIMESTAMPADD and TIMESTAMPDIFF.
var SimpleUnits = []string{"MICROSECOND", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR"}

// Units is the units of INTERVAL and EXTRACT.
var Units = append([]string{
	"SECOND_MICROSECOND", "MINUTE_MICROSECOND", "MINUTE_SECOND", "HOUR_MICROSECOND", "HOUR_SECOND", "HOUR_MINUTE",
	"DAY_MICROSECOND", "DAY_SECOND", "DAY_MINUTE", "DAY_HOUR", "YEAR_MONTH",
}, SimpleUnits...)
