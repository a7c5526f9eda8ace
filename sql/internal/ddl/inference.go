package ddl

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// The digits that MySQL adds to those of an operand.
const (
	divisionDigits = 4
	sumDigits      = 22
)

// inference finds the shapes of the commonest expressions over the tables of a FROM.
type inference struct {
	from   fromFields
	finder fieldFinder
}

func (in inference) of(e ast.Expr) shape {
	switch n := bare(e).(type) {
	case *ast.ColName:
		fields := in.from.under(n.Qualifier.Name.String())
		if at := fieldNamed(fields, n.Name.String()); at >= 0 && !tree.IsVariable(n) {
			return fields[at].shape
		}
	case *ast.NullVal:
		return plainShape(value.KindNull, true)
	case ast.BoolVal, *ast.ExistsExpr, *ast.IsExpr:
		return conditionShape(false)
	case *ast.SQLVal:
		return shapeOfLiteral(n)
	case *ast.ComparisonExpr:
		return in.ofComparison(n)
	case *ast.RangeCond:
		return in.ofCondition(n.Left, n.From, n.To)
	case *ast.AndExpr:
		return in.ofCondition(n.Left, n.Right)
	case *ast.OrExpr:
		return in.ofCondition(n.Left, n.Right)
	case *ast.Subquery:
		if fields := in.finder.ofQuery(n.Select); len(fields) == 1 {
			return shapeOfSubquery(fields[0].shape)
		}
	case *ast.NotExpr:
		return in.ofCondition(n.Expr)
	case *ast.UnaryExpr:
		return in.ofUnary(n)
	case *ast.TrimExpr:
		return in.ofConcatenation([]shape{in.of(n.Str)})
	case *ast.BinaryExpr:
		return in.ofOperation(n)
	case *ast.CaseExpr:
		results := []ast.Expr{n.Else}
		if n.Else == nil {
			results[0] = &ast.NullVal{}
		}
		for _, when := range n.Whens {
			results = append(results, when.Val)
		}
		return merged(in.ofEach(results))
	case *ast.ConvertExpr:
		return in.ofCast(n)
	case *ast.FuncExpr:
		return in.ofCall(n)
	}
	return shape{}
}

func (in inference) ofEach(list []ast.Expr) []shape {
	shapes := make([]shape, len(list))
	for i, e := range list {
		shapes[i] = in.of(e)
	}
	return shapes
}

func allKnown(shapes []shape) bool {
	return !slices.ContainsFunc(shapes, func(s shape) bool { return !s.known })
}

func anyNullable(shapes []shape) bool {
	return slices.ContainsFunc(shapes, func(s shape) bool { return s.nullable })
}

func shapeOfLiteral(n *ast.SQLVal) shape {
	text, negative := strings.CutPrefix(string(n.Val), "-")
	whole, fraction, _ := strings.Cut(text, ".")
	switch {
	case n.Type == ast.StrVal:
		s := textShape(utf8.RuneCount(n.Val), false)
		s.known = s.length <= longestVarChar
		return s
	case n.Type != ast.IntVal && n.Type != ast.FloatVal, whole == "", len(whole) > 1 && whole[0] == '0':
		return shape{}
	case strings.ContainsAny(text, "eE"):
		return shape{known: !negative, kind: value.KindDouble, width: len(text)}
	case n.Type == ast.FloatVal:
		return decimalShape(len(whole)+len(fraction), len(fraction), false)
	}
	s := integerShape(len(whole), false, false)
	if !negative { // The sign is an operator.
		s.big = s.width > widestPlainInt
	}
	return s
}

func (in inference) ofComparison(n *ast.ComparisonExpr) shape {
	switch list, listed := n.Right.(ast.ValTuple); {
	case n.Operator == ast.NullSafeEqualStr:
		return conditionShape(false)
	case listed:
		return in.ofCondition(append([]ast.Expr{n.Left}, list...)...)
	case n.Operator == ast.RegexpStr || n.Operator == ast.NotRegexpStr:
		return shape{}
	}
	return in.ofCondition(n.Left, n.Right)
}

func (in inference) ofCondition(operands ...ast.Expr) shape {
	shapes := in.ofEach(operands)
	if !allKnown(shapes) {
		return shape{}
	}
	return conditionShape(anyNullable(shapes))
}

func (in inference) ofUnary(n *ast.UnaryExpr) shape {
	s := in.of(n.Expr)
	switch n.Operator {
	case ast.UPlusStr, ast.Utf8mb4Str:
		return s
	case ast.UMinusStr:
		if s.kind == value.KindUint {
			s.kind = value.KindInt
		}
		return ofMagnitude(s)
	}
	return shape{}
}

// ofMagnitude returns the shape of a function of a number that changes no more than its sign.
func ofMagnitude(s shape) shape {
	switch {
	case !s.isNumber():
		return shape{}
	case s.isInteger():
		return integerShape(s.length, s.kind == value.KindUint, s.nullable)
	case s.kind == value.KindDecimal:
		return decimalShape(s.length, s.scale, s.nullable)
	}
	return plainShape(value.KindDouble, s.nullable)
}

