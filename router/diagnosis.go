package router

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/rpc"
)

// A call that runs out of time says what it has evidence for, and nothing else.

// failed notes why an attempt failed, which had only so much time left. The last attempt is
// usually cut short by the deadline, and then says less than the one before it did.
func (p *progress) failed(node NodeID, err error, left time.Duration) {
	if reason, ok := errors.AsType[rpc.Delayed](err); ok {
		p.busy = string(reason)
		return
	}
	stillBusy, sameAgain := p.busy != "" && left < firstPatience, p.node == node && p.why != nil && left < maxPause
	if errors.Is(err, rpc.ErrNoAnswer) && (stillBusy || sameAgain) {
		return
	}
	p.busy, p.node, p.why = "", node, fmt.Errorf("node %d: %w", node, err)
}

func (p *progress) failure(c call, l *links, ended error) error {
	e := &stalledError{outcome: ErrUnavailable, text: ended.Error(), ended: ended}
	if c.changes && p.doubt {
		e.outcome = ErrUnknownOutcome
	}
	switch outage := l.outage(p.where); {
	case outage != "":
		e.text = fmt.Sprintf("%v did not answer (%v); %s", p.where, ended, outage)
	case p.busy != "":
		e.text = fmt.Sprintf("%s (%v)", p.busy, ended)
	case p.where != nil:
		e.text = fmt.Sprintf("%v did not answer (%v; last: %v)", p.where, ended, p.why)
	case p.why != nil:
		e.text = fmt.Sprintf("cannot find the range of key %s: %v", kv.Quote(c.Key), p.why)
	}
	return e
}

// outage says what is wrong with a range's nodes, if the router can use no majority of them.
func (l *links) outage(desc *kv.Descriptor) string {
	if desc == nil {
		return ""
	}
	var (
		accounts []string
		failures = map[NodeID]error{}
	)
	for _, node := range desc.Members.Voters() {
		if err := l.unreachable(node); err != nil {
			failures[node] = err
			accounts = append(accounts, fmt.Sprintf("node %d: %v", node, err))
		}
	}
	usable := func(m kv.Member) bool { return failures[m.Node] == nil }
	up := func(m kv.Member) bool {
		_, answered := errors.AsType[turnedAway](failures[m.Node])
		return usable(m) || answered
	}
	switch detail := strings.Join(accounts, "; "); {
	case desc.Members.Quorum(usable):
		return ""
	case desc.Members.Quorum(up):
		return detail
	default:
		return fmt.Sprintf("it needs a majority of nodes %v to be up (%s)", desc.Members.Voters(), detail)
	}
}

// unreachable returns nil for a node that has never been called.
func (l *links) unreachable(node NodeID) error {
	l.mu.RLock()
	c := l.clients[node]
	l.mu.RUnlock()
	if c == nil {
		return nil
	}
	return c.Unreachable()
}

// outOfTime is the error of a call that ended while cause still stood in its way.
func outOfTime(cause, ended error) error {
	return &stalledError{ErrUnavailable, strings.TrimPrefix(cause.Error(), ErrUnavailable.Error()+": "), ended}
}
