package catalog

import (
	"slices"
	"strings"
	"time"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

// ParseExpression returns the tree of an expression that a definition holds.
func ParseExpression(text string) (ast.Expr, error) {
	statement, err := ast.Parse("SELECT " + text)
	if query, ok := statement.(*ast.Select); ok && err == nil && len(query.SelectExprs) == 1 {
		if e, ok := query.SelectExprs[0].(*ast.AliasedExpr); ok {
			return e.Expr, nil
		}
	}
	return nil, supported.Refusal("storing the expression " + text)
}

// ComputedDefault reports whether the column's default is an expression, and not a literal.
func (c Column) ComputedDefault() bool {
	return strings.HasPrefix(c.Default, "(") || strings.HasPrefix(strings.ToUpper(c.Default), "CURRENT_TIMESTAMP") ||
		strings.HasPrefix(strings.ToUpper(c.Default), "NOW(")
}

// DefaultIn returns the column's default in a time zone. That of a TIMESTAMP is saved in UTC.
func (c Column) DefaultIn(zone time.Duration) string {
	if zone == 0 || !strings.HasPrefix(c.Type, "timestamp") || len(c.Default) <= len(time.DateTime) {
		return c.Default
	}
	seconds, fraction := c.Default[1:1+len(time.DateTime)], c.Default[1+len(time.DateTime):]
	moment, err := time.Parse(time.DateTime, seconds)
	if err != nil { // It is an expression, or the zero date.
		return c.Default
	}
	return "'" + moment.Add(zone).Format(time.DateTime) + fraction
}

// Contents is what a saved expression has in it.
type Contents struct {
	Columns []string
	// Unstable is set if it may give another value for the same row, and Zoned if it calls a
	// function that depends on the time zone.
	Subquery, Variable, Unstable, Zoned bool
}

// ContentsOf returns what an expression, which may be empty, has in it.
func ContentsOf(text string) (c Contents) {
	if text == "" {
		return c
	}
	e, _ := ParseExpression(text) // It was read back when it was saved.
	tree.Inspect(e, func(n ast.SQLNode) bool {
		switch n := n.(type) {
		case *ast.Subquery:
			c.Subquery = true
			return false
		case *ast.ColName:
			if tree.IsVariable(n) {
				c.Variable = true
			} else {
				c.Columns = append(c.Columns, n.Name.String())
			}
		case *ast.FuncExpr:
			name := strings.ToUpper(n.Name.String())
			zoned := name == "FROM_UNIXTIME" || name == "UNIX_TIMESTAMP" && len(n.Exprs) > 0
			f := supported.Scalar(name)
			c.Zoned, c.Unstable = c.Zoned || zoned, c.Unstable || f != nil && f.Unstable && !zoned
		}
		return true
	})
	return c
}

// Reads reports whether the expression reads a column.
func (c Contents) Reads(column string) bool {
	return slices.ContainsFunc(c.Columns, func(name string) bool { return strings.EqualFold(name, column) })
}

// Zoned reports whether the value of the generated column at a position depends on the session's time zone.
func (t *Table) Zoned(at int) bool {
	has := ContentsOf(t.Columns[at].Generated)
	return has.Zoned || slices.ContainsFunc(t.Positions(has.Columns), func(read int) bool {
		return read >= 0 && (strings.HasPrefix(t.Columns[read].Type, "timestamp") || read < at && t.Zoned(read))
	})
}