func (in inference) ofOperation(n *ast.BinaryExpr) shape {
	a, b := in.of(n.Left), in.of(n.Right)
	if _, interval := n.Right.(*ast.IntervalExpr); interval {
		return shape{known: a.known && a.kind.Dated(), kind: a.kind, nullable: true}
	}
	if n.Operator == ast.JSONExtractOp {
		return plainShape(value.KindJSON, true)
	}
	if n.Operator == ast.JSONUnquoteExtractOp {
		return shape{known: true, kind: value.KindText, nullable: true, opaque: true, model: &catalog.Column{Type: "longtext COLLATE utf8mb4_bin", Collation: "utf8mb4_bin"}}
	}
	if !a.isNumber() || !b.isNumber() {
		return shape{}
	}
	var digits, scale int
	nullable := a.nullable || b.nullable
	switch n.Operator {
	case ast.PlusStr, ast.MinusStr:
		scale = max(a.scale, b.scale)
		digits = max(a.length-a.scale, b.length-b.scale) + 1 + scale
	case ast.MultStr:
		digits, scale = a.length+b.length, a.scale+b.scale
	case ast.DivStr:
		digits, scale, nullable = a.length+b.scale+divisionDigits, a.scale+divisionDigits, true
	default:
		return shape{}
	}
	switch {
	case a.kind.Approximate() || b.kind.Approximate():
		return plainShape(value.KindDouble, nullable)
	case a.isInteger() && b.isInteger() && n.Operator != ast.DivStr:
		return integerShape(digits, a.kind == value.KindUint || b.kind == value.KindUint, nullable)
	}
	return decimalShape(digits, scale, nullable)
}

// merged returns the shape of a result that may be any of several.
func merged(results []shape) shape {
	nullable := anyNullable(results)
	results = slices.DeleteFunc(slices.Clone(results), func(s shape) bool { return s.known && s.kind == value.KindNull })
	var whole, scale, length, width, characters int
	kinds := map[value.Kind]bool{}
	for _, s := range results {
		if !s.known || s.opaque {
			return shape{}
		}
		kinds[s.kind] = true
		whole, scale = max(whole, s.length-s.scale), max(scale, s.scale)
		length, width = max(length, s.length), max(width, s.width)
		asText, _ := s.characters() // It counts only for the kinds whose length is known.
		characters = max(characters, asText)
	}
	only := func(allowed ...value.Kind) bool {
		return len(results) > 0 && !slices.ContainsFunc(results, func(s shape) bool { return !slices.Contains(allowed, s.kind) })
	}
	switch {
	case only(value.KindInt), only(value.KindUint):
		return shape{known: true, kind: results[0].kind, length: length, width: width, big: width > widestInt, nullable: nullable}
	case kinds[value.KindDecimal] && only(value.KindDecimal, value.KindInt, value.KindUint):
		return decimalShape(whole+scale, scale, nullable)
	case kinds[value.KindDouble] && only(value.KindDouble, value.KindDecimal, value.KindInt, value.KindUint):
		return plainShape(value.KindDouble, nullable)
	case kinds[value.KindText] && only(value.KindText, value.KindDecimal, value.KindInt, value.KindUint):
		return textShape(characters, nullable)
	case only(value.KindDate):
		return plainShape(value.KindDate, nullable)
	}
	return shape{}
}

func (in inference) ofCast(n *ast.ConvertExpr) shape {
	const bigintDigits = 20
	from := in.of(n.Expr)
	var s shape
	switch strings.ToLower(n.Type.Type) {
	case "date":
		return plainShape(value.KindDate, true)
	case "datetime":
		return plainShape(value.KindDateTime, true)
	case "time":
		return plainShape(value.KindTime, true)
	case "json":
		return plainShape(value.KindJSON, true)
	case "char":
		length, known := from.characters()
		s = textShape(size(n.Type.Length, length), in.finder.strict || from.nullable)
		s.known = s.known && (known || n.Type.Length != nil && (in.finder.strict || from.known))
		return s
	case "signed":
		s = integerShape(bigintDigits, false, from.nullable)
	case "unsigned":
		s = integerShape(bigintDigits+1, true, from.nullable)
	case "decimal":
		s = decimalShape(size(n.Type.Length, 10), size(n.Type.Scale, 0), from.nullable)
	case "double":
		s = plainShape(value.KindDouble, from.nullable)
	}
	s.known = s.known && from.known
	return s
}

