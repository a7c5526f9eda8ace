package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// alterTable returns how many rows MySQL would say that it copied.
func (s *statement) alterTable(n *ast.AlterTable) (copied uint64, _ error) {
	demanded := demandsOf(s.text)
	if err := demanded.checkClauses(n.Statements); err != nil {
		return 0, err
	}
	old, err := s.schema.tableNamed(n.Table)
	if err != nil {
		return 0, err
	}
	a := &alteration{draft: draftOf(s.ctx, old), text: s.text}
	if err := a.alter(n.Statements); err != nil {
		return 0, err
	}
	if a.forced || a.setsOptions || slices.ContainsFunc(n.Statements, editsDefinition) {
		if err := checkDateDefaults(a.draft); err != nil {
			return 0, err
		}
	}
	diff := tableDiff{draft: a.draft, forced: a.forced, setsOptions: a.setsOptions, copyDemanded: demanded.algorithm == "COPY"}
	m := &migration{diff, s.schema, demanded}
	copied, err = m.run()
	for _, clause := range n.Statements {
		if err != nil || clause.Action != ast.RenameStr {
			continue
		}
		to := clause.ToTables[0]
		if to.Name.String() != old.Name || !strings.EqualFold(cmp.Or(to.DbQualifier.String(), s.ctx.GetCurrentDatabase()), old.Database) {
			return copied, s.schema.rename(s.schema.catalog().Find(old.Key()), to)
		}
	}
	return copied, err
}

// editsDefinition reports whether MySQL makes a table's definition anew for a clause.
func editsDefinition(clause *ast.DDL) bool {
	togglesKeys := clause.IndexSpec != nil && slices.Contains([]string{"disable", "enable"}, strings.ToLower(clause.IndexSpec.Action))
	return clause.Action != ast.RenameStr && !togglesKeys
}

// alteration applies the clauses of ALTER TABLE to a draft.
type alteration struct {
	*draft
	text tree.Text
	// forced is set if a clause asks for the table to be rebuilt.
	forced bool
	// setsOptions is set if a clause gives the table a comment or a character set, even the one that it has.
	setsOptions bool
}

