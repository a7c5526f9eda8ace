package ddl

import (
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/value"
)

// tableDiff tells what a draft's differences from the old table mean for the stored rows.
type tableDiff struct {
	*draft
	// forced is set if the rows must be copied even though their form is the same.
	forced bool
	// setsOptions is as in alteration.
	setsOptions bool
	// copyDemanded is set for ALGORITHM=COPY.
	copyDemanded bool
}

// retyped reports whether a column of the old table needs its values converted.
func (d tableDiff) retyped(c *column) bool {
	old := d.old.Columns[c.from]
	return c.defined && (!widens(d.old.Schema.Schema[c.from].Type, c.typ) || c.Unsigned != old.Unsigned)
}

// widens reports whether every value and key of one type is the same in another.
func widens(from, to sql.Type) bool {
	a, b := value.TypeOf(from), value.TypeOf(to)
	switch {
	case from.Type() != to.Type() || a.Collation != b.Collation:
		return false
	case from.Type() == sqltypes.VarChar || from.Type() == sqltypes.VarBinary:
		return a.Length <= b.Length
	case a.Kind == value.KindEnum:
		before, after := from.(interface{ Values() []string }).Values(), to.(interface{ Values() []string }).Values()
		return len(before) <= len(after) && slices.Equal(before, after[:len(before)])
	}
	return a.Length == b.Length && a.Scale == b.Scale && (from.Type() != sqltypes.Geometry || from.Equals(to))
}

// converts reports whether MySQL would make the change row by row, with its algorithm COPY.
// That decides the rows that it reports, and some of its errors.
func (d tableDiff) converts() bool {
	return d.rewritesRows() || d.retestsChecks() || d.displacesVirtual() || d.dropsUniqueVirtual() || slices.ContainsFunc(d.columns, d.outgrows)
}

// dropsUniqueVirtual reports whether a virtual column of a unique index is dropped.
func (d tableDiff) dropsUniqueVirtual() bool {
	dropped := func(at int) bool {
		old := d.old.Columns[at]
		return old.Virtual && !old.System && !slices.ContainsFunc(d.columns, func(c *column) bool { return c.from == at })
	}
	return slices.ContainsFunc(d.old.Keys(), func(x *catalog.Index) bool { return x.Unique && slices.ContainsFunc(x.Columns, dropped) })
}

// outgrows reports whether a longer VARCHAR needs another byte for its length in MySQL. Its rows here stay as they are.
func (d tableDiff) outgrows(c *column) bool {
	if c.from < 0 || !strings.HasPrefix(c.Type, "var") {
		return false
	}
	return storedBytes(d.old.Schema.Schema[c.from].Type) <= math.MaxUint8 && storedBytes(c.typ) > math.MaxUint8
}

// displacesVirtual reports whether a change of stored columns gives a virtual one another position.
// InnoDB can do that in place only if the change is no more than adding or dropping columns.
func (d tableDiff) displacesVirtual() bool {
	var moved, redefined, added bool
	kept := 0
	for at, c := range d.columns {
		switch {
		case c.Virtual:
			moved = moved || c.from >= 0 && c.from != at
		case c.from < 0:
			added = true
		default:
			redefined = redefined || c.defined
			kept++
		}
	}
	stored := slices.DeleteFunc(slices.Clone(d.old.Columns), func(c catalog.Column) bool { return c.Virtual })
	return moved && (redefined || (added || kept < len(stored)) && (d.forced || !keepsKeys(d)))
}

// retestsChecks reports whether MySQL would test the old checks again. It does when any column is
// redefined or renamed, if a check reads a type for which it has two names, and so sees a change.
func (d tableDiff) retestsChecks() bool {
	changed := func(c *column) bool { return c.from >= 0 && (c.defined || c.Name != d.old.Columns[c.from].Name) }
	seemsRetyped := func(name string) bool {
		c := d.column(name)
		if c == nil {
			return false
		}
		kind := value.TypeOf(c.typ).Kind
		return kind.Temporal() || kind == value.KindEnum || types.IsTextBlob(c.typ) && catalog.BlobBytes(c.Type) != math.MaxUint16
	}
	return slices.ContainsFunc(d.columns, changed) && slices.ContainsFunc(d.table.Checks, func(check sql.CheckDefinition) bool {
		return check.Enforced && slices.ContainsFunc(catalog.ContentsOf(check.CheckExpression).Columns, seemsRetyped)
	})
}

