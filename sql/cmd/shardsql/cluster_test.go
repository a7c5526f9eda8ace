//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

const (
	accounts, opening = 200, 1000
	tellers           = 6
)

// bank is clients that move money, and log each move in the same transaction.
type bank struct {
	t    *testing.T
	stop atomic.Bool
	// done counts commits, by frontend. Unsure counts those with an unknown outcome.
	done           [2]atomic.Int64
	unsure, audits atomic.Int64
}

// passing reports whether an error is one that a conflict or a lost node explains.
func passing(err error) bool {
	return slices.Contains([]int{sqltest.Conflict, sqltest.NoEffect, sqltest.UnknownOutcome}, sqltest.Number(err))
}

func (b *bank) transfer(c sqltest.Conn, frontend int) error {
	from, amount := 1+rand.IntN(accounts), 1+rand.IntN(50)
	to := 1 + (from+rand.IntN(accounts-1))%accounts
	for _, statement := range []string{
		"BEGIN",
		fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, from),
		fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE name = 'n%d'", amount, to),
		fmt.Sprintf("INSERT INTO moves (account, amount) VALUES (%d, %d), (%d, %d)", from, -amount, to, amount),
	} {
		if _, err := c.Try(statement); err != nil {
			_, _ = c.Try("ROLLBACK") // a broken connection fails the next BEGIN too
			return err
		}
	}
	_, err := c.Try("COMMIT")
	if err == nil {
		b.done[frontend].Add(1)
	} else if sqltest.Number(err) == sqltest.UnknownOutcome {
		b.unsure.Add(1)
	}
	return err
}

func (b *bank) audit(c sqltest.Conn) error {
	for _, query := range []string{"SELECT SUM(balance) FROM accounts", "SELECT SUM(balance) FROM accounts WHERE balance > -1000000"} {
		total, err := c.Try(query)
		if err != nil {
			return err
		}
		assert.Equal(b.t, fmt.Sprint(accounts*opening), total, query)
	}
	b.audits.Add(1)
	return nil
}

func (b *bank) repeat(f func() error) {
	for !b.stop.Load() && !b.t.Failed() {
		if err := f(); !passing(err) {
			assert.NoError(b.t, err)
		}
	}
}

// goesOn waits for more commits through each frontend, and another audit.
func (b *bank) goesOn() {
	first, second, audits := b.done[0].Load(), b.done[1].Load(), b.audits.Load()
	sqltest.Eventually(b.t, "transfers go on", func() bool {
		return b.t.Failed() || b.done[0].Load() > first+10 && b.done[1].Load() > second+10 && b.audits.Load() > audits
	})
}

func TestTransfersThroughSplitsAndCrashes(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*sqltest.Patience)
	defer cancel()
	var (
		nodes       []process
		dirs, addrs []string
	)
	for range 3 {
		dirs = append(dirs, t.TempDir())
		nodes = append(nodes, start(t, "node", append([]string{dirs[len(nodes)], "127.0.0.1:0"}, addrs...)...))
		addrs = append(addrs, nodes[len(addrs)].addr)
	}
	db, err := router.Dial(ctx, addrs)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	var ranges []router.RangeInfo
	sqltest.Eventually(t, "every range has three replicas", func() bool {
		ranges, err = db.Ranges(ctx)
		return err == nil && !slices.ContainsFunc(ranges, func(r router.RangeInfo) bool { return len(r.Replicas) < 3 })
	})
	frontends := []string{frontend(t, "--addr", strings.Join(addrs, ",")).addr, frontend(t, "--addr", strings.Join(addrs, ", ")).addr}
	c := sqltest.Dial(t, frontends[0])
	c.Run("CREATE TABLE accounts (id INT PRIMARY KEY, name VARCHAR(9) UNIQUE, balance INT, KEY (balance))",
		"CREATE TABLE moves (id INT AUTO_INCREMENT PRIMARY KEY, account INT, amount INT)")
	c.Fill("accounts", accounts, "%[1]d, 'n%[1]d', "+fmt.Sprint(opening))
	var keys [][]byte // of the rows, and of both indexes
	for pair, err := range db.Scan(ctx, catalog.Space{Table: catalog.FirstTable}.Prefix(), nil) {
		require.NoError(t, err)
		keys = append(keys, pair.Key)
	}

	b := &bank{t: t}
	var clients sync.WaitGroup
	finish := func() { b.stop.Store(true); clients.Wait() }
	defer finish()
	for n := range tellers {
		c := sqltest.Dial(t, frontends[n%2])
		clients.Go(func() { b.repeat(func() error { return b.transfer(c, n%2) }) })
	}
	auditor := sqltest.Dial(t, frontends[1])
	clients.Go(func() { b.repeat(func() error { return b.audit(auditor) }) })

	for round, victim := range []int{0, 1} { // the first founded the cluster, and so led everything
		for at := 20 + 50*round; at < len(keys); at += 100 {
			require.NoError(t, db.Split(ctx, keys[at]))
		}
		b.goesOn()
		require.NoError(t, db.Transfer(ctx, keys[accounts/2], router.NodeID(victim+1)))
		nodes[victim].kill()
		c.Run(fmt.Sprintf("CREATE INDEX x%d ON moves (account, amount)", round))
		require.NoError(t, db.Split(ctx, keys[5+round]))
		b.goesOn()
		nodes[victim] = start(t, "node", append([]string{dirs[victim], addrs[victim]}, addrs...)...)
	}
	finish()

	require.NoError(t, b.audit(c))
	c.Gives("", fmt.Sprint("SELECT id FROM accounts a WHERE balance <> ", opening, " + (SELECT COALESCE(SUM(amount), 0) FROM moves WHERE account = a.id)"))
	done := b.done[0].Load() + b.done[1].Load()
	c.Gives("1", "SELECT COUNT(*) BETWEEN ? AND ? FROM moves", 2*done, 2*(done+b.unsure.Load()))
	checked, err := sqltest.CheckIndexes(ctx, db)
	require.NoError(t, err)
	require.GreaterOrEqual(t, checked, 3*accounts+3*2*int(done))
	t.Logf("%d transfers, %d with no known outcome, and %d audits", done, b.unsure.Load(), b.audits.Load())
}
