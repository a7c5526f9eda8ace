// Package lineage keeps a node from acting on a data directory that has gone back in
// time: an old backup, a clone, or a disk that has lost synced writes. Raft assumes that
// a node remembers its votes and its acknowledgements, and such a node does not.
//
// A node cannot detect this by itself, so its peers act as witnesses:
//
//   - A node draws a nonce at each start, and counts its syncs. Every Raft frame carries
//     the count, and each peer remembers the latest [kv.SyncPoint] that it has seen.
//   - In every handshake, each node checks that the other's [kv.Lineage] includes that
//     point. A node that finds itself behind stops. See [Tracker].
//   - Before a node serves, it asks its peers. A directory that is known to be a copy
//     waits for all of them. See [Inquiry].
//   - A witness that crashes forgets the latest counts, but keeps its Raft logs. A copy
//     takes the ends of those logs as its vote [Floors].
//   - Floors need a log that holds the acknowledgement. So a node saves the counts before it
//     deletes a log, and a promise that is in no log is stored by witnesses. See [Promises].
//
// One case is not detected: a directory that cannot be told from the original, such as a
// restored block device, and that is started while every witness is unreachable.
package lineage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// ErrOutdated ends a node whose peers have seen a later state of its directory.
var ErrOutdated = errors.New("the data directory is from the past")

var (
	lineageKey   = store.NodeKey("lineage")
	witnessedKey = store.NodeKey("witnessed")
)

const (
	// keptIncarnations bounds a lineage, which every handshake carries.
	keptIncarnations = 64
	// savePeriod is how much of what it has witnessed a node can forget in a crash.
	savePeriod = 200 * time.Millisecond
)

// Tracker holds this node's lineage, and the latest sync point that it has seen of each peer. It
// implements rpc.Witness, and is safe for concurrent use. After Begin, a goroutine of its own
// saves the peers' sync points periodically.
type Tracker struct {
	engine  store.Engine
	tasks   *sched.Group
	counter *SyncCounter
	// saving serializes Save, so that older sync points never overwrite newer ones.
	saving *sched.Budget

	mu      sync.Mutex
	lineage kv.Lineage // never changed in place
	// witnessed has the latest point seen of each peer.
	witnessed map[kv.NodeID]kv.SyncPoint
	// saved is the copy of witnessed that is on disk. It is never changed in place.
	saved   map[kv.NodeID]kv.SyncPoint
	unsaved bool
	begun   bool // nothing may be written before Begin
}

// Load reads what a directory remembers, and writes nothing. The tracker cancels tasks
// if it finds that the directory is from the past.
func Load(engine store.Engine, tasks *sched.Group) (*Tracker, error) {
	t := &Tracker{engine: engine, tasks: tasks, saving: sched.NewBudget(tasks, 1), witnessed: map[kv.NodeID]kv.SyncPoint{}}
	v := store.NewView(engine)
	t.counter = loadSyncCounter(v, engine, tasks)
	store.Load(v, witnessedKey, &t.witnessed)
	t.saved = maps.Clone(t.witnessed)
	if store.Load(v, lineageKey, &t.lineage) && len(t.lineage) > 0 {
		t.lineage[len(t.lineage)-1].Syncs = t.counter.Syncs()
	}
	return t, v.Close()
}

// Counter returns the count of this node's syncs.
func (t *Tracker) Counter() *SyncCounter { return t.counter }

// Begin adds the start of an incarnation to b, and commits b durably. From then on the tracker
// stores what it witnesses. If afresh is set, the earlier lineage is dropped, and peers accept
// this incarnation provided that it is later than any that they have seen.
func (t *Tracker) Begin(b store.Batch, incarnation kv.Incarnation, afresh bool) error {
	var earlier kv.Lineage
	if !afresh {
		earlier = t.own()
		earlier = earlier[max(len(earlier)+1-keptIncarnations, 0):]
	}
	// A running incarnation cannot have lost any of its own syncs, so its count is unbounded.
	running := kv.SyncPoint{Incarnation: incarnation, Nonce: t.tasks.Uint64(), Syncs: math.MaxUint64}
	lineage := append(slices.Clone(earlier), running)
	store.Save(b, lineageKey, &lineage)
	b.Delete(lossKey)
	if err := b.Commit(true); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lineage = lineage
	t.begun = true
	t.tasks.Go(t.keepSaving)
	return nil
}

func (t *Tracker) own() kv.Lineage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lineage
}

