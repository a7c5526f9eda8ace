package node

import (
	"github.com/shardd/shardd/internal/kv"
	ranges "github.com/shardd/shardd/range"
)

// marks is a leader's knowledge of how old its local versions are. A transaction
// that reads only versions older than its tick has nothing to validate.
type marks struct {
	latest ranges.Mark
	wanted bool // a transaction has read since the janitor's last round
	asking int
	merges int
}

// take gives done a fresh mark, unless the term ends or the range grows first.
func (m *marks) take(l *leader, done func(ranges.Mark, error)) {
	stamp, merges := l.replica.state.Stamp, m.merges
	m.asking++
	l.askTick(func(tick kv.Tick, err error) {
		if m.asking--; l.over || m.merges != merges {
			return
		}
		mark := ranges.Mark{Stamp: stamp, Tick: tick}
		if err == nil {
			m.latest = mark
		}
		done(mark, err)
	})
}

func (m *marks) forget() {
	m.latest = ranges.Mark{}
	m.merges++
}

// aged returns a stamp up to which local versions are older than a reader's tick.
func (m *marks) aged(at kv.Tick) (stamp kv.Timestamp) {
	if m.wanted = true; at >= m.latest.Tick {
		stamp = m.latest.Stamp
	}
	return stamp
}

func (m *marks) tend(l *leader) {
	if m.wanted && m.asking == 0 && m.latest.Stamp.Less(l.replica.state.Stamp) {
		m.take(l, func(ranges.Mark, error) {})
	}
	m.wanted = false
}
