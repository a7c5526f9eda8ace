package client

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/rpc"
)

// This file words the error of a call that runs out of time. The error says what the call
// has evidence for, and nothing else.

// noteFailure records why an attempt failed, which began with the given time left. The last
// attempt is usually cut short by the deadline, and then says less than the one before it.
func (p *progress) noteFailure(node kv.NodeID, err error, left time.Duration) {
	if reason, ok := errors.AsType[rpc.Delayed](err); ok {
		p.waitingFor = string(reason)
		return
	}
	stillWaiting := p.waitingFor != "" && left < AttemptTimeout
	sameAgain := p.lastNode == node && p.lastErr != nil && left < maxBackoff
	if errors.Is(err, rpc.ErrNoAnswer) && (stillWaiting || sameAgain) {
		return
	}
	p.waitingFor = ""
	p.lastNode = node
	p.lastErr = fmt.Errorf("node %d: %w", node, err)
}

// explain returns the error of a call that has ended without an answer.
func (p *progress) explain(op operation, conns *connections, ended error) error {
	text := ended.Error()
	outage := conns.outage(p.desc)
	switch {
	case outage != "":
		text = fmt.Sprintf("%v did not answer (%v); %s", p.desc, ended, outage)
	case p.waitingFor != "":
		text = fmt.Sprintf("%s (%v)", p.waitingFor, ended)
	case p.desc != nil:
		text = fmt.Sprintf("%v did not answer (%v; last: %v)", p.desc, ended, p.lastErr)
	case p.lastErr != nil:
		text = fmt.Sprintf("cannot find the range of key %s: %v", kv.Quote(op.target.Key), p.lastErr)
	}
	if p.outcomeUnknown(op) {
		return UnknownOutcome(text, ended)
	}
	return Unavailable(text, ended)
}

// outage says what is wrong with a range's nodes, if the client can use no majority of them.
func (cs *connections) outage(desc *kv.Descriptor) string {
	if desc == nil {
		return ""
	}
	var (
		details  []string
		failures = map[kv.NodeID]error{}
	)
	for _, node := range desc.Members.Voters() {
		if err := cs.unreachable(node); err != nil {
			failures[node] = err
			details = append(details, fmt.Sprintf("node %d: %v", node, err))
		}
	}
	usable := func(m kv.Member) bool { return failures[m.Node] == nil }
	up := func(m kv.Member) bool { return usable(m) || wasRefused(failures[m.Node]) }
	detail := strings.Join(details, "; ")
	switch {
	case desc.Members.Quorum(usable):
		return ""
	case desc.Members.Quorum(up):
		return detail
	default:
		return fmt.Sprintf("it needs a majority of nodes %v to be up (%s)", desc.Members.Voters(), detail)
	}
}

// unreachable returns the evidence, if there is any, that a node cannot be reached.
func (cs *connections) unreachable(node kv.NodeID) error {
	if conn := cs.existing(node); conn != nil {
		return conn.Unreachable()
	}
	return nil
}
