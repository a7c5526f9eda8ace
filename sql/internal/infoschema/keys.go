package infoschema

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
)

var statistics = definition{`TABLE_CATALOG TABLE_SCHEMA TABLE_NAME #NON_UNIQUE INDEX_SCHEMA INDEX_NAME #SEQ_IN_INDEX COLUMN_NAME COLLATION
	#CARDINALITY #SUB_PART PACKED NULLABLE INDEX_TYPE COMMENT INDEX_COMMENT IS_VISIBLE EXPRESSION`, eachTable(func(r *reader, t *catalog.Table) {
	for _, x := range t.Keys() {
		for n, at := range x.Columns {
			c := t.Columns[at]
			r.add(def, t.Database, t.Name, choose(x.Unique, 0, 1), t.Database, x.Name, n+1, when(!c.System, c.Name),
				choose(slices.Contains(x.Descending, n), "D", "A"), nil, when(x.Prefix(n) > 0, x.Prefix(n)), nil, choose(c.Nullable, "YES", ""),
				"BTREE", "", x.Comment, "YES", when(c.System, unbracketed(c.Generated)))
		}
	}
})}

var tableConstraints = definition{"CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME TABLE_SCHEMA TABLE_NAME CONSTRAINT_TYPE ENFORCED",
	eachTable(func(r *reader, t *catalog.Table) {
		for _, x := range t.Keys() {
			if x.Unique {
				r.add(def, t.Database, x.Name, t.Database, t.Name, choose(x.ID == catalog.RowsID, "PRIMARY KEY", "UNIQUE"), "YES")
			}
		}
		for _, fk := range t.ForeignKeys {
			r.add(def, t.Database, fk.Name, t.Database, t.Name, "FOREIGN KEY", "YES")
		}
		for _, check := range t.Checks {
			r.add(def, t.Database, check.Name, t.Database, t.Name, "CHECK", choose(check.Enforced, "YES", "NO"))
		}
	})}

var keyColumnUsage = definition{`CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME
	#ORDINAL_POSITION #POSITION_IN_UNIQUE_CONSTRAINT REFERENCED_TABLE_SCHEMA REFERENCED_TABLE_NAME REFERENCED_COLUMN_NAME`,
	eachTable(func(r *reader, t *catalog.Table) {
		for _, x := range t.Keys() {
			for n, at := range x.Columns {
				if x.Unique && !t.Columns[at].System {
					r.add(def, t.Database, x.Name, def, t.Database, t.Name, t.Columns[at].Name, n+1, nil, nil, nil, nil)
				}
			}
		}
		for _, fk := range t.ForeignKeys {
			for n, name := range fk.Columns {
				r.add(def, t.Database, fk.Name, def, t.Database, t.Name, name, n+1, n+1, fk.ParentDatabase, fk.ParentTable, fk.ParentColumns[n])
			}
		}
	})}

var referentialConstraints = definition{`CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME UNIQUE_CONSTRAINT_CATALOG UNIQUE_CONSTRAINT_SCHEMA
	UNIQUE_CONSTRAINT_NAME MATCH_OPTION UPDATE_RULE DELETE_RULE TABLE_NAME REFERENCED_TABLE_NAME`, eachTable(func(r *reader, t *catalog.Table) {
	for _, fk := range t.ForeignKeys {
		var key any
		if parent := r.catalog.Find(catalog.NameOf(fk.ParentDatabase, fk.ParentTable)).Table; parent != nil {
			if at := parent.KeyOn(parent.Positions(fk.ParentColumns)); at >= 0 {
				key = parent.Keys()[at].Name
			}
		}
		r.add(def, t.Database, fk.Name, def, fk.ParentDatabase, key, "NONE", rule(fk.OnUpdate), rule(fk.OnDelete), t.Name, fk.ParentTable)
	}
})}

func rule(action sql.ForeignKeyReferentialAction) string {
	return choose(action == "" || action == sql.ForeignKeyReferentialAction_DefaultAction, "NO ACTION", string(action))
}

var checkConstraints = definition{"CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME CHECK_CLAUSE", eachTable(func(r *reader, t *catalog.Table) {
	for _, check := range t.Checks {
		r.add(def, t.Database, check.Name, check.CheckExpression)
	}
})}
