package query

import (
	"regexp"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/tree"
)

const spaces = " \t\n\r"

// respelledLiteral is a literal such as DATE '2024-02-29', to which scalar.Respell has added brackets.
var respelledLiteral = regexp.MustCompile(`(?i)\b((?:DATE|TIME|TIMESTAMP)\s+)\(('[^']*')\)`)

// itemName returns an item's alias, or else the name that MySQL makes from its text.
func itemName(statement string, e *ast.AliasedExpr) string {
	const longest = 255
	if !e.As.IsEmpty() {
		return strings.TrimLeft(e.As.String(), " ")
	}
	name := tree.Unmark(written(statement, e))
	if strings.Contains(name, "('") {
		name = respelledLiteral.ReplaceAllString(name, "$1$2")
	}
	if name == "?" { // The tree has the parameter's value.
		return name
	}
	switch inner := withoutNeutralPrefix(e.Expr).(type) {
	case *ast.ColName:
		if !tree.IsVariable(inner) {
			return inner.Name.String()
		}
	case *ast.NullVal:
		return "NULL"
	case *ast.SQLVal:
		switch inner.Type {
		case ast.StrVal:
			name = strings.TrimLeft(string(inner.Val), " \t\n")
		case ast.IntVal, ast.FloatVal:
			name = strings.Trim(name, "() ")
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

// written returns an item as the client wrote it. The parser's own copy loses any quotes at its ends.
func written(statement string, e *ast.AliasedExpr) string {
	if e.StartParsePos < e.EndParsePos && e.EndParsePos <= len(statement) {
		text := strings.TrimSpace(statement[withLeadingNots(statement, e.StartParsePos):e.EndParsePos])
		if strings.Contains(text, e.InputExpression) {
			return withoutMargins(text)
		}
	}
	if e.InputExpression != "" {
		return e.InputExpression
	}
	return ast.String(e.Expr)
}

// withLeadingNots returns where an item starts, given where the parser says. In the first of a list,
// that is after any NOT.
func withLeadingNots(statement string, start int) int {
	const not = "NOT"
	for {
		before := strings.TrimRight(statement[:start], spaces)
		if len(before) < len(not) || !strings.EqualFold(before[len(before)-len(not):], not) {
			return start
		}
		start = len(before) - len(not)
	}
}

// withoutMargins drops the comments and the comma that the parser may count as part of an item.
func withoutMargins(text string) string {
	for {
		text = strings.Trim(text, ","+spaces)
		_, after, closed := strings.Cut(text, "*/")
		switch last := strings.LastIndex(text, "/*"); {
		case closed && strings.HasPrefix(text, "/*") && !strings.HasPrefix(text, "/*!"):
			text = after
		case last > 0 && strings.HasSuffix(text, "*/"):
			text = text[:last]
		default:
			return text
		}
	}
}

// withoutNeutralPrefix returns an expression without the parentheses and unary pluses around it, or
// the character set before a literal.
func withoutNeutralPrefix(e ast.Expr) ast.Expr {
	e = bare(e)
	if prefixed, ok := e.(*ast.UnaryExpr); ok && (prefixed.Operator == ast.UPlusStr || strings.HasPrefix(prefixed.Operator, "_")) {
		return withoutNeutralPrefix(prefixed.Expr)
	}
	return e
}
