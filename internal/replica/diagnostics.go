package replica

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
)

// maxExaminedLocks bounds how many of a range's locks are looked at, since there may be
// millions. Those that calls wait for are found in any case.
const maxExaminedLocks = 64

// Diagnose returns the loop's part of the node's diagnostics. It wakes no group.
func (l *Loop) Diagnose(ctx context.Context) (api.Diagnostics, error) {
	return peek(ctx, l.exec, func() api.Diagnostics {
		d := api.Diagnostics{FreeBytes: l.disk.Free, ReserveBytes: l.disk.Reserve, HotKeys: l.dispatcher.hotKeys.hottest()}
		for r := range l.table.index.all {
			if r.removing {
				continue
			}
			for _, m := range r.state.Desc.Members {
				if m.Role != kv.Learner && !l.exec.host.Live(m.Node) && !slices.Contains(d.Unreachable, m.Node) {
					d.Unreachable = append(d.Unreachable, m.Node)
				}
			}
			if r.leader != nil {
				d.Locks = append(d.Locks, r.leader.contention.describe(r.id, r.state.Locks)...)
			}
		}
		d.Locks = api.NotableLocks(append(d.Locks, l.dispatcher.waitingLocks.describe(l.table.index)...))
		return d
	})
}

// describe lists who holds and who awaits the keys of a range.
func (c *contention) describe(id kv.RangeID, prewritten mvcc.Locks) []api.Lock {
	locks := slices.Concat(c.describePrewritten(prewritten), c.describeClaims())
	for i := range locks {
		locks[i].Range = id
		locks[i].Key = bytes.Clone(locks[i].Key)
	}
	return locks
}

// describe has an entry for each waiting lock that is awaited, and one for each other holder.
func (s *lockService) describe(x *index) (locks []api.Lock) {
	listed := map[kv.LockOwner]bool{}
	for _, state := range s.table.Report().Locks {
		holder, r := state.Holders[0], x.holder(api.Target{Key: state.Key})
		if r == nil || r.leader == nil || (listed[holder.Owner] && len(state.Waiters) == 0) {
			continue
		}
		listed[holder.Owner] = true
		entry := api.Lock{Range: r.id, Key: state.Key, Holder: api.Client{ID: holder.Client}, Held: holder.Age}
		for _, waiter := range state.Waiters {
			entry.AddWaiter(waiter.Client)
		}
		locks = append(locks, entry)
	}
	return locks
}

// describePrewritten has an entry for each transaction that is committing.
func (c *contention) describePrewritten(prewritten mvcc.Locks) (locks []api.Lock) {
	if prewritten.Empty() {
		return nil
	}
	places := map[kv.RequestID]int{}
	entryOf := func(lock *mvcc.Lock) *api.Lock {
		if _, listed := places[lock.Txn]; !listed {
			entry := api.Lock{Key: lock.Key, Holder: api.Client{ID: lock.Txn.Client}}
			if first, seen := c.txns.firstSeen[lock.Txn]; seen {
				entry.Held = time.Duration(c.txns.scans-first) * ScanInterval
			}
			places[lock.Txn] = len(locks)
			locks = append(locks, entry)
		}
		return &locks[places[lock.Txn]]
	}
	for _, wait := range c.lockWaits.waits {
		entryOf(wait.lock).AddWaiter(wait.call.Client())
	}
	examined := 0
	for lock := range prewritten.Within(kv.Span{}) {
		if !lock.IsTxnRecord() {
			entryOf(lock)
		}
		examined++
		if examined == maxExaminedLocks {
			break
		}
	}
	return locks
}

func (c *contention) describeClaims() (locks []api.Lock) {
	for _, claim := range c.claims.held {
		if claim.revoked {
			continue
		}
		entry := api.Lock{Key: claim.spans[0].Start, Holder: api.Client{ID: claim.client}, Held: time.Duration(claim.scans) * ScanInterval}
		for _, client := range claim.waitingClients {
			entry.AddWaiter(client)
		}
		locks = append(locks, entry)
	}
	return locks
}
