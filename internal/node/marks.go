package node

import (
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
)

// marks is a leader's knowledge of how old its local versions are. A transaction
// that reads only versions older than its tick has nothing to validate.
type marks struct {
	latest ranges.AgeMark
	wanted bool // a transaction has read since the janitor's last round
	asking int
	merges int
}

// take gives done a fresh mark, unless the term ends or the range grows first.
func (m *marks) take(l *leader, done func(ranges.AgeMark, error)) {
	stamp, merges := l.replica.state.MaxWriteTS, m.merges
	m.asking++
	l.askTick(func(tick kv.OracleTS, err error) {
		m.asking--
		if l.over || m.merges != merges {
			return
		}
		mark := ranges.AgeMark{MaxWriteTS: stamp, OracleTS: tick}
		if err == nil {
			m.latest = mark
		}
		done(mark, err)
	})
}

func (m *marks) forget() {
	m.latest = ranges.AgeMark{}
	m.merges++
}

// aged returns a stamp up to which local versions are older than a reader's tick.
func (m *marks) aged(at kv.OracleTS) (stamp kv.Timestamp) {
	m.wanted = true
	if at >= m.latest.OracleTS {
		stamp = m.latest.MaxWriteTS
	}
	return stamp
}

func (m *marks) tend(l *leader) {
	if m.wanted && m.asking == 0 && m.latest.MaxWriteTS.Less(l.replica.state.MaxWriteTS) {
		m.take(l, func(ranges.AgeMark, error) {})
	}
	m.wanted = false
}
