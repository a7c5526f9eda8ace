package tree

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// The parser lacks some syntax of queries. Mark spells that with markers, which the parser takes
// for names or intervals, and the functions after it find it again in the tree:
//
//	GROUP BY a WITH ROLLUP     GROUP BY a ,`WITH ROLLUP `
//	a > ANY (SELECT ...)       a > `ANY `^ (SELECT ...)
//	@a := 1                    @a OR `:= ` OR 1
//	RANGE 1.5 PRECEDING        RANGE INTERVAL 'OFFSET 1.5' DAY PRECEDING
//
// A marker that is a name ends with a space, as no column's name can. Views are stored with their markers, so
// these spellings are permanent.
const (
	rollupMarker     = "WITH ROLLUP "
	assignmentMarker = ":= "
	offsetMarker     = "OFFSET "
)

// token is one of a text, with the position at which it ends.
type token struct {
	kind int
	text string
	end  int
}

func (t token) is(words ...string) bool {
	return t.kind != ast.STRING && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, t.text) })
}

// firstTokens returns the tokens of a text's first statement, but for comments.
func firstTokens(text string) (tokens []token) {
	tokenizer := ast.NewStringTokenizer(text)
	for {
		kind, word := tokenizer.Scan()
		if kind == 0 || kind == ast.LEX_ERROR || kind == ';' {
			return tokens
		}
		if kind != ast.COMMENT {
			tokens = append(tokens, token{kind, string(word), tokenizer.Position - 1})
		}
	}
}

var comparisonTokens = []int{'=', '<', '>', ast.LE, ast.GE, ast.NE}

// Mark returns a text with markers in its first statement. A second call changes nothing.
func Mark(text string) string {
	var out strings.Builder
	copied, tokens := 0, firstTokens(text)
	// replace respells what is written just before a position, if that is what is expected.
	replace := func(end int, written, spelled string) {
		if start := end - len(written); start >= copied && end <= len(text) && strings.EqualFold(text[start:end], written) {
			out.WriteString(text[copied:start] + strings.ReplaceAll(spelled, "%s", text[start:end]))
			copied = end
		}
	}
	for at := 1; at < len(tokens); at++ {
		previous, t, next := tokens[at-1], tokens[at], token{}
		if at+1 < len(tokens) {
			next = tokens[at+1]
		}
		switch {
		case t.kind == ast.WITH && next.is("ROLLUP") && previous.kind != '(':
			replace(t.end, "WITH", ",")
			replace(next.end, "ROLLUP", "`"+rollupMarker+"`")
		case t.is("ANY", "SOME", "ALL") && next.kind == '(' && slices.Contains(comparisonTokens, previous.kind):
			replace(t.end, t.text, "`%s `^")
		case t.kind == ast.ASSIGNMENT_OP && slices.Contains([]int{ast.SELECT, ast.WITH, '('}, tokens[0].kind):
			replace(t.end, ":=", " OR `"+assignmentMarker+"` OR ")
		case t.kind == ast.FLOAT && (next.kind == ast.PRECEDING || next.kind == ast.FOLLOWING):
			replace(t.end, t.text, "INTERVAL '"+offsetMarker+"%s' DAY")
		}
	}
	return out.String() + text[copied:]
}

var marked = regexp.MustCompile("(?i),\\s*`(WITH ROLLUP) `|`(ANY|SOME|ALL) `\\^| OR `(:=) ` OR |INTERVAL 'OFFSET ([^']+)' DAY")

// Unmark is the reverse of Mark.
func Unmark(text string) string {
	if !strings.Contains(text, " `") && !strings.Contains(text, offsetMarker) {
		return text
	}
	return marked.ReplaceAllString(text, "$1$2$3$4")
}

// IsMarker reports whether what the parser takes for a column is a marker.
func IsMarker(name *ast.ColName) bool {
	return isMarker(name, rollupMarker, assignmentMarker, "ANY ", "SOME ", "ALL ")
}

func isMarker(e ast.Expr, markers ...string) bool {
	name, ok := e.(*ast.ColName)
	return ok && strings.HasSuffix(name.Name.String(), " ") && slices.ContainsFunc(markers, name.Name.EqualString)
}

// WithoutRollup returns the keys of a GROUP BY, and whether it has WITH ROLLUP.
func WithoutRollup(keys ast.GroupBy) (_ ast.GroupBy, rollup bool) {
	if len(keys) > 1 && isMarker(keys[len(keys)-1], rollupMarker) {
		return keys[:len(keys)-1], true
	}
	return keys, false
}

// Quantified returns the subquery of a comparison's right side, if that has ANY, SOME or ALL.
func Quantified(right ast.Expr) (query *ast.Subquery, all, ok bool) {
	pair, ok := right.(*ast.BinaryExpr)
	if !ok || !isMarker(pair.Left, "ANY ", "SOME ", "ALL ") {
		return nil, false, false
	}
	query, ok = pair.Right.(*ast.Subquery)
	return query, isMarker(pair.Left, "ALL "), ok
}

// AssignedBy returns the variable of an assignment, if an OR ends with its marker.
func AssignedBy(or *ast.OrExpr) (target *ast.ColName, ok bool) {
	before := or.Left
	if chain, ok := before.(*ast.OrExpr); ok {
		before = chain.Right
	}
	target, ok = before.(*ast.ColName)
	return target, ok && isMarker(or.Right, assignmentMarker) && IsVariable(target) && !strings.HasPrefix(target.String(), "@@")
}

// Assignment returns the sides of an assignment, if a chain of ORs is one.
func Assignment(or *ast.OrExpr) (target *ast.ColName, source ast.Expr, ok bool) {
	left, chained := or.Left.(*ast.OrExpr)
	if !chained {
		return nil, nil, false
	}
	if _, deeper := left.Left.(*ast.OrExpr); !deeper {
		target, ok = AssignedBy(left)
		return target, or.Right, ok
	}
	target, source, ok = Assignment(left)
	return target, &ast.OrExpr{Left: source, Right: or.Right}, ok
}

// WithoutFractionMarker returns the offset of a frame as it was written.
func WithoutFractionMarker(offset ast.Expr) ast.Expr {
	interval, ok := offset.(*ast.IntervalExpr)
	if !ok {
		return offset
	}
	if text, ok := interval.Expr.(*ast.SQLVal); ok && bytes.HasPrefix(text.Val, []byte(offsetMarker)) {
		return ast.NewFloatVal(text.Val[len(offsetMarker):])
	}
	return offset
}