func (in inference) ofCall(n *ast.FuncExpr) shape {
	const countDigits = 20
	var arguments []ast.Expr
	for _, argument := range n.Exprs {
		if e, ok := argument.(*ast.AliasedExpr); ok {
			arguments = append(arguments, e.Expr)
		}
	}
	args := in.ofEach(arguments)
	switch name := n.Name.Lowered(); name {
	case "count":
		return integerShape(countDigits, false, false)
	case "row_number", "rank", "dense_rank":
		return integerShape(countDigits+1, true, false)
	case "sum", "avg", "min", "max":
		if n.Over == nil || name == "sum" || name == "avg" {
			return shapeOfAggregate(name, args[0])
		}
	case "now", "current_timestamp":
		return plainShape(value.KindDateTime, false)
	case "curdate", "current_date":
		return plainShape(value.KindDate, false)
	case "date":
		if _, constant := arguments[0].(*ast.SQLVal); !constant { // That is also the tree of DATE '...', which cannot be NULL.
			return plainShape(value.KindDate, true)
		}
	case "year":
		s := plainShape(value.KindYear, true)
		s.opaque = true
		return s
	case "month", "day", "dayofmonth":
		return integerShape(len("31"), false, true)
	case "abs":
		return ofMagnitude(args[0])
	case "if":
		return merged(args[1:])
	case "coalesce", "ifnull":
		return shapeOfFirstPresent(name, args)
	case "round":
		return shapeOfRounded(args[0], arguments[1:])
	case "concat", "upper", "lower":
		return in.ofConcatenation(args)
	case "left":
		s := in.ofConcatenation(args[:1])
		count, constant := countOf(arguments[1])
		if s.known && constant {
			return textShape(min(s.length, count), s.nullable)
		}
	}
	return shape{}
}

// countOf returns the value of a literal that is a whole number, and not negative.
func countOf(e ast.Expr) (_ int, constant bool) {
	n, ok := e.(*ast.SQLVal)
	if !ok || n.Type != ast.IntVal {
		return 0, false
	}
	count, err := strconv.ParseUint(string(n.Val), 10, 31)
	return int(count), err == nil
}

func shapeOfAggregate(name string, of shape) shape {
	switch extreme := name == "min" || name == "max"; {
	case extreme && of.model != nil:
		of = of.withoutDefault()
		of.nullable = true
		return of
	case extreme && of.isInteger():
		model := &catalog.Column{Type: "bigint"}
		if of.kind == value.KindUint {
			model.Type += " unsigned"
		}
		return shape{known: of.known, kind: of.kind, nullable: true, model: model, opaque: true}
	case extreme && of.kind != value.KindDouble:
		of.nullable, of.big = true, false
		of.known = of.known && !of.opaque
		return of
	case !of.isNumber():
		return shape{}
	case of.kind.Approximate():
		return shape{known: true, kind: value.KindDouble, width: widestDouble, nullable: true}
	case name == "sum":
		return decimalShape(of.length+sumDigits, of.scale, true)
	}
	return decimalShape(of.length+divisionDigits, of.scale+divisionDigits, true)
}

func shapeOfSubquery(selected shape) shape {
	switch {
	case !selected.known || selected.opaque:
	case selected.isInteger():
		return shape{known: true, kind: selected.kind, length: selected.length, width: selected.width, big: selected.width > widestPlainInt, nullable: true}
	case selected.kind == value.KindDecimal:
		return decimalShape(selected.length, selected.scale, true)
	case selected.kind == value.KindText && selected.length <= longestVarChar:
		return textShape(selected.length, true)
	case selected.kind == value.KindDate:
		return plainShape(value.KindDate, true)
	}
	return shape{}
}

// shapeOfFirstPresent is for COALESCE and IFNULL.
func shapeOfFirstPresent(name string, args []shape) shape {
	s := merged(args)
	s.nullable = !slices.ContainsFunc(args, func(arg shape) bool { return !arg.nullable })
	if name == "ifnull" && s.kind == value.KindDouble {
		s.width = widestDouble
	}
	if name == "ifnull" && s.isInteger() { // It goes by its arguments' types, and that of any expression is BIGINT.
		s.big = true
		s.known = s.known && slices.ContainsFunc(args, func(arg shape) bool { return arg.model == nil && arg.isInteger() })
	}
	return s
}

func shapeOfRounded(s shape, places []ast.Expr) shape {
	scale, constant := 0, true
	if len(places) > 0 {
		scale, constant = countOf(places[0])
	}
	switch {
	case !s.isNumber() || !constant:
	case s.kind.Approximate():
		return plainShape(value.KindDouble, s.nullable)
	case s.kind == value.KindDecimal && scale < s.scale:
		return decimalShape(s.length-s.scale+1+scale, scale, s.nullable)
	case s.kind == value.KindDecimal:
		return decimalShape(s.length, s.scale, s.nullable)
	}
	return shape{}
}

// ofConcatenation is for a function whose text is as long as all of some arguments.
func (in inference) ofConcatenation(args []shape) shape {
	total := 0
	for _, arg := range args {
		length, known := arg.characters()
		if !known {
			return shape{}
		}
		total += length
	}
	return textShape(total, in.finder.strict || anyNullable(args))
}
