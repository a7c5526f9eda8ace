package router

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// Locker holds named locks: locks on keys that belong to no transaction, and last until they
// are unlocked or its client is gone. They share queues and deadlock detection with the locks
// of transactions, and keep out writes as those do. Only one goroutine at a time may use it.
//
// A client that is cut off from the cluster for more than three seconds may lose them. Err
// reports that afterwards, so they are no guard for anything that must never happen twice.
type Locker struct {
	client *client.Client
	owner  client.LockOwner
	// keepalive is nil while no lock is held.
	keepalive *client.Keepalive

	mu   sync.Mutex
	held map[string]*namedLock
	lost error
}

// namedLock stands for one hold on a key, from a Lock to an Unlock.
type namedLock struct{ mode kv.LockMode }

// Lock locks key, which need not have a value. Locking it again changes nothing but the mode,
// which only gets stronger. After ErrDeadlock, the Locker keeps its other locks.
func (l *Locker) Lock(ctx context.Context, key []byte, opts ...LockOption) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	o := lockOptionsOf(opts)
	err := l.acquire(ctx, key, o)
	l.mu.Lock()
	before := l.held[string(key)]
	if err == nil {
		if before != nil {
			o.mode = before.mode.Join(o.mode)
		}
		l.held[string(key)] = &namedLock{o.mode}
	}
	l.mu.Unlock()
	if err != nil && before == nil { // it may have been granted as the caller gave up
		_ = l.unlockBriefly(key)
	}
	if err == nil && l.keepalive == nil {
		l.keepalive = l.client.Keepalives.Start(l.reclaim)
	}
	return err
}

func (l *Locker) acquire(ctx context.Context, key []byte, o lockOptions) error {
	q := api.LockRequest{Kind: api.LockNamed, Mode: o.mode, Keys: [][]byte{key}}
	if !o.noWait && !o.skipLocked {
		return l.owner.Acquire(ctx, q, o.deadline(ctx, l.client))
	}
	granted, err := l.owner.Try(ctx, q)
	if err == nil && !granted[0] {
		return lockedNow(key)
	}
	return err
}

func (l *Locker) unlockBriefly(key []byte) error {
	tasks := l.client.Tasks
	ctx, cancel := tasks.WithTimeout(tasks.Context(), client.AttemptTimeout)
	defer cancel()
	return l.owner.Unlock(ctx, key)
}

// Unlock releases the lock on key, if the Locker has it. If it fails, the lock may stay
// until the Locker has released all of its others.
func (l *Locker) Unlock(ctx context.Context, key []byte) error {
	if !l.forget(string(key)) {
		return nil
	}
	return l.owner.Unlock(ctx, key)
}

func (l *Locker) forget(key string) (held bool) {
	l.mu.Lock()
	_, held = l.held[key]
	delete(l.held, key)
	last := held && len(l.held) == 0
	l.mu.Unlock()
	if last {
		l.keepalive.Stop()
		l.keepalive = nil
	}
	return held
}

// Close releases all locks, and clears Err. The Locker may be used again.
func (l *Locker) Close() {
	l.mu.Lock()
	keys := slices.Sorted(maps.Keys(l.held))
	l.mu.Unlock()
	for _, key := range keys {
		l.forget(key)
	}
	_ = sched.Each(l.client.Tasks, len(keys), client.FanOutWidth, func(i int) error {
		return l.unlockBriefly([]byte(keys[i])) // or they will lapse
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lost = nil
}

// Err returns an ErrLockLost once a lock has been found lost, and until then nil.
func (l *Locker) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// reclaim renews the locks, and tells a new leader of them.
func (l *Locker) reclaim(ctx context.Context) {
	l.mu.Lock()
	held := maps.Clone(l.held)
	l.mu.Unlock()
	var byMode [kv.LockExclusive + 1][][]byte
	for _, key := range slices.Sorted(maps.Keys(held)) {
		byMode[held[key].mode] = append(byMode[held[key].mode], []byte(key))
	}
	for mode, keys := range byMode {
		granted, _ := l.owner.Try(ctx, api.LockRequest{Kind: api.LockReclaim, Mode: kv.LockMode(mode), Keys: keys}) // the next round tries again
		l.mu.Lock()
		for i, ok := range granted {
			if !ok && l.held[string(keys[i])] == held[string(keys[i])] {
				l.lost = cmp.Or(l.lost, fmt.Errorf("%w: that on key %s was not renewed in time", ErrLockLost, kv.Quote(keys[i])))
			}
		}
		l.mu.Unlock()
	}
}

// LockInfo says who holds and awaits a key.
type LockInfo struct {
	Key []byte
	// Waiters is in the order of their turns.
	Holders, Waiters []LockParty
}

// LockParty is a transaction, a Locker or a write that holds or awaits a lock.
type LockParty struct {
	// ID is the same for all of one party's locks.
	ID    uint64
	Label string
	// Mode is "exclusive", "shared" or "intent".
	Mode string
}

func lockInfoOf(state api.LockState) LockInfo {
	parties := func(listed []api.LockParty) (all []LockParty) {
		for _, p := range listed {
			all = append(all, LockParty{ID: uint64(p.Owner), Label: p.Label, Mode: p.Mode.String()})
		}
		return all
	}
	return LockInfo{Key: state.Key, Holders: parties(state.Holders), Waiters: parties(state.Waiters)}
}

func inspectLock(ctx context.Context, c *client.Client, key []byte) (LockInfo, error) {
	if err := kv.CheckKey(key); err != nil {
		return LockInfo{}, err
	}
	state, err := client.Invoke(ctx, c, api.Target{Key: key}, api.InspectLock, api.None{})
	return lockInfoOf(state), err
}

// LockReport sums up the locks of the nodes that answered.
type LockReport struct {
	// Locked counts the keys that are locked now, and Waiting the parties that wait.
	Locked, Waiting int
	// Waits, Timeouts and Deadlocks count the waits since each node started, and those that ended so.
	Waits, Timeouts, Deadlocks uint64
	// Locks lists a few thousand from each node at most: the longest queues first, and then by key.
	Locks []LockInfo
}

func listLocks(ctx context.Context, c *client.Client) (LockReport, error) {
	cluster, err := client.Invoke(ctx, c, client.SystemRange, api.Overview, api.None{})
	if err != nil {
		return LockReport{}, err
	}
	reports := make([]api.LockReport, len(cluster.Nodes))
	_ = sched.Each(c.Tasks, len(reports), client.FanOutWidth, func(i int) error {
		if node := cluster.Nodes[i].Record; node.Membership != kv.Removed {
			reports[i], _ = client.InvokeNode(ctx, c, node.Address.Node, api.ListLocks, api.None{}) // a node that is down has none
		}
		return nil
	})
	var sum LockReport
	for _, r := range reports {
		sum.Locked += r.Locked
		sum.Waiting += r.Waiting
		sum.Waits += r.Waits
		sum.Timeouts += r.Timeouts
		sum.Deadlocks += r.Deadlocks
		for _, state := range r.Locks {
			sum.Locks = append(sum.Locks, lockInfoOf(state))
		}
	}
	slices.SortFunc(sum.Locks, func(a, b LockInfo) int {
		return cmp.Or(cmp.Compare(len(b.Waiters), len(a.Waiters)), bytes.Compare(a.Key, b.Key))
	})
	return sum, ctx.Err()
}
