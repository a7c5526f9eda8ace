package sim

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
)

// administrator splits, merges and transfers ranges, and adds and removes nodes. Under faults any of this may fail.
type administrator struct {
	*simulation
	commands        []func(context.Context, *router.DB) error
	joins, removals int // left to make
}

func newAdministrator(s *simulation) *administrator {
	a := &administrator{simulation: s, joins: 2, removals: min(2, s.initialNodes-2)}
	a.commands = append(a.commands, a.split, a.split)
	for _, act := range []func(context.Context, *router.DB) error{a.merge, a.merge, a.transfer, a.transfer, a.join, a.decommission} {
		if s.w.chance(0.6) {
			a.commands = append(a.commands, act)
		}
	}
	if !s.canLoseDisk && s.w.chance(0.3) {
		a.commands = append(a.commands, a.replicate)
	}
	return a
}

func (a *administrator) run(ctx context.Context, c *caller) {
	for pace := pick(a.w, 100*time.Millisecond, 300*time.Millisecond, 2*time.Second); !a.stopping; c.p.sleep(a.w.between(0, pace)) {
		brief, cancel := c.p.WithTimeout(ctx, pick(a.w, 300*time.Millisecond, 3*time.Second))
		a.w.logf("administrator: %v", pick(a.w, a.commands...)(brief, c.db))
		cancel()
	}
}

func (a *administrator) anyKey(act string) []byte {
	key := pick(a.w, keys[:]...)
	a.w.logf("%s at %q", act, key)
	return []byte(key)
}

func (a *administrator) anyNode() router.NodeID { return router.NodeID(1 + a.w.IntN(len(a.machines))) }

func (a *administrator) split(ctx context.Context, db *router.DB) error {
	return db.Split(ctx, a.anyKey("split"))
}

func (a *administrator) merge(ctx context.Context, db *router.DB) error {
	return db.Merge(ctx, a.anyKey("merge"))
}

func (a *administrator) transfer(ctx context.Context, db *router.DB) error {
	return db.Transfer(ctx, a.anyKey("transfer"), a.anyNode())
}

func (a *administrator) join(context.Context, *router.DB) error {
	a.joins--
	if a.joins >= 0 {
		a.w.note("node added")
		a.add().start()
	}
	return nil
}

func (a *administrator) decommission(ctx context.Context, db *router.DB) error {
	if a.removals <= 0 || a.w.chance(0.2) {
		return db.CancelDecommission(ctx, a.anyNode())
	}
	a.removals--
	return db.Decommission(ctx, a.anyNode(), nil)
}

func (a *administrator) replicate(ctx context.Context, db *router.DB) error {
	return db.SetSetting(ctx, settings.Replicas, pick(a.w, "1", "3", "5"))
}
