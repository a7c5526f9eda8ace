package replica

import (
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
)

// timestamps lets a leader give its writes timestamps without asking the oracle.
//
// The invariant is that max is at least every timestamp at which the range's keys have been
// written, read or validated, in this term or an earlier one. A write above max therefore
// changes nothing that anyone has seen. A new leader does not know what its predecessors
// served, so the invariant holds only once it is initialized, and until then writes wait.
type timestamps struct {
	max         kv.Timestamp
	initialized bool
}

// initialize establishes the invariant, given a timestamp above all that earlier leaders used.
func (t *timestamps) initialize(above kv.Timestamp) {
	t.max = t.max.Max(above)
	t.initialized = true
}

// invalidate suspends the invariant, since the range has gained keys that another leader served.
func (t *timestamps) invalidate() { t.initialized = false }

// observe notes that the range is being read or written at a timestamp of the oracle's.
func (t *timestamps) observe(ts kv.OracleTS) { t.max = t.max.Max(ts.Timestamp()) }

// observeCommit notes that versions are about to be written at a transaction's commit timestamp.
func (t *timestamps) observeCommit(ts kv.Timestamp) { t.max = t.max.Max(ts) }

// allocate takes the next n timestamps above max.
func (t *timestamps) allocate(n int) { t.max.Logical += uint64(n) }

// inheritance returns what the right half of a split can be initialized with, or zero.
func (t *timestamps) inheritance() kv.Timestamp {
	if !t.initialized {
		return kv.Timestamp{}
	}
	return t.max
}

// ageMarks is what a leader knows of the age of its local versions, whose timestamps say
// nothing of real time. A read-only transaction that has seen only versions older than its
// own timestamp has nothing to validate.
type ageMarks struct {
	latest ranges.AgeMark
	// wanted is set if a transaction has read since the last scan.
	wanted bool
	// pending counts the marks that are waiting for the oracle.
	pending int
	// resets tells a mark that was requested before a merge from one requested after it.
	resets int
}

// request calls done with a fresh mark for the writes up to maxWrite. It does not if the
// marks are reset first.
func (m *ageMarks) request(oracle func(func(kv.OracleTS, error)), maxWrite kv.Timestamp, done func(ranges.AgeMark, error)) {
	resets := m.resets
	m.pending++
	oracle(func(ts kv.OracleTS, err error) {
		m.pending--
		if m.resets != resets {
			return
		}
		mark := ranges.AgeMark{MaxWriteTS: maxWrite, OracleTS: ts}
		if err == nil {
			m.latest = mark
		}
		done(mark, err)
	})
}

// reset forgets the marks, those on their way too.
func (m *ageMarks) reset() {
	m.latest = ranges.AgeMark{}
	m.resets++
}

// writtenBefore returns a timestamp up to which all local versions were written before
// readTS was issued. It is zero if none is known to have been.
func (m *ageMarks) writtenBefore(readTS kv.OracleTS) kv.Timestamp {
	m.wanted = true
	if readTS < m.latest.OracleTS {
		return kv.Timestamp{}
	}
	return m.latest.MaxWriteTS
}

// needRefresh is called once a scan. It reports whether transactions are reading writes
// that no mark covers.
func (m *ageMarks) needRefresh(maxWrite kv.Timestamp) bool {
	wanted := m.wanted
	m.wanted = false
	return wanted && m.pending == 0 && m.latest.MaxWriteTS.Less(maxWrite)
}