// rewritesRows reports whether the change itself needs ALGORITHM=COPY.
func (d tableDiff) rewritesRows() bool {
	return d.copyDemanded || d.losesClusteredKey() || slices.ContainsFunc(d.columns, func(c *column) bool {
		keys := slices.DeleteFunc(slices.Clone(d.keys()), func(x *index) bool {
			return !slices.ContainsFunc(x.parts, func(p part) bool { return p.column == c })
		})
		if c.from < 0 {
			unique := slices.ContainsFunc(keys, func(x *index) bool { return x.Unique })
			return c.Generated != "" && (!c.Virtual || unique) || strings.HasPrefix(c.Default, "(")
		}
		old := d.old.Columns[c.from]
		relabelled := (len(keys) == 0 || len(c.Members) > 0) && keepsBytes(d.old.Schema.Schema[c.from].Type, c.typ)
		return d.retyped(c) && !relabelled && !d.rescaled(c) || c.AutoIncrement != old.AutoIncrement || c.Generated != old.Generated && !c.Virtual
	})
}

// losesClusteredKey reports whether the key by which InnoDB keeps the rows goes, and no new one takes its place.
func (d tableDiff) losesClusteredKey() bool {
	old := d.old.ClusteredKey()
	if old == nil || d.primary != nil {
		return false
	}
	unfit := func(p part) bool { return p.column.Nullable || p.column.Virtual || p.prefix > 0 }
	return old.ID == catalog.RowsID || !slices.ContainsFunc(d.indexes, func(x *index) bool {
		return (x.ID == old.ID || x.ID == 0) && x.Unique && !slices.ContainsFunc(x.parts, unfit)
	})
}

// rescaled reports whether a FLOAT or a DOUBLE only gets other numbers of digits. MySQL then leaves
// its values as they are, unless something else makes it copy the table.
func (d tableDiff) rescaled(c *column) bool {
	return value.TypeOf(c.typ).Kind.Approximate() && d.old.Schema.Schema[c.from].Type.Type() == c.typ.Type() && c.Unsigned == d.old.Columns[c.from].Unsigned
}

// keepsBytes reports whether a type differs from another only in a collation that leaves its stored values as they
// are. Those of an ENUM or a SET are numbers.
func keepsBytes(from, to sql.Type) bool {
	before, isCollated := from.(sql.TypeWithCollation)
	after, _ := to.(sql.TypeWithCollation)
	if !isCollated || after == nil {
		return false
	}
	a, b := before.Collation().CharacterSet(), after.Collation().CharacterSet()
	relabelled, err := before.WithNewCollation(after.Collation())
	grows := a == sql.CharacterSet_utf8mb3 && b == sql.CharacterSet_utf8mb4 && from.Type() != sqltypes.Char
	return (a == b || grows || value.TypeOf(from).Kind == value.KindEnum) && err == nil && widens(relabelled, to)
}

// mustCopy reports whether any stored row or key would not stay valid as it is.
func (d tableDiff) mustCopy(table *catalog.Table) bool {
	if d.forced || d.rewritesRows() || len(d.columns) < len(d.old.Columns) || !slices.Equal(table.PrimaryKey, d.old.PrimaryKey) {
		return true
	}
	for at, c := range d.columns {
		if at >= len(d.old.Columns) { // A row leaves out the NULLs at its end.
			if c.from >= 0 || !c.Nullable || c.Default != "" || c.Generated != "" || c.AutoIncrement {
				return true
			}
		} else if c.from != at || d.retyped(c) || c.Generated != d.old.Columns[at].Generated || !c.Nullable && d.old.Columns[at].Nullable {
			return true
		}
	}
	return slices.ContainsFunc(table.Indexes, func(x catalog.Index) bool {
		if x.ID != 0 {
			return !x.SameKeys(&d.old.Indexes[d.old.IndexByID(x.ID)])
		}
		// Writers could not keep up an index on a column that they do not yet know of.
		return slices.ContainsFunc(x.Columns, func(at int) bool {
			return at >= len(d.old.Columns) || d.columns[at].Virtual && !d.columns[at].Materialized
		})
	})
}

// editsValues reports whether a column of the old table may end with other values than it has.
func (d tableDiff) editsValues(c *column) bool {
	old := d.old.Columns[c.from]
	losesNulls := old.Nullable && !c.Nullable && (d.converts() || !settings.ModeOf(d.ctx.Session).Strict())
	return d.retyped(c) && (!d.rescaled(c) || d.converts()) || d.outgrows(c) || losesNulls || c.AutoIncrement && !old.AutoIncrement
}
