package query

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// variables is the user variables that a statement assigns with :=, by their names in lower case.
// It keeps their values while it runs. Any other variable is a constant to it.
//
// MySQL leaves the order of assignments undefined. They are accepted only where it is plain: in a
// select list, which is computed from left to right for each row of the result.
type variables map[string]*variable

type variable struct {
	name    string
	current value.Value
	// typ is that of the last assignment that was run. Before one, assigned is unset.
	typ      value.Type
	assigned bool
	// hasAssignment is set once an assignment to it has been bound, which is before any is run.
	hasAssignment bool
}

// assignedIn returns the variables that a query assigns.
func assignedIn(query ast.SelectStatement, text string) (all variables) {
	if !strings.Contains(text, ":=") {
		return nil
	}
	all = variables{}
	for _, or := range tree.All[*ast.OrExpr](query) {
		if target, ok := tree.AssignedBy(or); ok {
			name := variableName(target)
			all[name] = &variable{name: name}
		}
	}
	return all
}

func variableName(name *ast.ColName) string {
	return strings.ToLower(strings.TrimPrefix(name.String(), "@"))
}

// read binds a variable that the statement assigns, or returns nil.
func (vs variables) read(s scope, name *ast.ColName) (*expr, error) {
	v := vs[variableName(name)]
	if v == nil {
		return nil, nil
	}
	if err := allowVariable(s); err != nil {
		return nil, err
	}
	built, err := scalar.Build(s.ctx, name, func(ast.Expr) (sql.Expression, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	before := compile(s.ctx, built)
	if declared, _, _ := s.ctx.GetUserVariable(s.ctx, v.name); declared != nil {
		return v.reader(before, before.typ), nil
	}
	// One that was never set is text once an assignment to it has been bound. Until then it has no type.
	asText := value.TextType(s.env.Collation(), value.Implicit, value.MaxLength)
	e := v.reader(before, asText)
	if !v.hasAssignment {
		e.withType = func(derived value.Type) (*expr, error) {
			switch {
			case derived.Kind.Textual():
				derived = asText
			case !derived.Kind.Numeric() || derived.Kind == value.KindYear || derived.Kind == value.KindBit:
				return nil, supported.Refusal("a variable that := assigns and was never set, beside a value of type " + derived.Kind.String() + ",")
			}
			typed := v.reader(before, derived)
			typed.source = name
			return typed, nil
		}
	}
	return e, nil
}

// reader returns what reads a variable, given its value before the statement. As in MySQL, its type
// is fixed before any assignment. An operation converts a number of another type as it needs, so
// that a sum which starts at 0 can add decimals.
func (v *variable) reader(before *expr, typ value.Type) *expr {
	unconverted := func(env *value.Env) value.Value {
		switch {
		case !v.assigned:
			return before.eval(env)
		case v.current.IsNull(), v.current.Kind().Numeric() && typ.Kind.Numeric():
			return v.current
		case typ.Kind == value.KindText:
			return env.Convert(v.current, typ)
		}
		return env.Fail(supported.Refusal("reading a variable after := has changed it from a number to text"))
	}
	converted := func(env *value.Env) value.Value { return env.Convert(unconverted(env), typ) }
	return &expr{typ: typ, nullable: true, uses: uses{{kind: useVolatile}}, eval: converted, asOperand: unconverted}
}

// bindAssignment binds what the parser takes for an OR, if that is an assignment, or returns nil.
func (vs variables) bindAssignment(s scope, or *ast.OrExpr) (*expr, error) {
	if len(vs) == 0 {
		return nil, nil
	}
	target, source, ok := tree.Assignment(or)
	if !ok {
		return nil, nil
	}
	if err := allowVariable(s); err != nil {
		return nil, err
	}
	e, err := bindExpr(s, source)
	if err != nil {
		return nil, err
	}
	typ := e.typ
	typ.Declared, typ.Boolean = nil, false
	if k := typ.Kind; k != value.KindInt && k != value.KindUint && k != value.KindDecimal && k != value.KindDouble && k != value.KindText && k != value.KindNull {
		return nil, supported.Refusal("assigning a value of type " + k.String() + " with :=")
	}
	v := vs[variableName(target)]
	v.hasAssignment = true
	return &expr{typ: typ, nullable: true, uses: append(slices.Clip(e.uses), use{kind: useVolatile}), eval: func(env *value.Env) value.Value {
		v.current, v.typ, v.assigned = e.eval(env), typ, true
		if v.current.Kind() == value.KindDecimal { // A variable does not pad a decimal with zeros.
			v.current = v.current.WithScale(min(v.current.Scale(), value.Decimal(env.Decimal(v.current)).Scale()))
		}
		return v.current
	}}, nil
}

func allowVariable(s scope) error {
	if s.clause != selectClause || s.inAggregate || s.inWindow || s.outer != nil {
		return supported.Refusal("a variable that := assigns, other than in the select list of a query or a derived table,")
	}
	s.block.assigns = true
	return nil
}

// checkAssignments refuses a block in which MySQL's plan decides the order of the assignments.
func checkAssignments(b *block) error {
	if !b.assigns {
		return nil
	}
	tables := 0
	for _, s := range b.sources {
		if !initializes(s) {
			tables++
		}
	}
	unordered := len(b.grouping.keys) > 0 || b.windows.present() || b.distinct || b.countsAll
	if unordered || len(b.orderBy) > 0 && (tables > 1 || slices.ContainsFunc(b.orderBy, func(key sortKey) bool { return key.column == nil })) {
		return supported.Refusal(":= with GROUP BY, DISTINCT, a window, or an ORDER BY other than of one table's columns,")
	}
	return nil
}

// initializes reports whether a table is such as (SELECT @n := 0). It is computed before any other.
func initializes(s *source) bool {
	inner, ok := blockOf(s.derived)
	return ok && inner.assigns && len(inner.sources) == 0
}

// Assignment is the value that a query has left in a user variable.
type Assignment struct {
	Name  string
	Value value.Value
	Type  value.Type
}

// Assignments returns what the runs so far have assigned. The caller stores it in the session.
func (p *Plan) Assignments() (all []Assignment) {
	for _, v := range p.statement.variables {
		if v.assigned {
			all = append(all, Assignment{v.name, v.current, v.typ})
		}
	}
	return all
}
