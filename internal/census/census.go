// Package census puts nodes' reports of their replicas together into one picture
// of the cluster. The reports are from different moments, and some are of replicas
// that lag or have been removed, so the newest generation wins.
package census

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// Report is one node's account of its replicas.
type Report struct {
	Node        kv.NodeID
	Version     uint64
	Stopping    bool
	Full, Tight bool
	Lag         time.Duration
	Slow        bool
	Replicas    []api.ReplicaStatus
}

// View has the best account of each range: its leader's, if that one answered.
type View struct {
	// System has no descriptor if none of its replicas answered.
	System api.ReplicaStatus
	// Ranges is in key order and has no overlaps, but may have gaps.
	Ranges []api.ReplicaStatus
}

// Combine combines reports, of which some may be nil.
func Combine(reports []*Report) View {
	best := map[kv.RangeID]*api.ReplicaStatus{}
	for _, report := range reports {
		if report == nil {
			continue
		}
		for i := range report.Replicas {
			r := &report.Replicas[i]
			if old := best[r.Route.Desc.ID]; old == nil || better(r, old) {
				best[r.Route.Desc.ID] = r
			}
		}
	}
	var c View
	if system := best[kv.SystemRange]; system != nil {
		c.System = *system
		delete(best, kv.SystemRange)
	}
	byStart := func(a, b *api.ReplicaStatus) int {
		x, y := a.Route.Desc, b.Route.Desc
		return cmp.Or(bytes.Compare(x.Span.Start, y.Span.Start), cmp.Compare(x.Generation, y.Generation))
	}
	c.Ranges = make([]api.ReplicaStatus, 0, len(best))
	for _, r := range slices.SortedFunc(maps.Values(best), byStart) {
		n := len(c.Ranges)
		if n == 0 || !c.Ranges[n-1].Route.Desc.Span.Overlaps(r.Route.Desc.Span) {
			c.Ranges = append(c.Ranges, *r)
		} else if r.Route.Desc.Generation > c.Ranges[n-1].Route.Desc.Generation {
			c.Ranges[n-1] = *r
		}
	}
	return c
}

func better(a, b *api.ReplicaStatus) bool {
	if order := cmp.Or(cmp.Compare(a.Route.Desc.Generation, b.Route.Desc.Generation), cmp.Compare(a.Route.Term, b.Route.Term)); order != 0 {
		return order > 0
	}
	return a.Leading || (!b.Leading && a.Applied > b.Applied)
}

// Complete returns nil if every key is in some range, and the system range is there.
func (c *View) Complete() error {
	if c.System.Route.Desc == nil {
		return fmt.Errorf("no replica of the system range answered")
	}
	var next []byte
	for _, r := range c.Ranges {
		span := r.Route.Desc.Span
		if !bytes.Equal(span.Start, next) {
			return fmt.Errorf("no replica answered for the keys in %v", kv.Span{Start: next, End: span.Start})
		}
		next = span.End
	}
	if len(next) > 0 || len(c.Ranges) == 0 {
		return fmt.Errorf("no replica answered for the keys in %v", kv.Span{Start: next})
	}
	return nil
}

// At returns the range that holds key, if any.
func (c *View) At(key []byte) *api.ReplicaStatus {
	i, found := slices.BinarySearchFunc(c.Ranges, key, func(r api.ReplicaStatus, key []byte) int {
		return bytes.Compare(r.Route.Desc.Span.Start, key)
	})
	if !found {
		i--
	}
	if i < 0 || !c.Ranges[i].Route.Desc.Span.Contains(key) {
		return nil
	}
	return &c.Ranges[i]
}
