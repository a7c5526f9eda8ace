package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// addColumnConstraints adds the keys and the check that a column's own definition gives it. As in MySQL,
// a REFERENCES there has no effect.
func (d *draft) addColumnConstraints(c *column, t ast.ColumnType) error {
	if t.KeyOpt != 0 {
		// The parser does not export its constants for these, but prints them.
		printed := ast.String(&ast.ColumnType{Type: "int", KeyOpt: t.KeyOpt})
		key := keyDefinition{primary: !strings.Contains(printed, "unique"), unique: true, fields: []*ast.IndexField{{Column: ast.NewColIdent(c.Name)}}}
		if err := d.addKey(key); err != nil {
			return err
		}
		if key.primary { // An index on an expression of the column sees this, and not a PRIMARY KEY that stands apart.
			c.Nullable = false
		}
	}
	if t.Constraint == nil {
		return nil
	}
	return d.addCheck(t.Constraint.Name, t.Constraint.Details.(*ast.CheckConstraintDefinition), c)
}

func (d *draft) addConstraint(def *ast.ConstraintDefinition) error {
	if fk, ok := def.Details.(*ast.ForeignKeyDefinition); ok {
		return d.addForeignKey(def.Name, fk)
	}
	return d.addCheck(def.Name, def.Details.(*ast.CheckConstraintDefinition), nil)
}

const checkInfix = "_chk_"

// checkComparedAlike refuses to change a column that a check reads to a TIME or a YEAR, or from one.
// MySQL converts the check's constants to such a type, and saves them so.
func (a *alteration) checkComparedAlike() error {
	converts := func(k value.Kind) bool { return k == value.KindTime || k == value.KindYear }
	for _, c := range a.columns {
		if !c.defined || c.from < 0 {
			continue
		}
		from, to := value.TypeOf(a.old.Schema.Schema[c.from].Type).Kind, value.TypeOf(c.typ).Kind
		read := func(check sql.CheckDefinition) bool { return catalog.ContentsOf(check.CheckExpression).Reads(c.Name) }
		if from != to && (converts(from) || converts(to)) && slices.ContainsFunc(a.table.Checks, read) {
			return supported.Refusal(fmt.Sprintf("changing a column that a check reads from %s to %s", from, to))
		}
	}
	return nil
}

func checkNamed(checks []sql.CheckDefinition, name string) int {
	return slices.IndexFunc(checks, func(c sql.CheckDefinition) bool { return strings.EqualFold(c.Name, name) })
}

// addCheck adds a check of the table or, unless that is nil, of one column.
func (d *draft) addCheck(name string, def *ast.CheckConstraintDefinition, of *column) error {
	if name == "" {
		var names []string
		if d.old != nil {
			for _, c := range d.table.Checks {
				names = append(names, c.Name)
			}
		}
		name = nextName(d.table.Name+checkInfix, append(names, d.generatedNames...))
		d.generatedNames = append(d.generatedNames, name)
	}
	text, err := save(bracketed(def.Expr))
	switch {
	case err != nil:
		return err
	case of != nil && slices.ContainsFunc(catalog.ContentsOf(text).Columns, func(read string) bool { return !strings.EqualFold(read, of.Name) }):
		return sqlerr.CheckOfOtherColumn.New(name)
	case !isCondition(def.Expr):
		return sqlerr.CheckNotBoolean.New(name)
	case checkNamed(d.table.Checks, name) >= 0:
		return sqlerr.DuplicateCheck.New(name)
	}
	d.table.Checks = append(d.table.Checks, sql.CheckDefinition{Name: name, CheckExpression: text, Enforced: def.Enforced})
	d.newChecks = append(d.newChecks, name)
	return cmp.Or(checkName(name, sqlerr.WrongIndex), d.checkExpression(text, name, 0, checkRules))
}

func isCondition(e ast.Expr) bool {
	switch e := bare(e).(type) {
	case *ast.FuncExpr:
		return slices.Contains([]string{"isnull", "json_contains", "json_contains_path", "json_overlaps", "json_valid", "regexp_like", "strcmp"}, e.Name.Lowered())
	case *ast.UnaryExpr:
		return e.Operator == ast.BangStr
	case *ast.ComparisonExpr, *ast.AndExpr, *ast.OrExpr, *ast.XorExpr, *ast.NotExpr, *ast.RangeCond, *ast.IsExpr, *ast.ExistsExpr, ast.BoolVal:
		return true
	}
	return false
}

// nextName returns a prefix with a number above those that it has among some names.
func nextName(prefix string, names []string) string {
	greatest := 0
	for _, name := range names {
		if suffix, ok := strings.CutPrefix(name, prefix); ok {
			n, _ := strconv.Atoi(suffix)
			greatest = max(greatest, n)
		}
	}
	return prefix + strconv.Itoa(greatest+1)
}

const foreignKeyInfix = "_ibfk_"

var actions = map[ast.ReferenceAction]sql.ForeignKeyReferentialAction{
	ast.DefaultAction: sql.ForeignKeyReferentialAction_DefaultAction,
	ast.Restrict:      sql.ForeignKeyReferentialAction_Restrict,
	ast.NoAction:      sql.ForeignKeyReferentialAction_NoAction,
	ast.Cascade:       cascade,
	ast.SetNull:       setNull,
}

func foreignKeyNamed(fks []sql.ForeignKeyConstraint, name string) int {
	return slices.IndexFunc(fks, func(fk sql.ForeignKeyConstraint) bool { return strings.EqualFold(fk.Name, name) })
}

// addForeignKey also adds an index for it, which goes again if another can serve.
func (d *draft) addForeignKey(name string, def *ast.ForeignKeyDefinition) error {
	switch {
	case def.OnDelete == ast.SetDefault || def.OnUpdate == ast.SetDefault:
		return supported.Refusal("SET DEFAULT, in a foreign key,")
	case len(def.Source) != len(def.ReferencedColumns):
		return sqlerr.ForeignKeyMismatch.New(cmp.Or(name, "foreign key without name"))
	}
	key := keyDefinition{name: cmp.Or(name, def.Index), implied: true}
	fk := sql.ForeignKeyConstraint{
		Name: name, Database: d.table.Database, Table: d.table.Name, IsResolved: true,
		ParentDatabase: cmp.Or(def.ReferencedTable.DbQualifier.String(), d.table.Database), ParentTable: def.ReferencedTable.Name.String(),
		OnDelete: actions[def.OnDelete], OnUpdate: actions[def.OnUpdate],
	}
	for n, source := range def.Source {
		c := d.column(source.String())
		if c == nil {
			return sqlerr.UnknownKeyColumn.New(source.String())
		}
		key.fields = append(key.fields, &ast.IndexField{Column: source})
		fk.Columns, fk.ParentColumns = append(fk.Columns, c.Name), append(fk.ParentColumns, def.ReferencedColumns[n].String())
	}
	if name == "" {
		var names []string
		for _, other := range d.table.ForeignKeys {
			names = append(names, other.Name)
		}
		fk.Name = nextName(d.table.Name+foreignKeyInfix, names)
	}
	if foreignKeyNamed(d.table.ForeignKeys, fk.Name) >= 0 {
		return sqlerr.DuplicateForeignKey.New(fk.Name)
	}
	d.table.ForeignKeys, d.newForeignKeys = append(d.table.ForeignKeys, fk), append(d.newForeignKeys, fk.Name)
	return cmp.Or(checkName(fk.Name, sqlerr.WrongIndex), d.addKey(key))
}
