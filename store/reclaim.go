package store

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble compacts only as writes push it to, so an engine that has gone quiet
// would keep deleted data for good.

const (
	reclaimPeriod = 3 * time.Second
	// quietBytes is the most that a quiet engine takes in during a period.
	quietBytes = 2 << 20
	// A compaction must free at least this much, and this part of the engine.
	reclaimBytes   = 4 << 20
	reclaimDivisor = 20
)

// reclaimer compacts what has been deleted, once that is worth it and the engine is quiet.
type reclaimer struct {
	stop func()
	wals *walFS

	mu    sync.Mutex
	hull  Extent
	bytes int64
}

func startReclaimer(db *pebble.DB, wals *walFS, logger pebble.Logger) *reclaimer {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r := &reclaimer{wals: wals, stop: func() {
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
	if r.hull.Lower == nil || bytes.Compare(e.Lower, r.hull.Lower) < 0 {
		r.hull.Lower = e.Lower
	}
	if bytes.Compare(e.Upper, r.hull.Upper) > 0 {
		r.hull.Upper = e.Upper
	}
	r.bytes += freed
}

func (r *reclaimer) take(atLeast int64) (hull Extent, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if hull, ok = r.hull, r.bytes >= atLeast; ok {
		r.hull, r.bytes = Extent{}, 0
	}
	return hull, ok
}

func (r *reclaimer) reclaim(ctx context.Context, db *pebble.DB, written *uint64) error {
	metrics := db.Metrics()
	quiet := metrics.WAL.BytesIn-*written < quietBytes
	if *written = metrics.WAL.BytesIn; !quiet {
		return nil
	}
	hull, ok := r.take(max(reclaimBytes, metrics.Total().TablesSize/reclaimDivisor))
	if !ok {
		return nil
	}
	// Logs and locks hold dead copies of the same data.
	if err := db.Compact(ctx, []byte{lockPrefix}, []byte{replicaPrefix + 1}, false); err != nil {
		return err
	}
	if err := db.Compact(ctx, hull.Lower, hull.Upper, false); err != nil {
		return err
	}
	if m := db.Metrics(); m.WAL.PhysicalSize+m.WAL.ObsoletePhysicalSize > uint64(m.Total().TablesSize) {
		return r.wals.shed(db)
	}
	return nil
}
