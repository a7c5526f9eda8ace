package differential

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// otherPlans is settings of MySQL's optimizer_switch. The first two turn off its rewrites and
// shortcuts, each in one way. The last undoes what a script has turned off.
var otherPlans = []string{
	"semijoin=off,derived_merge=off,derived_condition_pushdown=off,materialization=off,hash_set_operations=off",
	"semijoin=off,derived_merge=off,derived_condition_pushdown=off,materialization=on,subquery_materialization_cost_based=off,block_nested_loop=off",
	"default",
}

// withoutFullGroupBy lets a query that was valid run on tables that have lost their unique keys.
const withoutFullGroupBy = "SET sql_mode = REPLACE(@@sql_mode, 'ONLY_FULL_GROUP_BY', '')"

// contradictsItself reports whether MySQL, having given other rows or another error for a query,
// gives shardsql's when it is asked in a way that cannot change the result: of copies of the tables
// that have no indexes, with the views or with tables of their rows, under other plans, and in the
// query's own words or in its restatement.
func contradictsItself(mysql client, views []script.Statement, query script.Statement, got answer) bool {
	var asViews, asTables []string
	for _, view := range views {
		create := view.SQL.Restatement()
		name := strings.Fields(create)[2]
		asViews = append(asViews, create)
		asTables = append(asTables, create, fmt.Sprintf("CREATE TABLE rows_of_view AS SELECT * FROM %s", name), "DROP VIEW "+name, "RENAME TABLE rows_of_view TO "+name)
	}
	return agreesOnCopies(mysql, asViews, query, got) || len(views) > 0 && agreesOnCopies(mysql, asTables, query, got) ||
		query.Folded && agreesOnCopies(mysql, append(withoutChars(mysql), asViews...), query, got)
}

// withoutChars returns the statements that make each CHAR of the tables a VARCHAR. In a temporary
// table, MySQL may tell apart two CHARs that differ only in their accents.
func withoutChars(mysql client) (statements []string) {
	found := mysql.ask(`SELECT CONCAT('ALTER TABLE ', TABLE_NAME, ' MODIFY ', COLUMN_NAME, ' var', COLUMN_TYPE, ' COLLATE ', COLLATION_NAME)
		FROM information_schema.COLUMNS JOIN information_schema.TABLES USING (TABLE_SCHEMA, TABLE_NAME)
		WHERE TABLE_SCHEMA = DATABASE() AND DATA_TYPE = 'char' AND TABLE_TYPE = 'BASE TABLE'`)
	if found.err != nil {
		return nil
	}
	for _, row := range found.Rows {
		statements = append(statements, row[0].ToString())
	}
	return statements
}

// agreesOnCopies reports whether MySQL gives shardsql's answer under some plan, in a database that has
// copies of the tables and what some statements then make.
func agreesOnCopies(mysql client, statements []string, query script.Statement, got answer) (agrees bool) {
	original, copies := databaseName(), fmt.Sprint("differential_copy_", os.Getpid())
	tables := mysql.ask("SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'")
	if tables.err != nil {
		return false
	}
	steps := []string{"SET @saved_optimizer_switch = @@optimizer_switch, @saved_sql_mode = @@sql_mode", withoutFullGroupBy, "CREATE DATABASE " + copies, "USE " + copies}
	for _, row := range tables.Rows {
		steps = append(steps, fmt.Sprintf("CREATE TABLE `%s` AS SELECT * FROM %s.`%[1]s`", row[0].ToString(), original))
	}
	if mysql.run(append(steps, statements...)...) == nil {
		for _, plan := range otherPlans {
			for _, sql := range []string{query.SQL.String(), query.SQL.Restatement()} {
				agrees = agrees || mysql.run("SET optimizer_switch = '"+plan+"'") == nil && sameOutcome(query, mysql.ask(sql), got)
			}
		}
	}
	err := mysql.run("USE "+original, "DROP DATABASE IF EXISTS "+copies, "SET optimizer_switch = @saved_optimizer_switch, sql_mode = @saved_sql_mode")
	return agrees && err == nil
}

// sameOutcome reports whether two answers have the same rows, or the same error.
func sameOutcome(query script.Statement, a, b answer) bool {
	return sameRows(query, a, b) || a.err != nil && a.number() == b.number()
}

// checksAfterRewriting reports whether MySQL, having answered a query for which shardsql gives an
// error, gives that error too once its rewrites are off. They can satisfy ONLY_FULL_GROUP_BY.
func checksAfterRewriting(mysql client, query script.Statement, got answer) bool {
	if mysql.run("SET @saved_optimizer_switch = @@optimizer_switch", "SET optimizer_switch = '"+otherPlans[0]+"'") != nil {
		return false
	}
	again := mysql.ask(query.SQL.String())
	return mysql.run("SET optimizer_switch = @saved_optimizer_switch") == nil && again.number() == got.number()
}

// atFault reports whether a query's answers differ through a fault of MySQL.
func atFault(mysql client, views []script.Statement, query script.Statement, want, got answer) bool {
	const invalidConstant = 1525
	switch {
	case want.brokeDown():
		return true
	case want.number() == invalidConstant: // MySQL may make such a constant itself, as it rewrites a condition.
		return contradictsItself(mysql, views, query, got)
	case want.err != nil: // Which row fails first depends on the index that is read.
		return got.err != nil && contradictsItself(mysql, views, query, got)
	case got.err != nil:
		return checksAfterRewriting(mysql, query, got)
	}
	return !sameRows(query, want, got) && contradictsItself(mysql, views, query, got)
}

// cannotReadView reports whether MySQL fails on a view that it has just created, and that shardsql
// can read. It stores a view as text of its own, which may not mean the same, or even parse.
func cannotReadView(mysql, shardsql client, create string) bool {
	read := "SELECT * FROM " + strings.Fields(create)[2] + " LIMIT 0"
	return mysql.ask(read).err != nil && shardsql.ask(read).err == nil
}

// writeAtFault reports whether MySQL, having changed other rows in an UPDATE or a DELETE, gives
// shardsql's outcome if it may not read a range of an index. To find out, it makes MySQL's database anew from
// the earlier statements. The caller must still compare the tables.
func (p *Pair) writeAtFault(ctx context.Context, write script.Statement, got answer) bool {
	sql := write.SQL.String()
	if !strings.HasPrefix(sql, "UPDATE") && !strings.HasPrefix(sql, "DELETE") {
		return false
	}
	p.want.close() // Its locks would keep the new session waiting.
	fresh, err := connect(ctx, p.MySQL)
	if err != nil {
		return false
	}
	p.want = fresh
	for _, statement := range p.shared {
		fresh.ask(statement) // It has the outcome that it had before.
	}
	if fresh.run("SET range_optimizer_max_mem_size = 1") != nil {
		return false
	}
	again := fresh.ask(sql)
	return fresh.run("SET range_optimizer_max_mem_size = DEFAULT") == nil && compare(write, again, got) == nil
}
