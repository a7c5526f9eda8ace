package settings

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// Mode is a value of sql_mode, as MySQL prints it.
type Mode string

const defaultMode = "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION"

var (
	traditional = []string{
		"STRICT_TRANS_TABLES", "STRICT_ALL_TABLES", "NO_ZERO_IN_DATE", "NO_ZERO_DATE", "ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION",
	}
	otherModes = []string{
		"REAL_AS_FLOAT", "IGNORE_SPACE", "NO_UNSIGNED_SUBTRACTION", "ANSI", "NO_BACKSLASH_ESCAPES", "ALLOW_INVALID_DATES",
		"HIGH_NOT_PRECEDENCE", "PAD_CHAR_TO_FULL_LENGTH", "TIME_TRUNCATE_FRACTIONAL",
	}
)

// ModeOf returns a session's sql_mode.
func ModeOf(s sql.Session) Mode { return Mode(Text(s, "sql_mode")) }

// Has reports whether a mode is on. No mode's name is part of another's.
func (m Mode) Has(name string) bool { return strings.Contains(string(m), name) }

// Strict reports whether a value that its column cannot hold is an error.
func (m Mode) Strict() bool { return m.Has("STRICT_") }

// ParserOptions returns the modes that change how a statement is read.
func (m Mode) ParserOptions() ast.ParserOptions {
	return ast.ParserOptions{AnsiQuotes: m.Has("ANSI_QUOTES"), PipesAsConcat: m.Has("PIPES_AS_CONCAT")}
}

// parseMode returns a list of modes in MySQL's order, with those that TRADITIONAL stands for.
func parseMode(list string) (string, error) {
	given := strings.FieldsFunc(strings.ToUpper(strings.TrimRight(list, " ")), func(r rune) bool { return r == ',' })
	for _, name := range given {
		if slices.Contains(otherModes, name) {
			return "", supported.Refusal("sql_mode " + name)
		}
		if !slices.Contains(supported.Modes, name) {
			return "", sqlerr.WrongVariableValue.New("sql_mode", name)
		}
	}
	if slices.Contains(given, "TRADITIONAL") {
		given = append(given, traditional...)
	}
	on := slices.DeleteFunc(slices.Clone(supported.Modes), func(name string) bool { return !slices.Contains(given, name) })
	return strings.Join(on, ","), nil
}
