package supported

import "math"

// Modes is the values of sql_mode that are honoured, in the order in which MySQL prints them.
var Modes = []string{
	"PIPES_AS_CONCAT", "ANSI_QUOTES", "ONLY_FULL_GROUP_BY", "NO_DIR_IN_CREATE", "NO_AUTO_VALUE_ON_ZERO", "STRICT_TRANS_TABLES",
	"STRICT_ALL_TABLES", "NO_ZERO_IN_DATE", "NO_ZERO_DATE", "ERROR_FOR_DIVISION_BY_ZERO", "TRADITIONAL", "NO_ENGINE_SUBSTITUTION",
}

// ConnectionCharsets is the character sets in which a client may send statements and get results.
var ConnectionCharsets = []string{"utf8mb4", "utf8mb3", "latin1", "ascii"}

// Variables that are not listed below can be set only to the values that they have.
var (
	// Switches is the variables that are on or off.
	Switches = []string{
		"autocommit", "foreign_key_checks", "sql_notes", "sql_safe_updates", "transaction_read_only",
		// These allow shortcuts that are never taken, or concern logs that are never kept.
		"sql_buffer_result", "sql_log_bin", "sql_log_off", "unique_checks",
	}
	// Numbers is the variables that hold a number. One that is out of range becomes the nearest bound.
	Numbers = map[string]Bounds{
		"auto_increment_increment": {1, math.MaxUint16, 1},
		"auto_increment_offset":    {1, math.MaxUint16, 1},
		"cte_max_recursion_depth":  {0, math.MaxUint32, 1000},
		"group_concat_max_len":     {4, math.MaxUint64, 1024},
		"innodb_lock_wait_timeout": {1, 1 << 30, 50},
		"lock_wait_timeout":        {1, year, year},
		"max_execution_time":       {0, math.MaxUint32, 0},
		"net_read_timeout":         {1, year, 30},
		"net_write_timeout":        {1, year, 60},
		"sql_select_limit":         {0, math.MaxUint64, math.MaxUint64},
		"wait_timeout":             {1, year, 28800},
		// These bound caches that never arise or, as in MySQL, matter only before a session begins.
		"information_schema_stats_expiry": {0, year, 86400},
		"interactive_timeout":             {1, year, 28800},
	}
	// Texts is the variables that hold a name, or a list of names.
	Texts = []string{
		"character_set_client", "character_set_connection", "character_set_results", "collation_connection", "sql_mode", "time_zone",
		"transaction_isolation",
	}
)

// Bounds is the range of a numeric variable, and its first value.
type Bounds struct{ Least, Most, Default uint64 }

const year = 365 * 24 * 60 * 60
