package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/kv"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

// examine demands of a healed cluster that it serves every key, comes to rest fully
// replicated with nothing left over, and has equal replicas that cover the keyspace once.
func (s *scenario) examine(ctx context.Context, db *router.DB) error {
	c := s.workload.newCaller(s.director, db)
	for key := range keys {
		if err := errors.Join(c.get(ctx, key), c.increment(ctx, key)); err != nil {
			return fmt.Errorf("no progress after healing: %w", err)
		}
	}
	var unrest error
	if !s.within(3*calmWithin, func() bool { unrest = s.atRest(ctx, db); return unrest == nil }) {
		return fmt.Errorf("the cluster does not come to rest: %w", unrest)
	}
	report, err := db.Check(ctx)
	if err != nil || len(report.Problems) > 0 {
		return fmt.Errorf("check: %v: %w", report.Problems, err)
	}
	// A write that was in doubt may have landed late.
	for key := range keys {
		if err := c.get(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (s *scenario) atRest(ctx context.Context, db *router.DB) error {
	set, err := db.Settings(ctx)
	nodes, err2 := db.Nodes(ctx)
	all, err3 := db.Ranges(ctx)
	if err := errors.Join(err, err2, err3); err != nil {
		return err
	}
	s.director.sleep(time.Second)
	before := s.raftBytes
	if s.director.sleep(3 * time.Second); s.raftBytes != before {
		return errors.New("some group is awake")
	}
	live := slices.DeleteFunc(nodes, func(n router.NodeInfo) bool { return n.State != router.NodeLive })
	factor, _ := strconv.Atoi(set[0].Value)
	copies := 0
	for _, r := range all {
		if copies += len(r.Replicas); r.Leader == 0 || len(r.Replicas) > factor || len(r.Replicas) < min(factor, len(live)-(len(live)+1)%2) {
			return fmt.Errorf("range %d is led by %d on nodes %v, of %d, with a factor of %d", r.ID, r.Leader, r.Replicas, len(live), factor)
		}
	}
	for _, m := range s.machines {
		if !m.retired {
			n, err := m.disk.audit()
			if copies -= n; err != nil {
				return fmt.Errorf("%s: %w", m.addr, err)
			}
		}
	}
	if copies != 0 {
		return fmt.Errorf("the disks hold %d replicas more than the ranges have", -copies)
	}
	return nil
}

// audit counts the user ranges on a disk, and refuses anything left half done.
func (d *disk) audit() (replicas int, err error) {
	v := store.NewView(engine{disk: d})
	var owned []kv.Span
	for _, id := range v.Replicas() {
		s, ok := ranges.Load(v, id)
		if !ok || s.Merge != nil || s.Frozen || !s.Desc.Members.Settled() {
			return 0, fmt.Errorf("range %d is half way through a change: %+v", id, s.Shape)
		}
		if id != kv.SystemRange {
			owned = append(owned, s.Desc.Span)
		}
	}
	for key := range v.All(store.LockExtent(kv.Span{})) {
		return 0, fmt.Errorf("lock %q is left", bytes.Clone(key))
	}
	for key := range v.History(kv.Span{}) {
		if !kv.Union(owned).Contains(key) {
			return 0, fmt.Errorf("key %q belongs to no replica", key)
		}
	}
	return len(owned), v.Close()
}
