package multiraft

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/store"
)

// raftLog is a group's raft.Storage. It changes when a write is handed to the log
// stage, not when it is done: raft answers for unwritten entries itself.
type raftLog struct {
	engine store.Engine
	usage  *logUsage
	id     GroupID

	hard      store.HardState
	members   Members
	applied   Position
	truncated Position
	slots     []slot // from truncated.Index+1 on
	start     int    // the offset of the first slot
}

// slot is what the log keeps in memory of one entry.
type slot struct {
	term  Term
	end   int       // the running total of entry sizes
	entry *pb.Entry // kept until applied, if the cache has space
}

// logUsage adds up, in bytes, the entries that all logs of a host have stored and cached.
type logUsage struct{ stored, cached, cacheLimit int }

func entrySize(data []byte) int { return len(data) + 64 }

func entriesSize(entries []*pb.Entry) (n int) {
	for _, e := range entries {
		n += entrySize(e.Data)
	}
	return n
}

func position(e *pb.Entry) Position {
	return Position{Index: Index(e.GetIndex()), Term: Term(e.GetTerm())}
}

// loadLog reads the terms and sizes of a group's stored entries, and its hard state.
func loadLog(engine store.Engine, usage *logUsage, id GroupID, members Members, applied Position) (*raftLog, error) {
	view := store.NewView(engine)
	l := &raftLog{engine: engine, usage: usage, id: id, members: members, applied: applied, hard: view.HardState(id)}
	l.truncated = InitialPosition
	if stored, ok := view.Truncated(id); ok {
		l.truncated = stored
	}
	for e := range view.Entries(id, l.truncated.Index+1) {
		if e.Index != l.last()+1 {
			break
		}
		l.push(e.Term, e.Data, nil)
	}
	if err := view.Close(); err != nil {
		return nil, err
	}
	// A change of the commit index alone is not written.
	l.hard.Commit = max(l.hard.Commit, applied.Index)
	if l.hard.Term < applied.Term {
		l.hard.Term, l.hard.Vote = applied.Term, 0
	}
	if applied.Index < l.truncated.Index || l.hard.Commit > l.last() {
		return nil, fmt.Errorf("it holds entries %d to %d, but %d is applied and %d committed",
			l.truncated.Index+1, l.last(), applied.Index, l.hard.Commit)
	}
	return l, nil
}

func (l *raftLog) last() Index { return l.truncated.Index + Index(len(l.slots)) }

func (l *raftLog) lastPosition() Position {
	term, _ := l.Term(uint64(l.last())) // the log holds it
	return Position{Index: l.last(), Term: Term(term)}
}

// unapplied returns the entries that follow the applied ones, up to any change of membership.
func (l *raftLog) unapplied() (tail []Entry, err error) {
	if l.applied.Index == l.last() {
		return nil, nil
	}
	entries, err := l.Entries(uint64(l.applied.Index)+1, uint64(l.last())+1, math.MaxUint64)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.GetType() != pb.EntryNormal {
			break
		}
		tail = append(tail, Entry{position(e), e.Data})
	}
	return tail, nil
}

func (l *raftLog) slot(i Index) *slot { return &l.slots[i-l.truncated.Index-1] }

// offset returns the running total of entry sizes up to and including an index.
func (l *raftLog) offset(i Index) int {
	if i <= l.truncated.Index {
		return l.start
	}
	return l.slot(min(i, l.last())).end
}

// bytes returns the size of the entries held in (after, through].
func (l *raftLog) bytes(after, through Index) int { return l.offset(through) - l.offset(after) }

// push adds an entry at the end, and caches e if it is not nil.
func (l *raftLog) push(term Term, data []byte, e *pb.Entry) {
	size := entrySize(data)
	l.usage.stored += size
	if l.usage.cached > l.usage.cacheLimit {
		e = nil
	} else if e != nil {
		l.usage.cached += size
	}
	l.slots = append(l.slots, slot{term, l.offset(l.last()) + size, e})
}

// evict drops the entries in (after, through] from the cache.
func (l *raftLog) evict(after, through Index) {
	for i := after + 1; i <= through; i++ {
		if s := l.slot(i); s.entry != nil {
			l.usage.cached -= entrySize(s.entry.Data)
			s.entry = nil
		}
	}
}

func (l *raftLog) dropAfter(i Index) {
	l.evict(i, l.last())
	l.usage.stored -= l.bytes(i, l.last())
	l.slots = l.slots[:i-l.truncated.Index]
}

