package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble compacts only in response to writes, so an idle engine would never free the space of
// deleted data. The reclaimer runs manual compactions for that purpose.

const (
	reclaimPeriod = 3 * time.Second
	// quietBytes is the most that may be written in a period for the engine to count as idle.
	quietBytes = 2 << 20
	// A compaction must free at least reclaimBytes. Unless the disk is nearly full, it must also
	// free 1/reclaimDivisor of the engine's data.
	reclaimBytes   = 4 << 20
	reclaimDivisor = 20
)

// reclaimer compacts extents with deleted data, once they hold enough of it and the engine is
// idle or the disk is nearly full. It has a goroutine of its own, and any other may call add.
type reclaimer struct {
	stop  func()
	wals  *walFS
	space func() (Space, error)

	mu    sync.Mutex
	dead  map[string][]byte // the extents to compact: the upper bound for each lower bound
	bytes int64             // the estimated size of the deleted data in them
}

func startReclaimer(db *pebble.DB, wals *walFS, space func() (Space, error), logger pebble.Logger) *reclaimer {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r := &reclaimer{wals: wals, space: space, dead: map[string][]byte{}, stop: func() {
		cancel()
		running.Wait()
	}}
	running.Go(func() {
		for written := uint64(0); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(reclaimPeriod):
			}
			if err := r.reclaim(ctx, db, &written); err != nil && ctx.Err() == nil {
				logger.Errorf("cannot reclaim disk space: %v", err)
			}
		}
	})
	return r
}

func (r *reclaimer) add(e Extent, freed int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if bytes.Compare(e.Upper, r.dead[string(e.Lower)]) > 0 {
		r.dead[string(e.Lower)] = e.Upper
	}
	r.bytes += freed
}

// take returns the extents in order, or none if they are not yet worth compacting.
func (r *reclaimer) take(atLeast int64) (dead []Extent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes < atLeast {
		return nil
	}
	for _, lower := range slices.Sorted(maps.Keys(r.dead)) {
		dead = append(dead, Extent{[]byte(lower), r.dead[lower]})
	}
	clear(r.dead)
	r.bytes = 0
	return dead
}

// reclaim runs once each period. It keeps in written the bytes logged up to its last run.
func (r *reclaimer) reclaim(ctx context.Context, db *pebble.DB, written *uint64) error {
	metrics := db.Metrics()
	space, _ := r.space() // the node reports a failure; a zero Space is not Tight
	quiet := metrics.WAL.BytesIn-*written < quietBytes
	minFreed := int64(reclaimBytes)
	*written = metrics.WAL.BytesIn
	if !space.Tight() {
		if !quiet {
			return nil
		}
		minFreed = max(minFreed, dataBytes(metrics)/reclaimDivisor)
	}
	dead := r.take(minFreed)
	if len(dead) == 0 {
		return nil
	}
	// A single compaction of all the extents does the least work, but may need space for a copy
	// of the whole engine.
	if space.Free-space.Reserve > int64(metrics.DiskSpaceUsage()) {
		dead = []Extent{{dead[0].Lower, slices.MaxFunc(dead, func(a, b Extent) int { return bytes.Compare(a.Upper, b.Upper) }).Upper}}
	}
	// Truncated Raft logs and resolved locks hold obsolete copies of the same data.
	if err := db.Compact(ctx, []byte{lockPrefix}, []byte{replicaPrefix + 1}, false); err != nil {
		return err
	}
	for _, e := range dead {
		if err := db.Compact(ctx, e.Lower, e.Upper, false); err != nil {
			return err
		}
	}
	if m := db.Metrics(); space.Tight() || m.WAL.PhysicalSize+m.WAL.ObsoletePhysicalSize > uint64(dataBytes(m)) {
		return r.wals.dropRecycled(db)
	}
	return nil
}

func dataBytes(m *pebble.Metrics) int64 { return m.Total().TablesSize + int64(m.BlobFiles.LiveSize) }
