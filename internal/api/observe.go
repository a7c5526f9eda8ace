package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// EventCursor is a place in a node's events, which are counted afresh at each start.
type EventCursor struct {
	Incarnation kv.Incarnation
	Events      uint64
}

// Observation is the response of Observe.
type Observation struct {
	Traffic Traffic
	// Events is those after the request's cursor that the node still has, oldest first.
	Events []Event
	Next   EventCursor
}

// EventKind says what an Event is. Its values are the labels of a metric.
type EventKind string

// The kinds of event.
const (
	EventSplit    EventKind = "split"    // Range gave its keys from Key on to Other
	EventMerge    EventKind = "merge"    // Range absorbed Other, which began at Key
	EventMove     EventKind = "move"     // the voters of Range changed From, To
	EventTransfer EventKind = "transfer" // the leader of Range handed over to Node
	EventElection EventKind = "election" // Node won Range, which had no leader
	EventJoin     EventKind = "join"     // Node joined the cluster
	EventDown     EventKind = "down"     // a peer, or placement, finds Node silent
	EventDead     EventKind = "dead"     // placement has given up on Node
	EventBack     EventKind = "back"     // Node is heard again
)

// EventKinds lists them all.
var EventKinds = []EventKind{EventSplit, EventMerge, EventMove, EventTransfer, EventElection, EventJoin, EventDown, EventDead, EventBack}

// Event is a change in the cluster's ranges or nodes, as told by the one node that made or found it.
type Event struct {
	Kind EventKind
	// At is by that node's clock, since the Unix epoch.
	At           time.Duration
	Range, Other kv.RangeID
	// Key is as kv.Quote gives it.
	Key      string
	Node     kv.NodeID
	From, To []kv.NodeID
	Reason   string
}

// Inspection is the response of Inspect.
type Inspection struct {
	// Present is unset if the node has no replica of the range.
	Present         bool
	Leader          kv.NodeID
	Term            kv.Term
	Commit, Applied kv.Index
	Quiesced        bool
}
