package backend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
)

// The engine enforces foreign keys and checks. A table only stores them.

var _ interface {
	sql.CheckAlterableTable
	sql.CheckTable
	sql.ForeignKeyTable
} = (*table)(nil)

// detach returns copies, which the engine may edit.
func detach(fks []sql.ForeignKeyConstraint) []sql.ForeignKeyConstraint {
	fks = slices.Clone(fks)
	for i, fk := range fks {
		fks[i].Columns, fks[i].ParentColumns = slices.Clone(fk.Columns), slices.Clone(fk.ParentColumns)
	}
	return fks
}

func (t *table) GetDeclaredForeignKeys(*sql.Context) ([]sql.ForeignKeyConstraint, error) {
	return detach(t.def().ForeignKeys), nil
}

func (t *table) GetReferencedForeignKeys(*sql.Context) ([]sql.ForeignKeyConstraint, error) {
	return detach(t.txn.Loaded().References(catalog.NameOf(t.last.Database, t.last.Name))), nil
}

func (t *table) CreateIndexForForeignKey(ctx *sql.Context, from sql.IndexDef) error {
	return t.CreateIndex(ctx, from)
}

func foreignKeyNamed(def *catalog.Table, name string) int {
	return slices.IndexFunc(def.ForeignKeys, func(fk sql.ForeignKeyConstraint) bool { return strings.EqualFold(fk.Name, name) })
}

func (t *table) AddForeignKey(ctx *sql.Context, fk sql.ForeignKeyConstraint) error {
	for _, e := range t.txn.Loaded().Within(t.last.Database) {
		if e.Table != nil && foreignKeyNamed(e.Table, fk.Name) >= 0 {
			return sql.ErrForeignKeyDuplicateName.New(fk.Name)
		}
	}
	return t.alter(ctx, func(def *catalog.Table) error {
		def.ForeignKeys = append(def.ForeignKeys, fk)
		return nil
	})
}

func (t *table) DropForeignKey(ctx *sql.Context, name, _, _ string) error {
	return t.replaceForeignKey(ctx, name)
}

func (t *table) UpdateForeignKey(ctx *sql.Context, name string, fk sql.ForeignKeyConstraint) error {
	return t.replaceForeignKey(ctx, name, fk)
}

func (t *table) replaceForeignKey(ctx *sql.Context, name string, with ...sql.ForeignKeyConstraint) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		at := foreignKeyNamed(def, name)
		if at < 0 {
			return sql.ErrForeignKeyNotFound.New(name, def.Name)
		}
		def.ForeignKeys = slices.Replace(def.ForeignKeys, at, at+1, with...)
		return nil
	})
}

func (t *table) GetChecks(*sql.Context) ([]sql.CheckDefinition, error) {
	return slices.Clone(t.def().Checks), nil
}

func checkNamed(def *catalog.Table, name string) int {
	return slices.IndexFunc(def.Checks, func(c sql.CheckDefinition) bool { return strings.EqualFold(c.Name, name) })
}

func (t *table) CreateCheck(ctx *sql.Context, check *sql.CheckDefinition) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		c := *check
		for n := 1; check.Name == "" && (n == 1 || checkNamed(def, c.Name) >= 0); n++ {
			c.Name = fmt.Sprintf("%s_chk_%d", def.Name, n)
		}
		if checkNamed(def, c.Name) >= 0 {
			return fmt.Errorf("table %s already has a check named %s", def.Name, c.Name)
		}
		def.Checks = append(def.Checks, c)
		return catalog.CheckExpression(c.CheckExpression)
	})
}

func (t *table) DropCheck(ctx *sql.Context, name string) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		at := checkNamed(def, name)
		if at < 0 {
			return sql.ErrUnknownConstraint.New(name)
		}
		def.Checks = slices.Delete(def.Checks, at, at+1)
		return nil
	})
}
