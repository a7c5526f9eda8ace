package writegen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// Changes alters tables that have rows, and compares what the catalog then says of them.
func Changes(r *rand.Rand) script.Script {
	g := &generator{Rand: r, alters: true}
	s := g.filledTables()
	for range 8 {
		t := script.Pick(g.Rand, g.tables...)
		s = append(s, g.storeCounters(t)...)
		change := script.Exec(g.change(t), t.name)
		sql := change.SQL.String()
		change.Uncounted = !strings.HasPrefix(sql, "CREATE TABLE")
		if strings.Contains(sql, "AUTO_INCREMENT PRIMARY KEY") {
			s = append(s, rebuild(t)...) // MySQL reserves values by its estimate of the rows, which that makes exact.
		}
		s = append(s, change)
		s = append(s, describe(t.name)...)
		if addsIndex.MatchString(sql) {
			s = append(s, rebuild(t)...) // InnoDB tests an index that it has added last, until it next rebuilds the table.
		}
		if g.oneIn(3) {
			s = append(s, g.copyTable(t)...)
		}
		s = append(s, g.openTables()...)
		for range 3 {
			s = append(s, g.write()...)
		}
	}
	return s
}

var addsIndex = regexp.MustCompile(`KEY|UNIQUE|INDEX`)

// rebuild has MySQL alone rebuild a table. That also commits, and sets the time zone in which
// defaults are listed, so both servers are made to do those.
func rebuild(t *table) script.Script {
	return script.Script{
		script.Exec(script.Text("COMMIT")),
		{SQL: script.Textf("ALTER TABLE %s FORCE", t.name), MySQLOnly: true, MayFail: true},
		{SQL: script.Textf("ALTER TABLE %s COMMENT 'rebuilt'", t.name), Uncounted: true},
	}
}

// storeCounters sets the counters that a change of a table may have InnoDB load again. It would
// otherwise skip the IDs of rows that have failed, which it has stored but not counted.
func (g *generator) storeCounters(changed *table) (s script.Script) {
	for _, t := range g.tables {
		if t.auto && (t == changed || t.related && changed.related) {
			s = append(s, setCounter(t, g.pick(lowestCounter, "12", "40")))
		}
	}
	return s
}

// Schema returns the statements that make some tables, rows and views, and change them.
// Any of the statements may fail.
func Schema(r *rand.Rand) script.Script {
	g := &generator{Rand: r}
	s := g.filledTables()
	for _, t := range g.tables {
		s = append(s, script.Exec(g.change(t)), script.Exec(g.insertValues("INSERT IGNORE", t, 4)))
		c := g.anyColumn(t).name
		view := g.pick("CREATE VIEW v%[1]s AS SELECT * FROM %[1]s", "CREATE VIEW v%[1]s (`a b`, n) AS SELECT id, %[2]s FROM %[1]s WHERE id > 1",
			"CREATE VIEW v%[1]s AS SELECT id + 1, 'it''s', COUNT(%[2]s) FROM %[1]s GROUP BY id")
		s = append(s, script.Exec(script.Textf(view, t.name, c)))
	}
	return s
}

// describe returns queries of information_schema. MySQL rewrites saved expressions, so their text is left out.
func describe(table string) (s script.Script) {
	for _, q := range [][2]string{
		{"COLUMNS", `COLUMN_NAME, ORDINAL_POSITION, IF(EXTRA LIKE 'DEFAULT%' OR DATA_TYPE LIKE '%binary', '', COLUMN_DEFAULT), IS_NULLABLE, DATA_TYPE,
			CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, CHARACTER_SET_NAME, COLLATION_NAME,
			COLUMN_TYPE, COLUMN_KEY, EXTRA, COLUMN_COMMENT`},
		{"STATISTICS", "INDEX_NAME, NON_UNIQUE, SEQ_IN_INDEX, COLUMN_NAME, COLLATION, SUB_PART, IF(COLUMN_NAME IS NULL, '', NULLABLE)"},
		{"TABLE_CONSTRAINTS", "CONSTRAINT_NAME, CONSTRAINT_TYPE, ENFORCED"},
		{"KEY_COLUMN_USAGE", "CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME"},
	} {
		s = append(s, script.Query(script.Textf("SELECT CONVERT(CONCAT_WS('|', %s) USING utf8mb4) AS a FROM information_schema.%s WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = '%s'",
			strings.Join(strings.Fields(q[1]), " "), q[0], table)))
	}
	return s
}

func (g *generator) change(t *table) script.Fragment {
	switch g.IntN(25) {
	case 0:
		return script.Text("TRUNCATE TABLE " + t.name)
	case 1:
		return script.Textf("RENAME TABLE %[1]s TO renamed, renamed TO %[1]s", t.name)
	case 2:
		return script.Textf("CREATE TABLE %s %s", g.name("copy"), g.pick("LIKE "+t.name, "AS SELECT * FROM "+t.name))
	case 3:
		return script.Format("CREATE INDEX "+g.name("k")+"{} ON "+t.name+" ({}){}", g.indexType(), g.keyParts(t), g.demands(" "))
	case 4:
		return script.Format("ALTER TABLE "+t.name+" {}, {}", g.addColumn(t), g.addColumn(t))
	case 5:
		return script.Format("ALTER TABLE "+t.name+g.pick(" ADD", " ADD COLUMN")+" ({}, {})", g.newColumn(t), g.newColumn(t))
	}
	return script.Format("ALTER TABLE "+t.name+" {}{}", g.clause(t), g.demands(", "))
}

