package sysrange

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/store"
)

// maxHolds bounds the holds of a cluster. The outcome of logged entries depends on it.
const maxHolds = 1024

func holdKey(name string) []byte { return store.SystemKey(holdRecord, []byte(name)) }

// holds is in order of name.
type holds []kv.Hold

func (hs holds) find(name string) (int, bool) {
	return slices.BinarySearchFunc(hs, name, func(h kv.Hold, name string) int { return cmp.Compare(h.Name, name) })
}

func (hs *holds) remove(i int, b store.Batch) {
	b.Delete(holdKey((*hs)[i].Name))
	*hs = slices.Delete(*hs, i, i+1)
}

// SetHold creates or replaces a hold. Its proposer has checked it, and has set its MovedAt.
// An expired hold is kept, for its cursor, until a new one needs its place.
type SetHold struct {
	Hold kv.Hold
}

// Kind implements raftcmd.Command.
func (SetHold) Kind() raftcmd.Kind { return raftcmd.SetHold }

func (c SetHold) apply(s *State, b store.Batch) (uint64, error) {
	if i, exists := s.holds.find(c.Hold.Name); exists {
		s.holds.remove(i, b)
	}
	if len(s.holds) >= maxHolds {
		now := time.Unix(0, c.Hold.MovedAt)
		expired := slices.IndexFunc(s.holds, func(h kv.Hold) bool { return h.Expired(now) })
		if expired < 0 {
			return 0, fmt.Errorf("%w: the cluster has %d holds, which is the limit; release one", api.ErrRefused, maxHolds)
		}
		s.holds.remove(expired, b)
	}
	i, _ := s.holds.find(c.Hold.Name)
	s.holds = slices.Insert(s.holds, i, c.Hold)
	store.Save(b, holdKey(c.Hold.Name), &c.Hold)
	return 0, nil
}

// ReleaseHold removes a hold, if it is there.
type ReleaseHold struct {
	Name string
}

// Kind implements raftcmd.Command.
func (ReleaseHold) Kind() raftcmd.Kind { return raftcmd.ReleaseHold }

func (c ReleaseHold) apply(s *State, b store.Batch) (uint64, error) {
	if i, exists := s.holds.find(c.Name); exists {
		s.holds.remove(i, b)
	}
	return 0, nil
}
