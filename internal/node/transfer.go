package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// pinFor is how long placement leaves alone a leader that a user chose.
const pinFor = time.Minute

// pinWithin is how long a user's retry has to find the new leader, and pin it.
const pinWithin = 500 * time.Millisecond

// mayYield reports whether a transfer that placement ordered can cross no user's choice
// that it did not know of. If not, placement will plan again.
func (l *leader) mayYield(order api.Operator) bool {
	awaitsPin := l.replica.group.ElectedByTransfer() && l.tasks.Now().Sub(l.began) < pinWithin
	return order.Pinned || l.pins == 0 && !awaitsPin
}

// transfer succeeds only on the node asked for. Elsewhere it starts a handover,
// and the caller's retries follow the leadership.
func (l *leader) transfer(_ context.Context, q api.TransferRequest) (none api.None, err error) {
	s, err := l.confirm()
	if err != nil {
		return none, err
	}
	if m, ok := s.Desc.Members.On(q.To); !ok || m.Role == kv.Learner {
		return none, fmt.Errorf("%w: node %d has no replica of %v; choose one of nodes %v", api.ErrRefused, q.To, s.Desc, s.Desc.Members.Voters())
	}
	return onLoop(l.env, func() (api.None, error) {
		if q.To == l.self.Node {
			if l.replica.leader != l || l.replica.group.Transferring() {
				return none, errTransferring // a pin would not outlast it
			}
			l.pin(1)
			l.tasks.Go(func() {
				sched.Sleep(l.tasks.Context(), l.tasks, pinFor)
				l.host.Do(func() { l.pin(-1) })
			})
			return none, nil
		}
		if !l.host.Live(q.To) {
			return none, fmt.Errorf("%w: node %d is down, and cannot lead %v", api.ErrRefused, q.To, s.Desc)
		}
		return none, l.handOver(q.To, byUser)
	})
}

func (l *leader) pin(n int) {
	l.pins += n
	l.replica.touch()
}

// handOver starts a transfer, unless it would stall the range for nothing. It
// returns why the leadership is not there yet.
func (l *leader) handOver(to kv.NodeID, reason string) error {
	if slices.Contains(l.lagging(), to) {
		return fmt.Errorf("node %d is down, or too far behind to lead", to)
	}
	l.offer(to, reason)
	return errTransferring
}