// demands sometimes returns an ALGORITHM and a LOCK, each after a separator.
func (g *generator) demands(separator string) script.Fragment {
	if !g.oneIn(4) {
		return script.Fragment{}
	}
	algorithm := script.Text(separator + "ALGORITHM" + g.pick("=", " = ", " ") + g.pick("INSTANT", "INPLACE", "INPLACE", "COPY", "DEFAULT")).Optional()
	return script.Join("", algorithm, g.optional(3, "%sLOCK=%s", separator, g.pick("NONE", "NONE", "SHARED", "EXCLUSIVE", "DEFAULT"))).Rare()
}

func (g *generator) indexType() script.Fragment {
	return g.optional(5, " USING %s", g.pick("BTREE", "BTREE", "HASH"))
}

func (g *generator) place() script.Fragment { return g.optional(4, " %s", g.pick("FIRST", "AFTER id")) }

func (g *generator) addColumn(t *table) script.Fragment {
	return script.Format("ADD COLUMN {}{}", g.newColumn(t), g.place())
}

// newColumn returns the name and the definition of a column that a table is to gain.
func (g *generator) newColumn(t *table) script.Fragment {
	c := column{name: g.name("c"), columnType: pickType(g.Rand)}
	t.columns = append(t.columns, c)
	reference := g.optional(15, " REFERENCES %s (id)%s", t.name, g.pick("", " ON DELETE CASCADE", " ON DELETE SET NULL ON UPDATE NO ACTION"))
	return script.Format(c.name+" {}{}", g.definition(&t.columns[len(t.columns)-1], c.columnType), reference)
}

// addPrimaryKey returns a change that gives a primary key to a table that has no key on id.
func (g *generator) addPrimaryKey(t *table) script.Fragment {
	if t.auto {
		return script.Text("DROP PRIMARY KEY")
	}
	switch g.IntN(3) {
	case 0:
		t.auto = true
		return script.Text("MODIFY id " + g.pick("INT", "BIGINT UNSIGNED") + " AUTO_INCREMENT PRIMARY KEY")
	case 1:
		t.auto = true
		return script.Format("ADD "+g.name("n")+" INT AUTO_INCREMENT PRIMARY KEY{}", g.place())
	}
	return script.Format("ADD PRIMARY KEY{} (id)", g.indexType())
}

// clause returns a change of a table. The generator takes it to succeed unless it plainly cannot.
func (g *generator) clause(t *table) script.Fragment {
	at := g.IntN(len(t.columns))
	c := t.columns[at]
	switch n := g.IntN(22); {
	case n < 2:
		return g.addColumn(t)
	case n < 7 && !c.generated && !c.inExpressionKey:
		to := pickType(g.Rand)
		for tries := 0; tries < 8 && to.family != c.family; tries++ {
			to = pickType(g.Rand)
		}
		if g.oneIn(3) {
			to = c.columnType
			to.usual = typeNamed(to.name).usual
		}
		return script.Format("MODIFY "+c.name+" {}{}", g.definition(&t.columns[at], to), g.place())
	case n < 9 && len(t.plain()) > 1:
		if !c.fixed {
			t.columns = slices.Delete(t.columns, at, at+1)
		}
		return script.Text("DROP COLUMN " + c.name)
	case n < 10:
		name := g.name("r")
		if !c.fixed {
			t.columns[at].name = name
		}
		return script.Text("RENAME COLUMN " + c.name + " TO " + name)
	case n < 13:
		return script.Format("ADD "+g.pick("KEY", "UNIQUE")+" ({}){}", g.keyParts(t), g.indexType())
	case n < 14:
		return script.Text(g.pick("DROP INDEX "+c.name, "RENAME INDEX "+c.name+" TO "+g.name("k")))
	case n < 15:
		t.columns[at].fixed = true
		return script.Textf("ADD CHECK (%s)", g.condition(c))
	case n < 16:
		return script.Text(g.pick("DROP CHECK "+t.name+"_chk_1", "DROP FOREIGN KEY "+t.name+"_ibfk_1", "DROP CONSTRAINT "+c.name))
	case n < 17 && !c.blob && !c.generated:
		t.columns[at].hasDefault = true
		return script.Text("ALTER COLUMN " + c.name + " SET DEFAULT " + pickOf(g.Rand, c.usual))
	case n < 18 && !c.generated:
		typ, expression := g.derived(c)
		t.columns[at].fixed = true
		return script.Textf("ADD COLUMN %s %s AS (%s) STORED", g.name("g"), typ, expression)
	case n < 19:
		parent := script.Pick(g.Rand, g.tables...)
		t.related, parent.related = true, true
		return script.Textf("ADD FOREIGN KEY (%s) REFERENCES %s (id)", g.pick(c.name, "id"), parent.name)
	case n < 21 && !t.keyed:
		return g.addPrimaryKey(t)
	}
	return script.Text(g.pick("FORCE", "AUTO_INCREMENT = 1", "AUTO_INCREMENT = 50", "COMMENT 'new'", "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT=''",
		"CONVERT TO CHARACTER SET latin1", "CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci",
		fmt.Sprintf("DEFAULT CHARACTER SET %s", g.pick("latin1", "utf8mb4"))))
}
