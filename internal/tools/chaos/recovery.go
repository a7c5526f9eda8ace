package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

const replicas = 3

// awaitRecovery waits until a cluster without faults is healthy again, while the callers go on.
func (r *run) awaitRecovery(ctx context.Context) error {
	r.recovering.Store(true) // pauses changeRanges, or some range would always be moving
	defer r.recovering.Store(false)
	began := time.Now()
	for {
		err := r.checkHealthy(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			r.summary.Recoveries++
			r.summary.SlowestRecovery = max(r.summary.SlowestRecovery, time.Since(began))
			r.logf("healthy again after %.1f s", time.Since(began).Seconds())
			return nil
		case time.Since(began) > waitTimeout:
			return fmt.Errorf("stuck, %v after the last fault: %w", waitTimeout, err)
		}
		sched.Sleep(ctx, sched.Real{}, 200*time.Millisecond)
	}
}

// checkHealthy returns an error unless the nodes that were to leave have left, all others are
// live, and every range takes a write and has three equal replicas on them.
func (r *run) checkHealthy(ctx context.Context) error {
	nodes, err := r.db.Nodes(ctx)
	if err != nil {
		return err
	}
	live := map[router.NodeID]bool{}
	for _, info := range nodes {
		i := slices.IndexFunc(r.cluster.nodes, func(n *node) bool { return n.addr == info.Addr })
		switch stays := i >= 0 && !r.cluster.nodes[i].leaving.Load(); {
		case stays && info.State == router.NodeLive:
			live[info.ID] = true
		case stays:
			return fmt.Errorf("node %d is %s", info.ID, info.State)
		case info.State != router.NodeDecommissioned:
			return cmp.Or(r.decommission(ctx, info.ID), fmt.Errorf("node %d has only just left", info.ID))
		case i >= 0:
			if err := r.cluster.destroy(r.cluster.nodes[i]); err != nil {
				return err
			}
		}
	}
	if len(live) < len(r.cluster.nodes) {
		return errors.New("a node has yet to join")
	}
	ranges, err := r.db.Ranges(ctx)
	if err != nil {
		return err
	}
	for _, info := range ranges {
		if len(info.Replicas) != replicas || slices.ContainsFunc(info.Replicas, func(n router.NodeID) bool { return !live[n] }) {
			return fmt.Errorf("range %d is on nodes %v", info.ID, info.Replicas)
		}
		// A swap that fails goes through the log, waits for locks, and changes nothing.
		if _, err := r.db.CompareAndSwap(ctx, []byte(cmp.Or(string(info.Start), "\x00")), []byte("never written"), nil); err != nil {
			return err
		}
	}
	report, err := r.db.Check(ctx)
	if err == nil && len(report.Problems) > 0 {
		err = errors.New(strings.Join(report.Problems, "; "))
	}
	return err
}

// decommission starts a drain, and waits for it for a while.
func (r *run) decommission(ctx context.Context, id router.NodeID) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return r.db.Decommission(ctx, id, nil)
}

// changeMembership begins a change of members, for the next faults to interrupt. The cluster must be
// healthy, so that it can afford to lose one disk.
func (r *run) changeMembership(ctx context.Context) error {
	c, old := r.cluster, r.shuffled()[0]
	if len(c.nodes) > r.Nodes {
		nodes, err := r.db.Nodes(ctx)
		if err != nil {
			return err
		}
		r.logf("decommission %s", old.name)
		old.leaving.Store(true)
		r.summary.Departures++
		for _, info := range nodes {
			if info.Addr == old.addr {
				_, _ = client.Invoke(ctx, client.Of(r.db), api.Target{System: true}, api.Decommission, api.DecommissionRequest{Node: info.ID, Start: true}) // if this fails, checkHealthy asks again
			}
		}
		return nil
	}
	if r.summary.Joins > 0 && r.rng.IntN(2) == 0 {
		r.logf("destroy %s and its disk", old.name)
		r.summary.Departures++
		if err := c.destroy(old); err != nil {
			return err
		}
	}
	fresh, err := c.add()
	if err != nil {
		return err
	}
	r.logf("join %s", fresh.name)
	r.summary.Joins++
	return c.heal()
}
