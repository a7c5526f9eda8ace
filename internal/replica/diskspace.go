package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A node is full while its free space is under the reserve. Then:
//
//   - It hands over the ranges that it leads, if others have space.
//   - Leaders keep new data from it, and refuse new data if they have no majority without it.
//   - It takes only snapshots that leave it no larger, and placement moves its replicas away.
//   - Everything else goes on, and garbage is collected without waiting for more.

// diskSpace is the state of the node's disk.
type diskSpace struct {
	store.Space
	full bool

	host     *multiraft.Host
	activity *activity
	log      *slog.Logger
}

// update takes in a new measurement.
func (d *diskSpace) update(space store.Space) {
	wasFull, wasTight := d.full, d.Tight()
	enough := space.Reserve
	if wasFull { // or every compaction would change the answer
		enough += space.Reserve / 4
	}
	d.Space = space
	d.full = space.Free < enough
	if d.full != wasFull || d.Tight() != wasTight {
		d.activity.markNodeChanged()
	}
	d.host.SetFull(d.full)
	switch free := humanize.IBytes(uint64(space.Free)); {
	case d.full && !wasFull:
		d.log.Warn("the disk is nearly full, and takes no new data; delete keys, free space or add nodes",
			"free", free, "reserve", humanize.IBytes(uint64(space.Reserve)))
	case wasFull && !d.full:
		d.log.Info("the disk has room again", "free", free)
	}
}

// checkSnapshot says why the disk cannot take a snapshot in place of old, which may be nil.
// A range that may have no majority without this node may use up half of the reserve.
func (d *diskSpace) checkSnapshot(from kv.NodeID, snapshot *ranges.State, old *replica) error {
	growth := snapshot.Bytes
	if old != nil {
		growth -= old.state.Bytes
	}
	members := snapshot.Desc.Members
	down := func(m kv.Member) bool { return !d.host.Live(m.Node) }
	hasSpace := func(m kv.Member) bool { return m.Node == from || (!down(m) && !d.host.Full(m.Node)) }
	neededForQuorum := old != nil && slices.ContainsFunc(members, down) && !members.Quorum(hasSpace)
	switch {
	case d.Tight() && snapshot.Bytes > d.Free/2: // until it is installed, it lies beside what it replaces
		return kv.ErrDiskFull
	case !d.full || growth <= 0:
		return nil
	case neededForQuorum && d.Free-growth > d.Reserve/2:
		return nil
	default:
		return kv.ErrDiskFull
	}
}

// checkDiskSpace says why a leader cannot store a write, if it cannot. A retry is let
// through, since only applying it can tell whether an earlier attempt took effect.
func checkDiskSpace(l *leader, w *kv.Write, step *kv.TxnStep) error {
	full := l.group.FullMembers()
	if len(full) == 0 || w.Retry || !ranges.WriteGrows(w, step) {
		return nil
	}
	if !l.group.QuorumHasSpace() {
		return diskFullError(l.state.Desc, full)
	}
	if !slices.Contains(full, l.leadership.self) {
		return nil
	}
	successor, ok := l.pickSuccessor(full)
	if !ok {
		return errors.New("its disk is nearly full, and no other node is ready to lead")
	}
	return l.leadership.tryTransfer(successor, "its disk is nearly full")
}

func diskFullError(desc *kv.Descriptor, full []kv.NodeID) error {
	slices.Sort(full)
	subject := fmt.Sprintf("node %d is", full[0])
	if len(full) > 1 {
		subject = fmt.Sprintf("nodes %v are", full)
	}
	return fmt.Errorf("%w: %v cannot grow, since %s nearly out of disk space; delete keys, free or add space, or add nodes, and writes will resume by themselves",
		kv.ErrDiskFull, desc, subject)
}
