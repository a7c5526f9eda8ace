//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/router"
)

// asClient makes a test act as its own client process.
const asClient = "SHARDD_TEST_AS_CLIENT"

// client prepares a process that runs the current test again, with arguments for the test binary.
func (c *cluster) client(args ...string) *process {
	p := command(c.t, c.addrs(), args...)
	p.cmd.Env = append(p.cmd.Env, asCommand+"=", asClient+"=1")
	return p
}

// dialAsClient returns nil unless this process is a client.
func dialAsClient(t testing.TB) *router.DB {
	if os.Getenv(asClient) == "" {
		return nil
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(3, "lifeline"))
		os.Exit(125)
	}()
	db, err := router.Dial(t.Context(), []string{os.Getenv(addrVariable)}, router.WithTimeout(waitTimeout))
	must(t, err)
	return db
}

const accounts, opening = 40, 100

func account(i int) []byte { return fmt.Appendf(nil, "%c/%d", 'a'+i%4, i) }

// moveMoney makes one transfer between accounts chosen at random.
func moveMoney(ctx context.Context, db *router.DB) error {
	pair, amount := rand.Perm(accounts)[:2], 1+rand.IntN(9)
	return db.Update(ctx, func(tx *router.Txn) error {
		values, err := tx.GetMany(ctx, [][]byte{account(pair[0]), account(pair[1])})
		for i, value := range values {
			balance, bad := strconv.Atoi(string(value))
			err = errors.Join(err, bad, tx.Put(account(pair[i]), fmt.Append(nil, balance+amount*(2*i-1))))
		}
		return err
	})
}

// transferUntilKilled moves money until the process is killed, and prints a dot for each transfer.
func transferUntilKilled(ctx context.Context, db *router.DB) {
	var tellers sync.WaitGroup
	for range 4 {
		tellers.Go(func() {
			for {
				if err := moveMoney(ctx, db); err != nil {
					panic(err)
				}
				fmt.Print(".")
			}
		})
	}
	tellers.Wait()
}

// auditBank reads every account in one of three ways, and checks the total.
func auditBank(ctx context.Context, db *router.DB, way int) (err error) {
	var values, keys [][]byte
	for i := range accounts {
		keys = append(keys, account(i))
	}
	switch way % 3 {
	case 0:
		values, err = db.GetMany(ctx, keys)
	case 1:
		for pair, failure := range db.Scan(ctx, nil, nil) {
			values, err = append(values, pair.Value), failure
		}
	default:
		var snapshot *router.Snapshot
		if snapshot, err = db.Snapshot(ctx); err == nil {
			defer snapshot.Close()
			values, err = snapshot.GetMany(ctx, keys)
		}
	}
	total := 0
	for _, value := range values {
		balance, _ := strconv.Atoi(string(value))
		total += balance
	}
	if err == nil && (total != accounts*opening || len(values) != accounts) {
		return fmt.Errorf("read in way %d, %d accounts hold %d: %s", way%3, len(values), total, values)
	}
	return err
}

func TestBankIsExactWhileNodesAndClientsAreKilled(t *testing.T) {
	if db := dialAsClient(t); db != nil {
		transferUntilKilled(t.Context(), db)
	}
	t.Parallel()
	c := startCluster(t, 3)
	c.run("split", "b", "c", "d").succeeds()
	db := c.dial()
	for i := range accounts {
		must(t, db.Put(t.Context(), account(i), fmt.Append(nil, opening)))
	}
	for i, n := range c.nodes {
		c.run("transfer", string(account(i)), n.id()).succeeds() // so every kill takes a leader
	}

	var (
		audits  atomic.Int64
		auditor sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer auditor.Wait()
	defer stop()
	auditor.Go(func() {
		for ctx.Err() == nil {
			if err := auditBank(t.Context(), db, int(audits.Add(1))); err != nil {
				t.Error(err)
			}
		}
	})

	transfers := 0
	for _, n := range c.nodes {
		teller := c.client("-test.run=^" + t.Name() + "$").start()
		progress := func(when string) {
			goal, audited := len(teller.stdout.String())+40, audits.Load()+4
			eventually(t, "money moves and is audited "+when, func() bool {
				return teller.hasExited() || (len(teller.stdout.String()) >= goal && audits.Load() >= audited)
			})
		}
		progress("with all nodes")
		kill(n)
		progress("without " + n.addr)
		teller.signal(os.Kill).wait()
		transfers += strings.Count(teller.stdout.String(), ".")
		n.start()
	}
	stop()
	auditor.Wait()
	must(t, auditBank(t.Context(), db, 1))
	c.awaitServing()
	c.run("check").prints("ok: 4 ranges, 12 replicas, no differences and no gaps\n")
	t.Logf("%d transfers, %d audits", transfers, audits.Load())
}
