package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

// expiryTracker makes an operation of each expiry that reaches a disk. In the history, that
// deletes a value which was written with a TTL. Clocks are wrong, so it may do so at any time.
type expiryTracker struct {
	w *world
	// share is that of the values which are written with a TTL.
	share float64
	// values has those that were written with a TTL.
	values map[string]bool
	// requests has the writes that have crossed the network. An expiry is a leader's call to
	// its own node, and mostly does not.
	requests map[kv.RequestID]bool
	history  []*operation
	// historyClosed is set once the keys are no longer those that the history tells of.
	historyClosed bool
	// lastWritten has each key's latest expiring value, and writtenAt when that reached a disk.
	lastWritten contents
	writtenAt   [len(keys)]time.Duration
}

func newExpiryTracker(w *world) expiryTracker {
	return expiryTracker{w: w, values: map[string]bool{}, requests: map[kv.RequestID]bool{}}
}

func (t *expiryTracker) sent(w *kv.Write) {
	if w.Kind != kv.Expire {
		t.requests[w.ID] = true
	}
}

// written is told of each version when it first reaches a disk.
func (t *expiryTracker) written(key []byte, ver *store.Version) {
	expired := ver.Tombstone && !t.requests[ver.Writer]
	if expired {
		t.w.note("key expired", kv.Quote(key))
	}
	switch i := keyIndex(key); {
	case i < 0:
	case ver.Expires:
		t.lastWritten[i], t.writtenAt[i] = string(ver.Value), t.w.now
	case expired && !t.historyClosed:
		t.history = append(t.history, &operation{
			began: t.writtenAt[i], ended: t.w.now, outcome: done, appliedAt: t.w.now, commitTS: ver.TS,
			accesses: []access{{kind: sawExpiring, key: i, expiring: t.values}, {kind: wrote, key: i}},
		})
	}
}

// anyTTL is mostly short enough to end before the key is next written.
func (t *expiryTracker) anyTTL() time.Duration {
	return time.Millisecond + t.w.between(0, pick(t.w, 10*time.Millisecond, 200*time.Millisecond, 3*time.Second))
}

// someTTL returns the options with which to write a new value.
func (t *expiryTracker) someTTL(value string) []router.WriteOption {
	if t.share == 0 || !t.w.chance(t.share) {
		return nil
	}
	t.values[value] = true
	return []router.WriteOption{router.TTL(t.anyTTL())}
}

// renew is, in the history, a read of whether the key expires.
func (t *expiryTracker) renew(ctx context.Context, c *caller, key int) error {
	op := c.begin(access{kind: sawExpiring, key: key, expiring: t.values})
	err := c.db.Renew(ctx, []byte(keys[key]), t.anyTTL())
	switch {
	case err == nil:
		c.w.reached["key renewed"]++
	case errors.Is(err, router.ErrNotFound):
		op.accesses, err = []access{{kind: saw, key: key}}, nil
	case errors.Is(err, router.ErrInvalid):
		op.accesses, err = []access{{kind: sawNot, key: key}}, nil
	}
	return c.end(op, err)
}

// checkNoneOverdue returns an error if some deadline has passed by the clocks of its range.
func checkNoneOverdue(machines []*machine) (err error) {
	for _, m := range machines {
		if m.retired {
			continue
		}
		for _, replica := range m.disk.replicas() {
			now := medianTime(machines, replica.Desc.Members.Voters())
			m.disk.read(func(v *store.View) {
				for d := range mvcc.Deadlines(v, replica.Desc.Span) {
					if d.Deadline < now {
						err = fmt.Errorf("key %q has been due for %v", d.Key, d.Deadline.Until(now))
					}
				}
			})
		}
	}
	return err
}

// medianTime returns the time that a majority of some nodes has reached, or zero if no majority is up.
func medianTime(machines []*machine, nodes []kv.NodeID) kv.WallTime {
	var times []kv.WallTime
	for _, m := range machines {
		if m.p != nil && !m.retired && slices.Contains(nodes, m.id) {
			times = append(times, kv.WallTime(m.p.Now().UnixMilli()))
		}
	}
	majority := len(nodes)/2 + 1
	if len(times) < majority {
		return 0
	}
	slices.Sort(times)
	return times[len(times)-majority]
}
