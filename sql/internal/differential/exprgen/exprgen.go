// Package exprgen generates scalar expressions over a table with a column of each type. It
// crosses every function of supported.Scalars with the arguments that it is meant for, and
// with all others.
//
// A script is made on its caller's goroutine. Calls share only lists that never change.
package exprgen

import (
	"math/rand/v2"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/supported"
)

const (
	// maxRows is small, since an error in one row hides the values of the others.
	maxRows    = 4
	queryCount = 400
	indexCount = 8
)

// Generate makes one table, and many queries of it.
func Generate(r *rand.Rand) script.Script { return generate(r, generator.query) }

// Warnings makes one table, and many updates that change nothing. Each fails if its expression
// gives a warning, which a query would not show.
func Warnings(r *rand.Rand) script.Script { return generate(r, generator.update) }

func generate(r *rand.Rand, statement func(generator) script.Statement) script.Script {
	g := generator{Rand: r}
	s := g.table()
	if script.OneIn(r, 4) {
		s = append(s, script.Exec(script.Textf("SET time_zone = %s", script.Pick(r, zones...))))
	}
	if script.OneIn(r, 6) {
		s = append(s, script.Exec(script.Textf("SET NAMES utf8mb4 COLLATE %s", script.Pick(r, "utf8mb4_general_ci", "utf8mb4_unicode_520_ci"))))
	}
	if script.OneIn(r, 8) {
		s = append(s, script.Exec(script.Text("SET sql_mode = ''")))
	}
	for range queryCount {
		s = append(s, statement(g))
	}
	return s
}

type generator struct {
	*rand.Rand
	// modest is set within a call that must not fail.
	modest bool
	// fallible is given an inner call that may fail. The query also selects that by itself, since
	// SQL does not say whether the outer call reaches it.
	fallible *script.Fragment
}

func (g generator) table() script.Script {
	collation := script.Pick(g.Rand, supported.Collations...)
	charset, _, _ := strings.Cut(collation, "_")
	definitions := []script.Fragment{script.Text("id INT PRIMARY KEY")}
	for _, c := range columns {
		definitions = append(definitions, script.Text(c.name+" "+strings.Replace(c.typ, "{}", "`"+collation+"`", 1)).Labelled(c.name))
	}
	for _, at := range g.Perm(len(columns))[:indexCount] {
		if c := columns[at]; c.typ == "TEXT" || c.typ == "BLOB" {
			definitions = append(definitions, script.Textf("KEY (%s(2))", c.name).Labelled(c.name).Optional())
		} else if c.typ != "JSON" {
			definitions = append(definitions, script.Textf("KEY (%s)", c.name).Labelled(c.name).Optional())
		}
	}
	rows := make([]script.Fragment, 1+g.IntN(maxRows))
	for id := range rows {
		values := []script.Fragment{script.Textf("%d", id)}
		for _, c := range columns {
			if c.values == nil {
				c.values = textsOf[charset]
			}
			if script.OneIn(g.Rand, 8) {
				c.values = []string{"NULL"}
			}
			values = append(values, script.Text(script.Pick(g.Rand, c.values...)).Labelled(c.name))
		}
		rows[id] = script.Format("({})", script.Join(", ", values...))
	}
	return script.Script{
		script.Exec(script.Format("CREATE TABLE t ({})", script.Join(", ", definitions...))),
		script.Exec(script.Format("INSERT INTO t VALUES {}", script.List(", ", rows...))),
	}
}

func (g generator) query() script.Statement {
	if script.OneIn(g.Rand, 6) {
		// The restatement selects the condition, since MySQL rewrites comparisons anywhere within a WHERE.
		before, after := script.Either("t WHERE ", "(SELECT id, "), script.Either("", " AS holds FROM t LIMIT 100) d WHERE holds")
		return script.Query(script.Format("SELECT id FROM {}{}{}", before, g.restriction(), after))
	}
	f := g.function()
	g.fallible = new(script.Fragment)
	call := g.call(f, script.Pick(g.Rand, columns...).family, true)
	s := script.Query(script.Format("SELECT id, {}{} AS v FROM t", *g.fallible, call))
	s.Approximate = transcendental[f.Name]
	return s
}

// update gives a function only the arguments that it is meant for.
func (g generator) update() script.Statement {
	call := g.call(g.function(), script.Pick(g.Rand, columns...).family, false)
	return script.Query(script.Format("UPDATE t SET id = id + 0 * IFNULL(CAST({} AS BINARY) = '', 0)", call))
}