// alter edits a draft. As in MySQL, the order of unlike clauses does not matter: what is
// dropped or changed goes by its old name, and what is added sees the new names.
func (a *alteration) alter(clauses []*ast.DDL) error {
	each := func(edit func(*ast.DDL) error) func() error {
		return func() error {
			for _, clause := range clauses {
				if err := edit(clause); err != nil {
					return err
				}
			}
			return nil
		}
	}
	for _, step := range []func() error{
		a.alterUnparsed, each(a.alterOptions), each(a.dropElement), each(a.changeColumn), each(a.placeColumn),
		a.checkColumnNames, a.followColumns, each(a.renameIndex), each(a.addElement),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// alterUnparsed acts on the clauses that the parser's tree has nothing of.
func (a *alteration) alterUnparsed() error {
	var last [3]int
	for token, text := range a.text.Tokens() {
		option := last[2] == '=' && last[1] != ast.ID
		switch {
		case token == ast.FORCE:
			a.forced = true
		case last[2] == ast.ENGINE && strings.EqualFold(text, "InnoDB"), option && last[1] == ast.ENGINE:
			a.forced = true
			if err := checkEngine(a.ctx, text); err != nil {
				return err
			}
		case last[0] == ast.ALTER && (last[1] == ast.CHECK || last[1] == ast.CONSTRAINT):
			return supported.Refusal("ALTER CHECK, unlike dropping a check and adding it again,")
		case option && slices.Contains([]int{ast.ENCRYPTION, ast.ENCRYPTED, ast.DIRECTORY}, last[1]), token == ast.TABLESPACE:
			return supported.Refusal("changing how a table's files are kept")
		}
		last = [3]int{last[1], last[2], token}
	}
	return nil
}

func (a *alteration) alterOptions(clause *ast.DDL) (err error) {
	a.setsOptions = a.setsOptions || clause.AlterCommentSpec != nil || clause.AlterCollationSpec != nil
	switch {
	case clause.AlterCommentSpec != nil:
		a.table.Comment = clause.AlterCommentSpec.Comment
	case clause.AutoIncSpec != nil:
		a.autoIncrement, err = strconv.ParseUint(ast.String(clause.AutoIncSpec.Value), 10, 64)
		if err != nil {
			return sqlerr.Syntax.New("AUTO_INCREMENT needs a whole number")
		}
		a.autoIncrement = max(a.autoIncrement, 1)
	case clause.AlterCollationSpec != nil:
		a.table.Collation, err = collationOf(clause.AlterCollationSpec.CharacterSet, clause.AlterCollationSpec.Collation, a.table.Collation)
		if err == nil && a.text.Has(ast.CONVERT, ast.TO) {
			err = a.convert()
		}
	}
	return err
}

// convert gives all columns of text the table's collation.
func (a *alteration) convert() error {
	for _, c := range a.columns {
		t := value.TypeOf(c.typ)
		if c.System || !t.Kind.Textual() || t.Binary() {
			continue
		}
		c.Collation, c.defined = a.table.Collation, true
		var err error
		switch {
		case t.Kind == value.KindEnum:
			err = setMembers(&c.Column, c.Type, c.Members)
		case types.IsTextBlob(c.typ):
			c.SetBlob(catalog.BlobBytes(c.Type) / t.Collation.MaxBytes() * widthOf(c.Collation))
		default:
			err = setLength(&c.Column, strings.HasPrefix(c.Type, "var"), t.Length)
		}
		if err := cmp.Or(err, c.resolve()); err != nil {
			return err
		}
	}
	return nil
}

func (a *alteration) dropElement(clause *ast.DDL) error {
	switch {
	case clause.ColumnAction == ast.DropStr:
		return a.dropColumn(clause.Column.String())
	case clause.IndexSpec != nil && clause.IndexSpec.Action == ast.DropStr:
		name := clause.IndexSpec.ToName.String()
		if clause.IndexSpec.Type == ast.PrimaryStr {
			name = "PRIMARY"
		}
		if !a.dropKey(name) && (a.old.IndexNamed(name) < 0 || len(a.columns) == len(a.old.Columns)) {
			return failUnless(a.ctx, clause.IfExists, sqlerr.CantDrop.New(name))
		}
	case clause.ConstraintAction == ast.DropStr:
		return a.dropConstraint(clause.TableSpec.Constraints[0])
	case clause.ConstraintAction == ast.RenameStr:
		return supported.Refusal("RENAME CONSTRAINT")
	}
	return nil
}

// dropKey reports whether there was a key with the name.
func (a *alteration) dropKey(name string) bool {
	if strings.EqualFold(name, "primary") && a.primary != nil {
		a.primary = nil
		return true
	}
	at := a.indexNamed(name)
	if at >= 0 {
		a.dropIndex(at)
	}
	return at >= 0
}

// dropColumn also takes the column out of its keys, and drops the checks that read only it.
func (a *alteration) dropColumn(name string) error {
	c := a.column(name)
	if c == nil {
		return sqlerr.CantDrop.New(name)
	}
	a.columns = slices.DeleteFunc(a.columns, func(other *column) bool { return other == c })
	for _, x := range a.keys() {
		x.parts = slices.DeleteFunc(x.parts, func(p part) bool { return p.column == c })
	}
	if a.primary != nil && len(a.primary.parts) == 0 {
		a.primary = nil
	}
	a.indexes = slices.DeleteFunc(a.indexes, func(x *index) bool { return len(x.parts) == 0 })
	a.table.Checks = slices.DeleteFunc(a.table.Checks, func(check sql.CheckDefinition) bool {
		read := catalog.ContentsOf(check.CheckExpression).Columns
		return len(read) > 0 && !slices.ContainsFunc(read, func(other string) bool { return !strings.EqualFold(other, name) })
	})
	return nil
}

func (a *alteration) dropConstraint(def *ast.ConstraintDefinition) error {
	check, fk := checkNamed(a.table.Checks, def.Name), foreignKeyNamed(a.table.ForeignKeys, def.Name)
	unique := strings.EqualFold(def.Name, "primary") && a.primary != nil || a.indexNamed(def.Name) >= 0 && a.indexes[a.indexNamed(def.Name)].Unique
	switch def.Details.(type) {
	case *ast.CheckConstraintDefinition:
		if check < 0 && checkNamed(a.old.Checks, def.Name) < 0 {
			return sqlerr.UnknownCheck.New(def.Name)
		}
		fk, unique = -1, false
	case *ast.ForeignKeyDefinition:
		if fk < 0 {
			return sqlerr.CantDrop.New(def.Name)
		}
		check, unique = -1, false
	default:
		if check < 0 && fk < 0 && !unique && checkNamed(a.old.Checks, def.Name) < 0 {
			return sqlerr.UnknownConstraint.New(def.Name)
		}
	}
	switch {
	case check >= 0 && fk >= 0, unique && max(check, fk) >= 0:
		return sqlerr.AmbiguousConstraint.New(def.Name)
	case check >= 0:
		a.table.Checks = slices.Delete(a.table.Checks, check, check+1)
	case fk >= 0:
		a.table.ForeignKeys = slices.Delete(a.table.ForeignKeys, fk, fk+1)
	case unique:
		a.dropKey(def.Name)
	}
	return nil
}

func redefines(clause *ast.DDL) bool {
	return clause.ColumnAction == ast.ModifyStr || clause.ColumnAction == ast.ChangeStr
}

// changeColumn acts on a clause that changes a column of the old table.
func (a *alteration) changeColumn(clause *ast.DDL) error {
	name := clause.Column.String()
	if clause.DefaultSpec != nil {
		name = clause.DefaultSpec.Column.String()
	} else if !redefines(clause) && clause.ColumnAction != ast.RenameStr {
		return nil
	}
	c := a.columnFormerlyNamed(name)
	switch {
	case c == nil, c.Name != a.old.Columns[c.from].Name:
		return sqlerr.UnknownColumn.New(name, a.old.Name)
	case clause.DefaultSpec != nil && clause.DefaultSpec.Action == ast.DropStr:
		c.Default, c.NoDefault, c.UnlistedDefault = "", c.Nullable, false
		return nil
	case clause.DefaultSpec != nil:
		c.NoDefault, c.UnlistedDefault, c.defaultSet = false, false, true
		return c.setDefault(a.ctx, clause.DefaultSpec.Value)
	case clause.ColumnAction == ast.RenameStr:
		c.Name = clause.ToColumn.String()
		return checkColumnName(c.Name)
	}
	changed, err := newColumn(a.ctx, clause.TableSpec.Columns[0], a.table.Collation)
	if err != nil {
		return err
	}
	if changed.Virtual != c.Virtual {
		return sqlerr.GeneratedMisuse.New("Changing the STORED status")
	}
	changed.from, changed.Materialized = c.from, c.Materialized
	*c = *changed
	return nil
}

// placeColumn adds a column, or moves one.
func (a *alteration) placeColumn(clause *ast.DDL) (err error) {
	var c *column
	switch {
	case clause.ColumnAction == ast.AddStr:
		c, err = newColumn(a.ctx, clause.TableSpec.Columns[0], a.table.Collation)
		if err != nil {
			return err
		}
	case redefines(clause) && clause.ColumnOrder != nil:
		c = a.columnFormerlyNamed(clause.Column.String())
		a.columns = slices.DeleteFunc(a.columns, func(other *column) bool { return other == c })
	default:
		return nil
	}
	at := a.visibleColumns()
	switch order := clause.ColumnOrder; {
	case order == nil:
	case order.First:
		at = 0
	case a.column(order.AfterColumn.String()) == nil:
		return sqlerr.UnknownColumn.New(order.AfterColumn.String(), a.old.Name)
	default:
		at = a.position(a.column(order.AfterColumn.String())) + 1
	}
	a.columns = slices.Insert(a.columns, at, c)
	return nil
}

// followColumns brings up to date what names the old table's columns, or depends on their types.
func (a *alteration) followColumns() error {
	for _, old := range a.old.Columns {
		if !old.System {
			if err := a.checkUnread(old.Name); err != nil {
				return err
			}
		}
	}
	for i := range a.table.ForeignKeys {
		fk := &a.table.ForeignKeys[i]
		if at := slices.IndexFunc(fk.Columns, func(name string) bool { return a.columnFormerlyNamed(name) == nil }); at >= 0 {
			return sqlerr.DropsChildColumn.New(fk.Columns[at], fk.Name)
		}
		fk.Columns = a.renamed(fk.Columns)
		if catalog.NameOf(fk.ParentDatabase, fk.ParentTable) == a.old.Key() {
			fk.ParentColumns = a.renamed(fk.ParentColumns)
		}
	}
	if err := a.checkComparedAlike(); err != nil {
		return err
	}
	for _, c := range a.columns {
		if c.System && a.readsDefined(c.Generated) {
			c.defined = true
			if _, err := a.retype(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *alteration) renameIndex(clause *ast.DDL) error {
	if clause.IndexSpec == nil || clause.IndexSpec.Action != ast.RenameStr {
		return nil
	}
	from, to := clause.IndexSpec.FromName.String(), clause.IndexSpec.ToName.String()
	if err := cmp.Or(checkIndexName(from), checkIndexName(to)); err != nil {
		return err
	}
	old := a.old.IndexNamed(from)
	at := slices.IndexFunc(a.indexes, func(x *index) bool { return old >= 0 && x.ID == a.old.Indexes[old].ID })
	if at < 0 {
		return sqlerr.NoSuchKey.New(from, a.old.Name)
	}
	a.indexes[at].Name, a.indexes[at].Implied = to, false
	return nil
}

func (a *alteration) addElement(clause *ast.DDL) error {
	switch spec := clause.IndexSpec; {
	case clause.ColumnAction == ast.AddStr || redefines(clause):
		def := clause.TableSpec.Columns[0]
		return a.addColumnConstraints(a.column(def.Name.String()), def.Type)
	case clause.ConstraintAction == ast.AddStr:
		return a.addConstraint(clause.TableSpec.Constraints[0])
	case spec == nil || spec.Action != ast.CreateStr:
		return nil
	case spec.Type != "" && spec.Type != ast.UniqueStr && spec.Type != ast.PrimaryStr:
		return supported.Refusal("a " + spec.Type + " index")
	case clause.IfNotExists && a.indexNamed(spec.ToName.String()) >= 0:
		return failUnless(a.ctx, true, sqlerr.DuplicateKey.New(spec.ToName.String()))
	default:
		return a.addKey(keyDefinition{
			name: spec.ToName.String(), primary: spec.Type == ast.PrimaryStr, unique: spec.Type != "", fields: spec.Fields, options: spec.Options,
		})
	}
}

// checkUnread fails if an expression of the draft reads a column whose name is gone.
func (a *alteration) checkUnread(name string) error {
	if a.column(name) != nil {
		return nil
	}
	for _, check := range a.table.Checks {
		if catalog.ContentsOf(check.CheckExpression).Reads(name) {
			return sqlerr.CheckDepends.New(check.Name, name)
		}
	}
	for _, c := range a.columns {
		switch {
		case c.defined:
		case catalog.ContentsOf(c.Generated).Reads(name) && c.System:
			return sqlerr.IndexDepends.New(name)
		case catalog.ContentsOf(c.Generated).Reads(name):
			return sqlerr.GeneratedDepends.New(name)
		case c.ComputedDefault() && catalog.ContentsOf(c.Default).Reads(name):
			return sqlerr.DefaultDepends.New(name)
		}
	}
	return nil
}
