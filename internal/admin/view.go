package admin

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// View is the cluster view: the best report on each range, which is its leader's if that
// one answered.
type View struct {
	// System has no descriptor if none of its replicas answered.
	System api.ReplicaStatus
	// Ranges is in key order and has no overlaps, but may have gaps.
	Ranges []api.ReplicaStatus
}

// Combine makes one view of nodes' reports, of which some may be nil. The reports are from
// different moments, and some are of replicas that lag or have been removed, so the newest
// generation wins.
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
	var v View
	if system := best[kv.SystemRange]; system != nil {
		v.System = *system
		delete(best, kv.SystemRange)
	}
	byStart := func(a, b *api.ReplicaStatus) int {
		x, y := a.Route.Desc, b.Route.Desc
		return cmp.Or(bytes.Compare(x.Span.Start, y.Span.Start), cmp.Compare(x.Generation, y.Generation))
	}
	v.Ranges = make([]api.ReplicaStatus, 0, len(best))
	for _, r := range slices.SortedFunc(maps.Values(best), byStart) {
		n := len(v.Ranges)
		if n == 0 || !v.Ranges[n-1].Route.Desc.Span.Overlaps(r.Route.Desc.Span) {
			v.Ranges = append(v.Ranges, *r)
		} else if r.Route.Desc.Generation > v.Ranges[n-1].Route.Desc.Generation {
			v.Ranges[n-1] = *r
		}
	}
	return v
}

// better reports whether a is a later or more authoritative report on a range than b.
func better(a, b *api.ReplicaStatus) bool {
	if order := cmp.Or(cmp.Compare(a.Route.Desc.Generation, b.Route.Desc.Generation), cmp.Compare(a.Route.Term, b.Route.Term)); order != 0 {
		return order > 0
	}
	return a.Leading || (!b.Leading && a.Applied > b.Applied)
}

// Complete returns nil if every key is in some range, and the system range is there.
func (v *View) Complete() error {
	if v.System.Route.Desc == nil {
		return fmt.Errorf("no replica of the system range answered")
	}
	var next []byte
	for _, r := range v.Ranges {
		span := r.Route.Desc.Span
		if !bytes.Equal(span.Start, next) {
			return fmt.Errorf("no replica answered for the keys in %v", kv.Span{Start: next, End: span.Start})
		}
		next = span.End
	}
	if len(next) > 0 || len(v.Ranges) == 0 {
		return fmt.Errorf("no replica answered for the keys in %v", kv.Span{Start: next})
	}
	return nil
}

// At returns the range that holds key, if any.
func (v *View) At(key []byte) *api.ReplicaStatus {
	i, found := slices.BinarySearchFunc(v.Ranges, key, func(r api.ReplicaStatus, key []byte) int {
		return bytes.Compare(r.Route.Desc.Span.Start, key)
	})
	if !found {
		i--
	}
	if i < 0 || !v.Ranges[i].Route.Desc.Span.Contains(key) {
		return nil
	}
	return &v.Ranges[i]
}
