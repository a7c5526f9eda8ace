package replica

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

func queueAbove(timestamps ...kv.OracleTS) *proposalQueue {
	q := new(proposalQueue)
	for i, ts := range timestamps {
		q.push(proposal{index: kv.Index(2 * (i + 1)), after: ts.Timestamp()})
	}
	return q
}

func TestAReadWaitsForTheLastProposalThatMayWriteBelowIt(t *testing.T) {
	// Zero means that the read does not wait.
	for readTS, want := range map[kv.OracleTS]kv.Index{5: 0, 10: 0, 11: 2, 20: 2, 21: 6} {
		q := queueAbove(10, 20, 20)
		if got := q.mayWriteBelow(readTS.Timestamp()); got != (want != 0) {
			t.Errorf("mayWriteBelow(%d) is %v", readTS, got)
		}
		var applied kv.Index
		var resumedAt []kv.Index
		q.afterWritesBelow(readTS.Timestamp(), func() { resumedAt = append(resumedAt, applied) })
		for applied = 1; applied <= 7; applied++ { // the odd entries are Raft's own
			p, ok := q.pop(applied)
			if ok != (applied%2 == 0) {
				t.Fatalf("pop(%d) reports %v", applied, ok)
			}
			for _, waiter := range p.waiters {
				waiter()
			}
		}
		if !slices.Equal(resumedAt, []kv.Index{want}) {
			t.Errorf("a read at %d resumed at %v, want %d", readTS, resumedAt, want)
		}
	}
}

func TestDrainingReturnsProposalsInLogOrder(t *testing.T) {
	q := queueAbove(10, 20)
	q.push(proposal{index: 9, behindBarrier: true})
	if !q.anyBehindBarrier() {
		t.Error("the proposal behind a barrier goes unnoticed")
	}
	var indexes []kv.Index
	for _, p := range q.drain() {
		indexes = append(indexes, p.index)
	}
	if !slices.Equal(indexes, []kv.Index{2, 4, 9}) || q.anyBehindBarrier() {
		t.Errorf("drained %v, and %d are left", indexes, len(q.pending))
	}
}
