package multiraft

import (
	"errors"
	"math"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
)

// Last returns the end of the replica's log. Of two replicas, the one with the higher
// term there, or else the higher index, has all that the other knows to be committed.
func (g *Group) Last() Position {
	last := g.log.last()
	term, _ := g.log.Term(uint64(last)) // the log holds it
	return Position{Index: last, Term: kv.Term(term)}
}

// Unapplied returns the entries that follow the applied ones, up to any change of
// membership. They may never have been committed. It is for a group that has lost its
// majority for good, and fails while the stages are at work on it.
func (g *Group) Unapplied() (tail []Entry, err error) {
	if g.writing > 0 || g.applying > 0 || g.incoming != nil {
		return nil, errors.New("the replica is still at work")
	}
	if g.log.applied.Index == g.log.last() {
		return nil, nil
	}
	entries, err := g.log.Entries(uint64(g.log.applied.Index)+1, uint64(g.log.last())+1, math.MaxUint64)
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
