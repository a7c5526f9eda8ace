package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

const maxEvents = 100

// Event is a line of the feed.
type Event struct {
	Kind api.EventKind `json:"kind"`
	// At is in microseconds since the Unix epoch.
	At     int64      `json:"at"`
	Range  kv.RangeID `json:"range,omitempty"`
	Text   string     `json:"text"`
	Reason string     `json:"reason"`
}

// addEvents returns a new feed, newest first.
func addEvents(feed []Event, added []api.Event) []Event {
	feed = slices.Clone(feed)
	for _, e := range added {
		feed = append(feed, Event{e.Kind, e.At.Microseconds(), e.Range, describeEvent(e), e.Reason})
	}
	slices.SortStableFunc(feed, func(a, b Event) int { return cmp.Compare(b.At, a.At) })
	return feed[:min(len(feed), maxEvents)]
}

func describeEvent(e api.Event) string {
	name := rangeName(e.Range)
	switch e.Kind {
	case api.EventSplit:
		return fmt.Sprintf("%s split at %s, making range %d", capital(name), e.Key, e.Other)
	case api.EventMerge:
		return fmt.Sprintf("%s absorbed range %d", capital(name), e.Other)
	case api.EventMove:
		left, came := without(e.From, e.To), without(e.To, e.From)
		if len(left) == 0 {
			return fmt.Sprintf("%s was copied to %s", capital(name), nodeNames(came))
		} else if len(came) == 0 {
			return fmt.Sprintf("%s left %s", capital(name), nodeNames(left))
		}
		return fmt.Sprintf("%s moved from %s to %s", capital(name), nodeNames(left), nodeNames(came))
	case api.EventTransfer:
		return fmt.Sprintf("%s handed the lead of %s to node %d", capital(nodeNames(e.From)), name, e.Node)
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

func rangeName(id kv.RangeID) string {
	if id == kv.SystemRange {
		return "the system range"
	}
	return fmt.Sprint("range ", id)
}

// nodeNames renders "node 1", or "nodes 1, 2 and 3".
func nodeNames(nodes []kv.NodeID) string {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = fmt.Sprint(n)
	}
	if n := len(ids) - 1; n > 0 {
		return "nodes " + strings.Join(ids[:n], ", ") + " and " + ids[n]
	}
	return "node " + strings.Join(ids, "")
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
