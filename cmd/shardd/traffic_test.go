//go:build unix

package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/router"
)

const trafficCallers = 4

// traffic is callers that increment and read keys of their own, in every range of
// cuts. A call that fails, at the default timeout, or is answered wrongly fails the test.
type traffic struct {
	t      testing.TB
	rounds [trafficCallers]atomic.Int64 // of all the ranges
	stop   func()
}

func startTraffic(c *cluster, ranges int) *traffic {
	t, db := c.t, c.dial()
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	tr := &traffic{t: t, stop: func() {
		cancel()
		callers.Wait()
	}}
	t.Cleanup(tr.stop)
	for caller := range tr.rounds {
		rounds := &tr.rounds[caller]
		callers.Go(func() {
			for ; ctx.Err() == nil; rounds.Add(1) {
				for i := range ranges {
					key := fmt.Appendf(nil, "%05d/%d", i, caller)
					if err := visit(db, key, rounds.Load()+1); err != nil {
						t.Errorf("key %s: %v", key, err)
						cancel()
						return
					}
				}
			}
		})
	}
	tr.flows()
	return tr
}

func visit(db *router.DB, key []byte, want int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), router.DefaultTimeout)
	defer cancel()
	total, err := db.Increment(ctx, key, 1)
	if err != nil {
		return err
	}
	value, err := db.Get(ctx, key)
	if err == nil && (total != want || string(value) != strconv.FormatInt(want, 10)) {
		return fmt.Errorf("increment %d returned %d, and was read as %q", want, total, value)
	}
	return err
}

// flows waits until every caller has been through every range again.
func (tr *traffic) flows() {
	tr.t.Helper()
	var goals [trafficCallers]int64
	for i := range goals {
		goals[i] = tr.rounds[i].Load() + 2
	}
	for i, goal := range goals {
		eventually(tr.t, "traffic flows", func() bool {
			if tr.t.Failed() {
				tr.t.FailNow()
			}
			return tr.rounds[i].Load() >= goal
		})
	}
}
