package multiraft

import (
	"encoding/binary"

	"go.etcd.io/raft/v3"
)

// readQueue batches a leader's calls of ReadIndex. One request is in flight at a time, and a
// read never joins one that has been sent. Heartbeats repeat the request until it is answered.
type readQueue struct {
	// waiting will go with the next request, and inFlight went with the last.
	waiting, inFlight []func(ok bool)
	// requestID tells the answer to the last request from those to earlier ones.
	requestID uint64
	// confirmed has the batches that only wait for their index to be applied, in order.
	confirmed []readBatch
}

type readBatch struct {
	index Index
	reads []func(ok bool)
}

func (q *readQueue) add(done func(ok bool)) { q.waiting = append(q.waiting, done) }

func (q *readQueue) empty() bool { return len(q.waiting)+len(q.inFlight)+len(q.confirmed) == 0 }

func (q *readQueue) canRequest() bool { return len(q.waiting) > 0 && len(q.inFlight) == 0 }

// request asks raft for a read index for the waiting reads, unless a request is in flight.
func (q *readQueue) request(leader *raft.RawNode) {
	if !q.canRequest() {
		return
	}
	q.inFlight = q.waiting
	q.waiting = nil
	q.requestID++
	leader.ReadIndex(binary.BigEndian.AppendUint64(nil, q.requestID))
}

// retry gives up the request in flight, and has its reads go with the next.
func (q *readQueue) retry() {
	q.waiting = append(q.inFlight, q.waiting...)
	q.inFlight = nil
	q.requestID++
}

// confirm takes raft's answer to a request.
func (q *readQueue) confirm(answer raft.ReadState) {
	if binary.BigEndian.Uint64(answer.RequestCtx) == q.requestID {
		q.confirmed = append(q.confirmed, readBatch{Index(answer.Index), q.inFlight})
		q.inFlight = nil
	}
}

// release completes the confirmed reads whose index has been applied.
func (q *readQueue) release(applied Index) {
	for len(q.confirmed) > 0 && q.confirmed[0].index <= applied {
		reads := q.confirmed[0].reads
		q.confirmed[0].reads = nil
		q.confirmed = q.confirmed[1:]
		for _, done := range reads {
			done(true)
		}
	}
}

// fail completes every read with a failure.
func (q *readQueue) fail() {
	all := append(q.confirmed, readBatch{reads: q.inFlight}, readBatch{reads: q.waiting})
	*q = readQueue{requestID: q.requestID + 1}
	for _, batch := range all {
		for _, done := range batch.reads {
			done(false)
		}
	}
}
