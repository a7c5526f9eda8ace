// Package script is what the generators of the differential test make: statements that
// can be shrunk, with what is to be compared of their results.
//
// Code runs on its caller's goroutine. A Fragment never changes, and shrinking copies a Script, so
// goroutines may share both.
package script

import (
	"math/rand/v2"
	"strings"
)

// Statement is one statement, and how much of its result SQL determines.
type Statement struct {
	SQL Fragment
	// Query is set if the statement changes nothing, so that later ones do not depend on it.
	Query bool
	// Ordered is set if the order of its rows is determined.
	Ordered bool
	// Folded is set if it may return any one of texts that a collation holds equal, as
	// DISTINCT may. Case, accents and trailing spaces are then not compared.
	Folded bool
	// Approximate is set if its floating-point results depend on the order of rows or on
	// the mathematical library. They are then compared to nine digits.
	Approximate bool
	// Uncounted is set if its affected rows only tell how the server went about it, as for ALTER TABLE.
	Uncounted bool
	// MySQLOnly is set for a setting that shardsql does not have. Nothing is compared.
	MySQLOnly bool
	// MayFail is set if it is MySQLOnly, and its error is of no account.
	MayFail bool
	// Tables are compared after it. All tables are compared at the end of a script.
	Tables []string
}

// Query returns a statement that only reads, and whose rows may come in any order.
func Query(sql Fragment) Statement { return Statement{SQL: sql, Query: true} }

// Exec returns a statement that changes something, after which some tables are compared.
func Exec(sql Fragment, tables ...string) Statement { return Statement{SQL: sql, Tables: tables} }

// Script is statements that run in turn on a new connection, in an empty database.
type Script []Statement

// Generator makes a script from random numbers alone.
type Generator func(*rand.Rand) Script

// Parse reads a script in which each statement ends a line with a semicolon. Lines that
// start with -- are left out. The order of rows counts if a query ends with an ORDER BY.
func Parse(text string) (s Script) {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		line, ends := strings.CutSuffix(line, ";")
		lines = append(lines, line)
		if !ends {
			continue
		}
		sql := strings.Join(lines, "\n")
		lines = nil
		upper := strings.ToUpper(sql)
		_, tail, ordered := strings.Cut(upper[strings.LastIndex(upper, ")")+1:], "ORDER BY")
		query := strings.HasPrefix(strings.TrimLeft(upper, "("), "SELECT") || strings.HasPrefix(upper, "WITH")
		s = append(s, Statement{SQL: Text(sql), Query: query, Ordered: query && ordered && tail != ""})
	}
	return s
}

func (s Script) String() string {
	var b strings.Builder
	for _, statement := range s {
		b.WriteString(statement.SQL.String())
		b.WriteString(";\n")
	}
	return b.String()
}

// Pick returns one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// OneIn returns true once in n times.
func OneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }
