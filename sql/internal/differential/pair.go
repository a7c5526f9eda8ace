// Package differential runs the same statements on shardsql and on MySQL 8.4, and reports
// each one that shardsql neither answers alike nor refuses.
//
// A Pair and its Tally belong to the goroutine of one test, which asks the servers in turn. The only
// other goroutine that the package starts keeps mysqld running.
package differential

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// Pair is the two servers. It runs one script at a time.
type Pair struct {
	// MySQL and Shardsql are addresses.
	MySQL, Shardsql string
	// Check, if set, looks for damage that SQL does not show, once a script has run.
	Check func(context.Context) error

	want, got client
	// applied is the statements other than queries that the sessions have run.
	applied []string
	// shared is those of them that MySQL has run.
	shared []string
	// views is those of them that made a view.
	views []script.Statement
	// faults counts the statements that MySQL has crashed or broken down on, or answered in two ways.
	faults int
	// abandoned is set once MySQL cannot go on with a script, as when it has crashed, until the next begins.
	abandoned bool
}

// Difference is a script whose last statement shardsql answers unlike MySQL.
type Difference struct {
	Script script.Script
	Mismatch
}

func (d Difference) String() string {
	return fmt.Sprintf("%s-- differs in: %s\n-- MySQL:    %.600s\n-- shardsql: %.600s\n", d.Script, d.Kind, d.MySQL, d.Shardsql)
}

// Close hangs up on both servers.
func (p *Pair) Close() {
	p.want.close()
	p.got.close()
	p.want, p.got, p.applied, p.shared, p.views = client{}, client{}, nil, nil, nil
}

// reset starts new sessions in empty databases.
func (p *Pair) reset(ctx context.Context) error {
	p.Close()
	var wantErr, gotErr error
	p.want, wantErr = connect(ctx, p.MySQL)
	// After a crash, which may have been under another Pair, MySQL takes a while to start again.
	for limit := time.Now().Add(sqltest.Patience); wantErr != nil && time.Now().Before(limit); {
		time.Sleep(100 * time.Millisecond)
		p.want, wantErr = connect(ctx, p.MySQL)
	}
	p.abandoned = false
	p.got, gotErr = connect(ctx, p.Shardsql)
	return errors.Join(wantErr, gotErr)
}

// Run runs a script and counts its statements. It goes on past a query that differs, but
// not past any other statement that does, since the servers' data may differ from then on.
func (p *Pair) Run(ctx context.Context, s script.Script, tally *Tally) ([]Difference, error) {
	if err := p.reset(ctx); err != nil {
		return nil, err
	}
	var differences []Difference
	p.faults = 0
	defer func() { tally.MySQLFaults += p.faults }()
	for i, statement := range s {
		mismatch, got := p.step(ctx, statement)
		if !statement.MySQLOnly {
			tally.count(statement, got)
		}
		if p.abandoned {
			return differences, nil
		}
		if mismatch == nil && got.refused() && p.usedUpIDs(statement) {
			s = s[:i+1]
			break
		}
		if mismatch == nil {
			continue
		}
		differences = append(differences, Difference{s[:i+1], *mismatch})
		if !statement.Query || got.disconnected() {
			return differences, nil
		}
	}
	if mismatch := p.compareState(ctx); mismatch != nil {
		differences = append(differences, Difference{s, *mismatch})
	}
	return differences, nil
}

// step runs a statement on both servers, and returns shardsql's answer too. MySQL does not
// get a statement that shardsql refuses, so the two stay alike if a refusal has no effect.
func (p *Pair) step(ctx context.Context, s script.Statement) (*Mismatch, answer) {
	sql := s.SQL.String()
	if !s.Query {
		p.applied = append(p.applied, sql)
	}
	if s.MySQLOnly {
		set := p.want.ask(sql)
		p.shared = append(p.shared, sql)
		if set.err != nil && !s.MayFail {
			return &Mismatch{"setting", describe(set), ""}, set
		}
		return nil, set
	}
	got := p.got.ask(sql)
	if !got.refused() {
		want := p.want.ask(sql)
		if want.disconnected() && s.Query {
			p.faults++
			p.abandoned = true
			return nil, got
		}
		if want.refused() && s.Query { // There is no answer to agree with.
			return nil, got
		}
		mismatch := compare(s, want, got)
		if mismatch != nil && s.Query && atFault(p.want, p.views, s, want, got) {
			p.faults++
			return nil, got
		}
		if mismatch != nil && !s.Query && want.err == nil && got.err == nil && p.writeAtFault(ctx, s, got) {
			p.faults++
			mismatch = nil
		}
		if mismatch != nil {
			return mismatch, got
		}
		if !s.Query {
			p.shared = append(p.shared, sql)
		}
		if got.err == nil && strings.HasPrefix(sql, "CREATE VIEW") {
			p.views = append(p.views, s)
			if cannotReadView(p.want, p.got, sql) {
				p.faults++
				p.abandoned = true
			}
		}
	} else if strings.HasPrefix(sql, "ALTER") || strings.HasPrefix(sql, "CREATE") {
		p.commit() // A schema change commits before it starts, and may be refused before that or after.
	}
	return p.compareTables(s.Tables), got
}

