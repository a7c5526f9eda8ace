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
	"github.com/shardd/shardd/sql/internal/value"
)

// alterTable returns how many rows MySQL would say that it copied.
func (s *statement) alterTable(n *ast.AlterTable) (copied uint64, _ error) {
	old, err := s.tableNamed(n.Table)
	if err != nil {
		return 0, err
	}
	d := s.draftOf(old)
	if err := d.alter(n.Statements); err != nil {
		return 0, err
	}
	copied, err = d.apply()
	for _, clause := range n.Statements {
		if err == nil && clause.Action == ast.RenameStr && clause.ToTables[0].Name.String() != old.Name {
			return copied, s.rename(s.catalog().Find(old.Key()), clause.ToTables[0])
		}
	}
	return copied, err
}

// alter edits a draft. As in MySQL, the order of unlike clauses does not matter: what is
// dropped or changed goes by its old name, and what is added sees the new names.
func (d *draft) alter(clauses []*ast.DDL) error {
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
		d.alterUnparsed, each(d.alterOptions), each(d.dropElement), each(d.changeColumn), each(d.placeColumn),
		d.checkColumnNames, d.followColumns, each(d.renameIndex), each(d.addElement),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// alterUnparsed acts on the clauses that the parser's tree has nothing of.
func (d *draft) alterUnparsed() error {
	var last [3]int
	for token, text := range d.s.text.Tokens() {
		option := last[2] == '=' && last[1] != ast.ID
		switch {
		case token == ast.FORCE:
			d.rebuild = true
		case last[2] == ast.ENGINE && strings.EqualFold(text, "InnoDB"), option && last[1] == ast.ENGINE:
			d.rebuild = true
			if err := d.s.checkEngine(text); err != nil {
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

func (d *draft) alterOptions(clause *ast.DDL) (err error) {
	switch {
	case clause.AlterCommentSpec != nil:
		d.table.Comment = clause.AlterCommentSpec.Comment
	case clause.AutoIncSpec != nil:
		d.next, err = strconv.ParseUint(ast.String(clause.AutoIncSpec.Value), 10, 64)
		if err != nil {
			return sqlerr.Syntax.New("AUTO_INCREMENT needs a whole number")
		}
		d.next = max(d.next, 1)
	case clause.AlterCollationSpec != nil:
		d.table.Collation, err = collationOf(clause.AlterCollationSpec.CharacterSet, clause.AlterCollationSpec.Collation, d.table.Collation)
		if err == nil && d.s.text.Has(ast.CONVERT, ast.TO) {
			err = d.convert()
		}
	}
	return err
}

// convert gives all columns of text the table's collation.
func (d *draft) convert() error {
	for _, c := range d.columns {
		t := value.TypeOf(c.typ)
		if c.System || !t.Kind.Textual() || t.Binary() {
			continue
		}
		c.Collation, c.defined = d.table.Collation, true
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

func (d *draft) dropElement(clause *ast.DDL) error {
	switch {
	case clause.ColumnAction == ast.DropStr:
		return d.dropColumn(clause.Column.String())
	case clause.IndexSpec != nil && clause.IndexSpec.Action == ast.DropStr:
		name := clause.IndexSpec.ToName.String()
		if clause.IndexSpec.Type == ast.PrimaryStr {
			name = "PRIMARY"
		}
		if !d.dropKey(name) && (d.old.IndexNamed(name) < 0 || len(d.columns) == len(d.old.Columns)) {
			return d.s.unless(clause.IfExists, sqlerr.CantDrop.New(name))
		}
	case clause.ConstraintAction == ast.DropStr:
		return d.dropConstraint(clause.TableSpec.Constraints[0])
	case clause.ConstraintAction == ast.RenameStr:
		return supported.Refusal("RENAME CONSTRAINT")
	}
	return nil
}

// dropKey reports whether there was a key with the name.
func (d *draft) dropKey(name string) bool {
	if strings.EqualFold(name, "primary") && d.primary != nil {
		d.primary = nil
		return true
	}
	at := d.indexNamed(name)
	if at >= 0 {
		d.dropIndex(at)
	}
	return at >= 0
}

// dropColumn also takes the column out of its keys, and drops the checks that read only it.
func (d *draft) dropColumn(name string) error {
	c := d.column(name)
	if c == nil {
		return sqlerr.CantDrop.New(name)
	}
	d.columns = slices.DeleteFunc(d.columns, func(other *column) bool { return other == c })
	for _, x := range d.keys() {
		x.parts = slices.DeleteFunc(x.parts, func(p part) bool { return p.column == c })
	}
	if d.primary != nil && len(d.primary.parts) == 0 {
		d.primary = nil
	}
	d.indexes = slices.DeleteFunc(d.indexes, func(x *index) bool { return len(x.parts) == 0 })
	d.table.Checks = slices.DeleteFunc(d.table.Checks, func(check sql.CheckDefinition) bool {
		read := catalog.ContentsOf(check.CheckExpression).Columns
		return len(read) > 0 && !slices.ContainsFunc(read, func(other string) bool { return !strings.EqualFold(other, name) })
	})
	return nil
}

func (d *draft) dropConstraint(def *ast.ConstraintDefinition) error {
	check, fk := checkNamed(d.table.Checks, def.Name), foreignKeyNamed(d.table.ForeignKeys, def.Name)
	unique := strings.EqualFold(def.Name, "primary") && d.primary != nil || d.indexNamed(def.Name) >= 0 && d.indexes[d.indexNamed(def.Name)].Unique
	switch def.Details.(type) {
	case *ast.CheckConstraintDefinition:
		if check < 0 && checkNamed(d.old.Checks, def.Name) < 0 {
			return sqlerr.UnknownCheck.New(def.Name)
		}
		fk, unique = -1, false
	case *ast.ForeignKeyDefinition:
		if fk < 0 {
			return sqlerr.CantDrop.New(def.Name)
		}
		check, unique = -1, false
	default:
		if check < 0 && fk < 0 && !unique && checkNamed(d.old.Checks, def.Name) < 0 {
			return sqlerr.UnknownConstraint.New(def.Name)
		}
	}
	switch {
	case check >= 0 && fk >= 0, unique && max(check, fk) >= 0:
		return sqlerr.AmbiguousConstraint.New(def.Name)
	case check >= 0:
		d.table.Checks = slices.Delete(d.table.Checks, check, check+1)
	case fk >= 0:
		d.table.ForeignKeys = slices.Delete(d.table.ForeignKeys, fk, fk+1)
	case unique:
		d.dropKey(def.Name)
	}
	return nil
}

func redefines(clause *ast.DDL) bool {
	return clause.ColumnAction == ast.ModifyStr || clause.ColumnAction == ast.ChangeStr
}

// changeColumn acts on a clause that changes a column of the old table.
func (d *draft) changeColumn(clause *ast.DDL) error {
	name := clause.Column.String()
	if clause.DefaultSpec != nil {
		name = clause.DefaultSpec.Column.String()
	} else if !redefines(clause) && clause.ColumnAction != ast.RenameStr {
		return nil
	}
	c := d.survivor(name)
	switch {
	case c == nil, c.Name != d.old.Columns[c.from].Name:
		return sqlerr.UnknownColumn.New(name, d.old.Name)
	case clause.DefaultSpec != nil && clause.DefaultSpec.Action == ast.DropStr:
		c.Default, c.NoDefault = "", c.Nullable
		return nil
	case clause.DefaultSpec != nil:
		c.NoDefault = false
		return d.setDefault(c, clause.DefaultSpec.Value)
	case clause.ColumnAction == ast.RenameStr:
		c.Name = clause.ToColumn.String()
		return checkColumnName(c.Name)
	}
	changed, err := d.newColumn(clause.TableSpec.Columns[0])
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
func (d *draft) placeColumn(clause *ast.DDL) (err error) {
	var c *column
	switch {
	case clause.ColumnAction == ast.AddStr:
		c, err = d.newColumn(clause.TableSpec.Columns[0])
		if err != nil {
			return err
		}
	case redefines(clause) && clause.ColumnOrder != nil:
		c = d.survivor(clause.Column.String())
		d.columns = slices.DeleteFunc(d.columns, func(other *column) bool { return other == c })
	default:
		return nil
	}
	at := d.visible()
	switch order := clause.ColumnOrder; {
	case order == nil:
	case order.First:
		at = 0
	case d.column(order.AfterColumn.String()) == nil:
		return sqlerr.UnknownColumn.New(order.AfterColumn.String(), d.old.Name)
	default:
		at = d.position(d.column(order.AfterColumn.String())) + 1
	}
	d.columns = slices.Insert(d.columns, at, c)
	return nil
}

// followColumns brings up to date what names the old table's columns, or depends on their types.
func (d *draft) followColumns() error {
	for _, old := range d.old.Columns {
		if !old.System {
			if err := d.checkUnread(old.Name); err != nil {
				return err
			}
		}
	}
	for i := range d.table.ForeignKeys {
		fk := &d.table.ForeignKeys[i]
		if at := slices.IndexFunc(fk.Columns, func(name string) bool { return d.survivor(name) == nil }); at >= 0 {
			return sqlerr.DropsChildColumn.New(fk.Columns[at], fk.Name)
		}
		fk.Columns = d.renamed(fk.Columns)
		if catalog.NameOf(fk.ParentDatabase, fk.ParentTable) == d.old.Key() {
			fk.ParentColumns = d.renamed(fk.ParentColumns)
		}
	}
	for _, c := range d.columns {
		if c.System && slices.ContainsFunc(catalog.ContentsOf(c.Generated).Columns, func(name string) bool { return d.column(name).defined }) {
			c.defined = true
			if err := d.retype(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) renameIndex(clause *ast.DDL) error {
	if clause.IndexSpec == nil || clause.IndexSpec.Action != ast.RenameStr {
		return nil
	}
	from, to := clause.IndexSpec.FromName.String(), clause.IndexSpec.ToName.String()
	if err := cmp.Or(checkIndexName(from), checkIndexName(to)); err != nil {
		return err
	}
	old := d.old.IndexNamed(from)
	at := slices.IndexFunc(d.indexes, func(x *index) bool { return old >= 0 && x.ID == d.old.Indexes[old].ID })
	if at < 0 {
		return sqlerr.NoSuchKey.New(from, d.old.Name)
	}
	d.indexes[at].Name, d.indexes[at].Implied = to, false
	return nil
}

func (d *draft) addElement(clause *ast.DDL) error {
	switch spec := clause.IndexSpec; {
	case clause.ColumnAction == ast.AddStr || redefines(clause):
		def := clause.TableSpec.Columns[0]
		return d.addOwn(d.column(def.Name.String()), def.Type)
	case clause.ConstraintAction == ast.AddStr:
		return d.addConstraint(clause.TableSpec.Constraints[0])
	case spec == nil || spec.Action != ast.CreateStr:
		return nil
	case spec.Type != "" && spec.Type != ast.UniqueStr && spec.Type != ast.PrimaryStr:
		return supported.Refusal("a " + spec.Type + " index")
	case clause.IfNotExists && d.indexNamed(spec.ToName.String()) >= 0:
		return d.s.unless(true, sqlerr.DuplicateKey.New(spec.ToName.String()))
	default:
		return d.addKey(keyDefinition{
			name: spec.ToName.String(), primary: spec.Type == ast.PrimaryStr, unique: spec.Type != "", fields: spec.Fields, options: spec.Options,
		})
	}
}
