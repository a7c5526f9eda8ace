package multiraft

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/shardd/shardd/internal/base/kv"
)

// Truncation is local and goes through no log. The leader decides how much of its
// log is settled, its heartbeats pass that on, and each replica deletes the
// settled entries that it has applied. Entries deleted before their memtable is
// flushed never reach a table, so this runs at every tick.

// settle lets go of the entries that no follower needs, or that one has no
// right to: past a limit, it gets a snapshot instead.
func (g *Group) settle() {
	l, limit := g.log, g.host.limits.LogBytes
	settled := l.applied.Index
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		c := g.contacts.get(kv.ReplicaID(id))
		if c == nil {
			return
		}
		has, keep := max(kv.Index(pr.Match), c.shipped), 4*limit
		if !g.host.peers.live(c.node) {
			keep = limit
			if g.host.usage.stored > totalLogBytes {
				keep = 0
			}
		}
		if c.spared && g.host.Full(c.node) {
			keep = 0
		}
		// With no match yet, a follower may be anywhere in the log.
		beyondHelp := has != 0 && has < l.truncated.Index
		if !beyondHelp && l.bytes(has, l.last()) <= keep {
			settled = min(settled, has)
		}
	})
	l.settled = settled
}

func (g *Group) truncate() {
	l, worth := g.log, g.host.limits.TruncateBytes
	if g.timer.asleep {
		worth /= 4 // what stays now may stay for good, in every idle group
	}
	through := min(l.settled, l.applied.Index)
	if through <= l.truncated.Index || l.bytes(0, through) < worth {
		return
	}
	job := logJob{group: g, dropFirst: l.truncated.Index + 1, dropLast: through}
	l.truncate(through)
	job.truncated = l.truncated
	g.host.writer.add(job)
}
