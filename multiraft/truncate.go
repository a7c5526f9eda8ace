package multiraft

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// truncator decides how much of a group's log to delete.
//
// Truncation is local and goes through no log. The leader decides up to which index its log is
// no longer needed, its heartbeats pass that on, and each replica deletes the entries up to
// there that it has applied. Entries deleted before their memtable is flushed never reach a
// table, so this runs at every tick.
type truncator struct {
	limits *Limits
	log    *raftLog
	// unneeded is the index up to which the leader needs no entry.
	unneeded Index
}

// update runs on a leader. It gives up the entries that no follower needs, and those that a
// follower is too far behind to be sent: that one gets a snapshot instead.
func (t *truncator) update(leader *raft.RawNode, followers *remotes) {
	log := t.log
	unneeded := log.applied.Index
	followers.eachFollower(leader, func(r *remote, progress tracker.Progress) {
		has := max(Index(progress.Match), r.snapshotIndex)
		// With no match yet, a follower may be anywhere in the log.
		needsSnapshot := has != 0 && has < log.truncated.Index
		if !needsSnapshot && log.bytes(has, log.last()) <= t.bytesKeptFor(r, followers.peers) {
			unneeded = min(unneeded, has)
		}
	})
	t.unneeded = unneeded
}

// bytesKeptFor returns the most log that is kept for one follower.
func (t *truncator) bytesKeptFor(r *remote, ps *peers) int {
	switch {
	case r.withheld && ps.isFull(r.node):
		return 0
	case ps.live(r.node):
		return 4 * t.limits.LogBytes
	case t.log.usage.stored > t.limits.TotalLogBytes:
		return 0
	default:
		return t.limits.LogBytes
	}
}

// worthChecking reports whether the applied entries are enough to be worth deleting.
func (t *truncator) worthChecking() bool {
	return t.log.bytes(0, t.log.applied.Index) >= t.limits.TruncateBytes
}

// truncate drops the unneeded entries from the log in memory, if they are worth it, and
// returns the job that deletes them from the disk.
func (t *truncator) truncate(quiesced bool) (job logJob, ok bool) {
	log := t.log
	minBytes := t.limits.TruncateBytes
	if quiesced {
		minBytes /= 4 // what stays now may stay for good, in every idle group
	}
	through := min(t.unneeded, log.applied.Index)
	if through <= log.truncated.Index || log.bytes(0, through) < minBytes {
		return logJob{}, false
	}
	first := log.truncated.Index + 1
	log.truncate(through)
	return logJob{dropFirst: first, dropLast: through, truncated: log.truncated}, true
}
