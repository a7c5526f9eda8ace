package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// maxEvents bounds a feed's events about ranges, and apart from those its events about nodes.
const maxEvents = 100

// Event is a line of the feed.
type Event struct {
	Kind api.EventKind `json:"kind"`
	// At is in microseconds since the Unix epoch.
	At int64 `json:"at"`
	// Range is zero in an event about a node.
	Range  kv.RangeID `json:"range,omitempty"`
	Text   string     `json:"text"`
	Reason string     `json:"reason"`

	node kv.NodeID
}

// startUp is how long a node may take to answer after it has joined.
const startUp = 5 * time.Second

// isNewsAfter reports whether an event about a node adds to the one before it.
func (e Event) isNewsAfter(before Event) bool {
	switch {
	case before.Kind == api.EventJoin && e.Kind == api.EventDown:
		return e.At-before.At > startUp.Microseconds()
	case before.Kind == api.EventJoin && e.Kind == api.EventBack, before.Kind == api.EventDead && e.Kind == api.EventDown:
		return false
	default:
		return e.Kind != before.Kind
	}
}

// feed is events, newest first. Its methods return new feeds.
type feed []Event

// with adds events. Every peer of a node reports its outage, and only the first report is kept.
func (f feed) with(added []api.Event) feed {
	all := slices.Clone(f)
	for _, e := range added {
		all = append(all, Event{e.Kind, e.At.Microseconds(), e.Range, describeEvent(e), e.Reason, e.Node})
	}
	slices.SortStableFunc(all, func(a, b Event) int { return cmp.Compare(b.At, a.At) })

	last := map[kv.NodeID]Event{}
	var ofRanges, ofNodes feed // oldest first
	for _, e := range slices.Backward(all) {
		if e.Range != 0 {
			ofRanges = append(ofRanges, e)
		} else if e.isNewsAfter(last[e.node]) {
			last[e.node] = e
			ofNodes = append(ofNodes, e)
		}
	}
	all = slices.Concat(ofNodes[max(len(ofNodes)-maxEvents, 0):], ofRanges[max(len(ofRanges)-maxEvents, 0):])
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b Event) int { return cmp.Compare(b.At, a.At) })
	return all
}

// reconciled adds the events that make the feed agree with a survey. Nodes keep events only in
// memory, so all the witnesses of an outage, or of its end, may have forgotten it.
func (f feed) reconciled(p *clusterState) feed {
	var missing []api.Event
	for _, n := range p.Nodes {
		var last Event
		if i := slices.IndexFunc(f, func(e Event) bool { return e.Range == 0 && e.node == n.ID() }); i >= 0 {
			last = f[i]
		}
		saidDown := last.Kind == api.EventDown || last.Kind == api.EventDead
		if saidDown != n.Up() || last.At >= p.began.UnixMicro() {
			continue
		}
		event := api.Event{Kind: api.EventDown, At: time.Duration(p.observed.UnixNano()), Node: n.ID(), Reason: fmt.Sprintf("it does not answer node %d", p.self)}
		if n.Up() {
			event.Kind, event.Reason = api.EventBack, fmt.Sprintf("it answers node %d again", p.self)
		}
		missing = append(missing, event)
	}
	return f.with(missing)
}

func describeEvent(e api.Event) string {
	name := admin.RangeName(e.Range)
	switch e.Kind {
	case api.EventSplit:
		return fmt.Sprintf("%s split at %s, making range %d", admin.Capital(name), e.Key, e.Other)
	case api.EventMerge:
		return fmt.Sprintf("%s absorbed range %d", admin.Capital(name), e.Other)
	case api.EventMove:
		left, came := without(e.From, e.To), without(e.To, e.From)
		if len(left) == 0 {
			return fmt.Sprintf("%s was copied to %s", admin.Capital(name), admin.NodeNames(came))
		} else if len(came) == 0 {
			return fmt.Sprintf("%s left %s", admin.Capital(name), admin.NodeNames(left))
		}
		return fmt.Sprintf("%s moved from %s to %s", admin.Capital(name), admin.NodeNames(left), admin.NodeNames(came))
	case api.EventTransfer:
		return fmt.Sprintf("%s handed the lead of %s to node %d", admin.Capital(admin.NodeNames(e.From)), name, e.Node)
	case api.EventElection:
		return fmt.Sprintf("Node %d was elected to lead %s", e.Node, name)
	case api.EventJoin:
		return fmt.Sprintf("Node %d joined", e.Node)
	default:
		return fmt.Sprintf("Node %d is %s", e.Node, e.Kind)
	}
}

func without(nodes, others []kv.NodeID) []kv.NodeID {
	return slices.DeleteFunc(slices.Clone(nodes), func(n kv.NodeID) bool { return slices.Contains(others, n) })
}