// Credentials implements rpc.Witness.
func (t *Tracker) Credentials(peer kv.NodeID) api.Credentials {
	t.mu.Lock()
	defer t.mu.Unlock()
	return api.Credentials{Lineage: t.lineage, Witnessed: t.witnessed[peer]}
}

// Verify implements rpc.Witness. It stops this node if this node's directory is outdated.
// Otherwise it stores the peer's incarnation before any message from the peer is accepted.
func (t *Tracker) Verify(peer kv.NodeID, c api.Credentials) error {
	err := t.admit(peer, c)
	if errors.Is(err, ErrOutdated) {
		t.tasks.Cancel(err)
	}
	if err != nil || t.hasSaved(peer, c.Lineage.Last().Incarnation) {
		return err
	}
	return t.Save()
}

func (t *Tracker) hasSaved(peer kv.NodeID, incarnation kv.Incarnation) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.saved[peer].Incarnation >= incarnation
}

func (t *Tracker) admit(peer kv.NodeID, c api.Credentials) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.compareLocked(peer, c); err != nil {
		return err
	}
	if current := c.Lineage.Last(); current.Incarnation > t.witnessed[peer].Incarnation {
		t.witnessed[peer] = kv.SyncPoint{Incarnation: current.Incarnation, Nonce: current.Nonce}
		t.unsaved = true
	}
	return nil
}

// compare says which of the two nodes is behind, if either is. It changes nothing.
func (t *Tracker) compare(peer kv.NodeID, c api.Credentials) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.compareLocked(peer, c)
}

// compareLocked checks the peer first, and ignores the claims of a peer that is itself behind.
// If two copies of a cluster have both run, each is behind the other, and neither may stop the
// other's nodes.
func (t *Tracker) compareLocked(peer kv.NodeID, c api.Credentials) error {
	if seen := t.witnessed[peer]; !c.Lineage.Includes(seen) {
		return fmt.Errorf("node %d has been seen at %v, which its data directory does not reach", peer, seen)
	}
	if !t.lineage.Includes(c.Witnessed) {
		return fmt.Errorf("%w: node %d has seen this node at %v, which the directory does not reach. "+
			"It is an old copy, or its disk has lost synced writes, or a copy of it has run since. "+
			"Start the node with --join and an empty directory, and the cluster will rebuild its replicas; "+
			"if no other node has its data, see shardd salvage", ErrOutdated, peer, c.Witnessed)
	}
	return nil
}

// Fence makes this node reject every incarnation of a peer before the last one in lineage. It
// does nothing if lineage lacks a sync point that this node has seen of the peer. The peer then
// learns from this node's credentials that it is outdated.
func (t *Tracker) Fence(peer kv.NodeID, lineage kv.Lineage) error {
	if t.admit(peer, api.Credentials{Lineage: lineage}) != nil {
		return nil
	}
	return t.Save()
}

// Observe records the sync count that a peer's frame carries. It refuses a frame from an
// incarnation that has been replaced, since that incarnation's syncs are no longer tracked.
func (t *Tracker) Observe(from kv.Address, syncs uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen := t.witnessed[from.Node]
	if seen.Incarnation != from.Incarnation {
		return fmt.Errorf("node %d has started again", from.Node)
	}
	if syncs > seen.Syncs {
		seen.Syncs = syncs
		t.witnessed[from.Node] = seen
		t.unsaved = true
	}
	return nil
}

// keepSaving saves every savePeriod, and once more as the node stops, so that a clean stop
// forgets nothing.
func (t *Tracker) keepSaving() {
	for running := true; running; {
		running = sched.Sleep(t.tasks.Context(), t.tasks, savePeriod)
		if t.Save() != nil {
			return
		}
	}
}

// Save stores the peers' sync points, and stops the node if it cannot. It bypasses the
// SyncCounter: otherwise peers would see the count rise and save in turn, without end.
func (t *Tracker) Save() error {
	if err := t.saving.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer t.saving.Release(1)
	witnessed := t.takeUnsaved()
	if witnessed == nil {
		return nil
	}
	b := t.engine.NewBatch()
	store.Save(b, witnessedKey, &witnessed)
	if err := b.Commit(true); err != nil {
		t.tasks.Cancel(err)
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.saved = witnessed
	return nil
}

func (t *Tracker) takeUnsaved() map[kv.NodeID]kv.SyncPoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.unsaved || !t.begun {
		return nil
	}
	t.unsaved = false
	return maps.Clone(t.witnessed)
}
