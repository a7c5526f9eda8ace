package node

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A node is full while its free space is under the reserve. Then:
//
//   - It hands over the ranges that it leads, if others have room.
//   - Leaders keep growth from it, and refuse growth if they have no majority without it.
//   - It takes only snapshots that leave it no larger, and placement moves its replicas away.
//   - Everything else goes on, and garbage is collected without waiting for more.

const (
	spacePoll      = time.Second
	tightSpacePoll = 100 * time.Millisecond
	// fullOfferPause is the time between two offers of a snapshot to a node that is full.
	fullOfferPause = 2 * time.Second
)

// gauge is the state of the node's disk. It belongs to the loop.
type gauge struct {
	store.Space
	full bool
}

// watchSpace must be called before the loop runs.
func (t *table) watchSpace(measure func() (store.Space, error)) error {
	if measure == nil {
		return nil
	}
	space, err := measure()
	if err != nil {
		return err
	}
	t.setSpace(space)
	t.tasks.Go(func() {
		for {
			pause := spacePoll
			if space.Free < 4*space.Reserve {
				pause = tightSpacePoll
			}
			if !sched.Sleep(t.tasks.Context(), t.tasks, pause) {
				return
			}
			if space, err = measure(); t.fail(err) {
				return
			}
			_, _ = onLoop(t.env, func() (struct{}, error) {
				t.setSpace(space)
				return struct{}{}, nil
			})
		}
	})
	return nil
}

func (t *table) setSpace(space store.Space) {
	was, enough := t.disk, space.Reserve
	if was.full { // or every compaction would change the answer
		enough += space.Reserve / 4
	}
	t.disk = gauge{space, space.Free < enough}
	if t.disk.full != was.full || space.Tight() != was.Tight() {
		t.version++
	}
	t.host.SetFull(t.disk.full)
	switch free := humanize.IBytes(uint64(space.Free)); {
	case t.disk.full && !was.full:
		t.log.Warn("the disk is nearly full, and takes no new data; delete keys, free space or add nodes",
			"free", free, "reserve", humanize.IBytes(uint64(space.Reserve)))
	case was.full && !t.disk.full:
		t.log.Info("the disk has room again", "free", free)
	}
}

// refuseGrowth says why a write cannot be stored, if so. One in doubt is let through:
// only applying it can tell whether an earlier attempt took effect.
func (l *leader) refuseGrowth(w *kv.Write, step *kv.TxnStep) error {
	group := l.replica.group
	full := group.FullMembers()
	if len(full) == 0 || w.Retry || !ranges.WriteGrows(w, step) {
		return nil
	}
	if group.QuorumHasSpace() {
		if !slices.Contains(full, l.self.Node) {
			return nil
		}
		unfit := append(group.Lagging(), full...)
		heirs := slices.DeleteFunc(l.replica.state.Desc.Members.Voters(), func(n kv.NodeID) bool { return slices.Contains(unfit, n) })
		if len(heirs) == 0 {
			return errors.New("its disk is nearly full, and no other node is ready to lead")
		}
		return l.handOver(heirs[uint64(l.replica.id)%uint64(len(heirs))], "its disk is nearly full")
	}
	slices.Sort(full)
	where := fmt.Sprintf("node %d is", full[0])
	if len(full) > 1 {
		where = fmt.Sprintf("nodes %v are", full)
	}
	return fmt.Errorf("%w: %v cannot grow, since %s nearly out of disk space; delete keys, free or add space, or add nodes, and writes will resume by themselves",
		kv.ErrDiskFull, l.replica.state.Desc, where)
}

// refuseSnapshot says why the disk cannot take a range in place of a replica, if so.
// A range that may have no majority without this node may use up half of the reserve.
func (t *table) refuseSnapshot(from kv.NodeID, s *ranges.State, old *replica) error {
	growth := s.Bytes
	if old != nil {
		growth -= old.state.Bytes
	}
	down := func(m kv.Member) bool { return !t.host.Live(m.Node) }
	sound := func(m kv.Member) bool { return m.Node == from || (!down(m) && !t.host.Full(m.Node)) }
	needed := old != nil && slices.ContainsFunc(s.Desc.Members, down) && !s.Desc.Members.Quorum(sound)
	switch disk := t.disk; {
	case disk.Tight() && s.Bytes > disk.Free/2: // until it is installed, it lies beside what it replaces
		return kv.ErrDiskFull
	case !disk.full || growth <= 0:
		return nil
	case needed && disk.Free-growth > disk.Reserve/2:
		return nil
	default:
		return kv.ErrDiskFull
	}
}
