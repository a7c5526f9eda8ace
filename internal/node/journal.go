package node

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/multiraft"
)

const journalEvents = 256

// journal keeps a node's latest events, in memory. Nothing that the node decides
// depends on it. Any task may use it.
type journal struct {
	mu     sync.Mutex
	latest []api.Event
	total  uint64
	counts map[api.EventKind]uint64
}

func (e *env) note(event api.Event) {
	event.At = time.Duration(e.tasks.Now().UnixNano())
	j := &e.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.counts == nil {
		j.counts = map[api.EventKind]uint64{}
	}
	j.total++
	j.counts[event.Kind]++
	j.latest = append(j.latest[max(len(j.latest)+1-journalEvents, 0):], event)
}

// after returns what is kept of all but the first seen events, and how many there have been.
func (j *journal) after(seen uint64) ([]api.Event, uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	unseen := min(j.total-min(seen, j.total), uint64(len(j.latest)))
	return slices.Clone(j.latest[len(j.latest)-int(unseen):]), j.total
}

func (j *journal) tally() map[api.EventKind]uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.counts)
}

// succession is what a replica remembers in order to say why its range's leader changed.
// A transfer is told by the old leader, which knows the reason, and an election by the new.
type succession struct {
	last kv.NodeID // the latest leader known to have served, or been followed
	// offer is the transfer that this replica last began, in the term before offerTerm.
	offer     *api.Event
	offerTerm kv.Term
}

// offer starts a transfer of leadership.
func (l *leader) offer(to kv.NodeID, reason string) {
	r := l.replica
	r.succession.offer = &api.Event{Kind: api.EventTransfer, Range: r.id, Node: to, From: []kv.NodeID{l.self.Node}, Reason: reason}
	r.succession.offerTerm = l.term + 1
	r.group.Transfer(to)
}

func (r *replica) noteSuccession(now multiraft.Status) {
	t, s := r.table, &r.succession
	if now.Leader == 0 || (now.Leader == t.self.Node && !now.Serving) {
		return
	}
	switch {
	case s.offer != nil && s.offer.Node == now.Leader && s.offerTerm == now.Term:
		t.note(*s.offer)
	case now.Serving && !r.group.ElectedByTransfer() && now.Term > multiraft.InitialPosition.Term+1: // a first term is part of a split
		t.note(api.Event{Kind: api.EventElection, Range: r.id, Node: t.self.Node, Reason: t.whyLeaderless(s.last)})
	}
	*s = succession{last: now.Leader}
}

func (t *table) whyLeaderless(last kv.NodeID) string {
	switch {
	case last == 0:
		return "no leader was known"
	case last == t.self.Node:
		return "it had lost touch with the majority"
	case !t.host.Live(last):
		return fmt.Sprintf("node %d, the leader, fell silent", last)
	default:
		return fmt.Sprintf("node %d restarted, or was slow to answer", last)
	}
}

// noteHealth tells of the nodes whose health has changed since the last round.
func (p *placer) noteHealth(view *placement.View) {
	for _, node := range view.Nodes {
		n := p.nodes[node.ID-1]
		if n.noted == node.Health {
			continue
		}
		n.noted = node.Health
		switch node.Health {
		case placement.Live:
			p.note(api.Event{Kind: api.EventBack, Node: node.ID, Reason: "it answers again"})
		case placement.Down:
			p.note(api.Event{Kind: api.EventDown, Node: node.ID, Reason: "it does not answer"})
		case placement.Dead:
			silence := p.tasks.Now().Sub(n.heard).Round(time.Second)
			p.note(api.Event{Kind: api.EventDead, Node: node.ID, Reason: fmt.Sprintf("silent for %v, so its replicas are to be rebuilt", silence)})
		}
	}
}