// stage takes in a Ready's changes, and fills job with the writes that they need.
func (l *raftLog) stage(job *logJob, hard *pb.HardState, entries []*pb.Entry) {
	if !raft.IsEmptyHardState(hard) {
		next := store.HardState{Term: Term(hard.GetTerm()), Vote: ReplicaID(hard.GetVote()), Commit: Index(hard.GetCommit())}
		job.saveHard = next.Term != l.hard.Term || next.Vote != l.hard.Vote
		l.hard = next
	}
	job.hard = l.hard
	job.entries = entries
	if len(entries) == 0 {
		return
	}
	oldLast := l.last()
	l.dropAfter(Index(entries[0].GetIndex()) - 1)
	for _, e := range entries {
		l.push(Term(e.GetTerm()), e.Data, e)
		// A membership change comes with proof that the one before it committed.
		// Losing that would let a restarted replica campaign two changes behind.
		job.saveHard = job.saveHard || e.GetType() != pb.EntryNormal
	}
	job.dropFirst, job.dropLast = l.last()+1, oldLast
}

func (l *raftLog) setApplied(pos Position) {
	l.evict(l.applied.Index, pos.Index)
	l.applied = pos
}

// truncate forgets the entries up to i, which must have been applied.
func (l *raftLog) truncate(i Index) {
	s := *l.slot(i)
	l.usage.stored -= s.end - l.start
	l.slots = slices.Clone(l.slots[i-l.truncated.Index:])
	l.truncated = Position{Index: i, Term: s.term}
	l.start = s.end
}

// reset empties the log, leaving it to continue after pos.
func (l *raftLog) reset(pos Position) {
	l.dropAfter(l.truncated.Index)
	l.slots = nil
	l.truncated = pos
	l.applied = pos
}

func (l *raftLog) restore(pos Position, members Members) {
	l.reset(pos)
	l.members = members
}

// The methods below implement raft.Storage. Raft compares their errors with ==.

func (l *raftLog) InitialState() (*pb.HardState, *pb.ConfState, error) {
	hard := &pb.HardState{Term: new(uint64(l.hard.Term)), Vote: new(uint64(l.hard.Vote)), Commit: new(uint64(l.hard.Commit))}
	return hard, confState(l.members), nil
}

func (l *raftLog) FirstIndex() (uint64, error) { return uint64(l.truncated.Index) + 1, nil }

func (l *raftLog) LastIndex() (uint64, error) { return uint64(l.last()), nil }

func (l *raftLog) Term(index uint64) (uint64, error) {
	switch i := Index(index); {
	case i < l.truncated.Index:
		return 0, raft.ErrCompacted
	case i == l.truncated.Index:
		return uint64(l.truncated.Term), nil
	case i > l.last():
		return 0, raft.ErrUnavailable
	default:
		return uint64(l.slot(i).term), nil
	}
}

func (l *raftLog) Snapshot() (*pb.Snapshot, error) { return raftSnapshot(l.applied, l.members), nil }

func (l *raftLog) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	first := Index(lo)
	if first <= l.truncated.Index {
		return nil, raft.ErrCompacted
	}
	if Index(hi) > l.last()+1 {
		return nil, raft.ErrUnavailable
	}
	last := first
	for last+1 < Index(hi) && uint64(l.bytes(first-1, last+1)) <= maxSize {
		last++
	}
	entries := make([]*pb.Entry, last-first+1)
	missed := 0 // how many to read from disk, to reach the last that is not cached
	for i := range entries {
		entries[i] = l.slot(first + Index(i)).entry
		if entries[i] == nil {
			missed = i + 1
		}
	}
	if missed > 0 {
		return entries, l.read(first, entries[:missed])
	}
	return entries, nil
}

// read fills into with entries from the disk. It is the only read that the loop waits for,
// other than loadLog.
func (l *raftLog) read(first Index, into []*pb.Entry) error {
	view := store.NewView(l.engine)
	n := 0
	for e := range view.Entries(l.id, first) {
		if e.Index != first+Index(n) || e.Term != l.slot(e.Index).term {
			break
		}
		into[n] = newEntry(e.Position, pb.EntryType(e.Type), bytes.Clone(e.Data))
		n++
		if n == len(into) {
			break
		}
	}
	if err := view.Close(); err != nil || n == len(into) {
		return err
	}
	return fmt.Errorf("entry %d of group %d is missing from the disk", first+Index(n), l.id)
}