func (p *Pair) commit() {
	p.want.ask("COMMIT")
	p.got.ask("COMMIT")
	p.shared = append(p.shared, "COMMIT")
}

var nextID = regexp.MustCompile(`\n\) ENGINE=InnoDB AUTO_INCREMENT=(\d+)`)

// usedUpIDs reports whether a refused insert has left a gap in its table's AUTO_INCREMENT values, as
// any that fails after its first row does. MySQL has not seen it, so the script cannot go on.
func (p *Pair) usedUpIDs(s script.Statement) bool {
	sql := s.SQL.String()
	if len(s.Tables) == 0 || !strings.HasPrefix(sql, "INSERT") && !strings.HasPrefix(sql, "REPLACE") {
		return false
	}
	next := func(c client) (id uint64) {
		shown := c.ask("SHOW CREATE TABLE `" + s.Tables[0] + "`")
		if shown.err != nil {
			return 0
		}
		if found := nextID.FindStringSubmatch(shown.Rows[0][1].ToString()); found != nil {
			id, _ = strconv.ParseUint(found[1], 10, 64) // It is digits.
		}
		return id
	}
	return next(p.got) > next(p.want)
}

// compareTables has MySQL read no index, since one of a virtual column may keep an old text that equals the new.
func (p *Pair) compareTables(tables []string) *Mismatch {
	for _, table := range tables {
		sql := "SELECT * FROM `" + table + "`"
		if mismatch := compare(script.Statement{}, p.want.ask(sql+" USE INDEX ()"), p.got.ask(sql)); mismatch != nil {
			mismatch.Kind = "table " + table + " afterwards: " + mismatch.Kind
			return mismatch
		}
	}
	return nil
}

// compareState compares which tables there are, and their rows.
func (p *Pair) compareState(ctx context.Context) *Mismatch {
	const list = "SHOW FULL TABLES"
	want, got := p.want.ask(list), p.got.ask(list)
	if want.err != nil || got.err != nil {
		return &Mismatch{"tables afterwards", describe(want), describe(got)}
	}
	wantRows, gotRows := rowsOf(script.Statement{}, want), rowsOf(script.Statement{}, got)
	if printRows(wantRows) != printRows(gotRows) {
		return &Mismatch{"tables afterwards", printRows(wantRows), printRows(gotRows)}
	}
	var tables []string
	for _, r := range wantRows {
		if r[1].text == "BASE TABLE" {
			tables = append(tables, r[0].text)
		}
	}
	if mismatch := p.compareTables(tables); mismatch != nil || p.Check == nil {
		return mismatch
	}
	if err := p.Check(ctx); err != nil {
		return &Mismatch{"stored data", "", err.Error()}
	}
	return nil
}

// Shrink returns the smallest script that it finds to differ in the same way.
func (p *Pair) Shrink(ctx context.Context, d Difference) (Difference, error) {
	var failure error
	d.Script = script.Shrink(d.Script, func(s script.Script) bool {
		if failure != nil {
			return false
		}
		var mismatch *Mismatch
		mismatch, failure = p.replay(ctx, s)
		if mismatch == nil || mismatch.Kind != d.Kind {
			return false
		}
		d.Mismatch = *mismatch
		return true
	})
	return d, failure
}

// replay returns how a script's last statement differs, or else the state that it leaves.
// If the servers already hold what the statements before it make, those are not run again.
func (p *Pair) replay(ctx context.Context, s script.Script) (*Mismatch, error) {
	earlier, last := s[:len(s)-1], s[len(s)-1]
	applied := slices.EqualFunc(earlier, p.applied, func(s script.Statement, sql string) bool { return s.SQL.String() == sql })
	fresh := !applied || p.got.conn == nil
	if fresh {
		if err := p.reset(ctx); err != nil {
			return nil, err
		}
		for _, statement := range earlier {
			if mismatch, _ := p.step(ctx, statement); mismatch != nil && !statement.Query {
				p.Close()
				return nil, nil
			}
		}
	}
	mismatch, got := p.step(ctx, last)
	if got.disconnected() || p.abandoned {
		p.Close()
	} else if mismatch == nil && (fresh || !last.Query) {
		mismatch = p.compareState(ctx)
	}
	return mismatch, nil
}
