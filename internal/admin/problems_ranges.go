package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/shardd/shardd/internal/base/kv"
)

// rangeProblems has one problem for each way in which ranges suffer, however many do.
func rangeProblems(s *Status) (problems []Problem) {
	for _, rule := range []func(*Status) *Problem{noQuorum, writesRefused, leaderless, underReplicated} {
		if p := rule(s); p != nil {
			problems = append(problems, *p)
		}
	}
	return problems
}

// affected is the ranges that suffer in one way.
type affected struct {
	Problem
	system       bool
	unknownSpans int
}

// findAffected returns nil if no range suffers. It blames the voters of those that do, if atFault agrees.
func findAffected(s *Status, kind ProblemKind, suffers func(RangeStatus) bool, atFault func(RangeStatus, kv.NodeID) bool) *affected {
	a := &affected{Problem: Problem{Kind: kind}}
	note := func(r RangeStatus) {
		if !suffers(r) {
			return
		}
		if r.ID == 0 {
			a.unknownSpans++
			return
		}
		a.system = a.system || r.ID == kv.SystemRange
		a.addRange(r.ID)
		for _, node := range r.Members.Voters() {
			if !slices.Contains(a.Nodes, node) && atFault(r, node) {
				a.Nodes = append(a.Nodes, node)
			}
		}
	}
	for _, r := range s.Ranges {
		note(r)
	}
	note(s.System)
	slices.Sort(a.Nodes)
	if a.RangeCount+a.unknownSpans == 0 {
		return nil
	}
	return a
}

// sentence begins with the ranges, as in "2 ranges and the system range", and goes on with the
// predicate that agrees with them.
func (a *affected) sentence(singular, plural string) string {
	var parts []string
	userRanges := a.RangeCount
	if a.system {
		userRanges--
	}
	if userRanges > 0 {
		parts = append(parts, counted(userRanges, "range"))
	}
	if a.unknownSpans > 0 {
		parts = append(parts, "the unknown ranges of "+counted(a.unknownSpans, "span")+" of keys")
	}
	if a.system {
		parts = append(parts, RangeName(kv.SystemRange))
	}
	return Capital(english.WordSeries(parts, "and")) + " " + english.PluralWord(a.RangeCount+2*a.unknownSpans, singular, plural)
}

func withHealth(h Health) func(RangeStatus) bool {
	return func(r RangeStatus) bool { return r.Health == h }
}

// nodesWhere returns the IDs of the nodes that match.
func nodesWhere(s *Status, match func(*NodeStatus) bool) (ids []kv.NodeID) {
	for i := range s.Nodes {
		if n := &s.Nodes[i]; match(n) {
			ids = append(ids, n.ID())
		}
	}
	return ids
}

func noQuorum(s *Status) *Problem {
	a := findAffected(s, KindNoQuorum, withHealth(NoQuorum), func(_ RangeStatus, node kv.NodeID) bool { return !s.Up(node) })
	if a == nil {
		return nil
	}
	down := nodesWhere(s, func(n *NodeStatus) bool { return !n.Up() })
	if a.unknownSpans > 0 {
		a.Nodes = down
	}
	a.Severity = Critical
	a.Text = a.sentence("has no quorum", "have no quorum")
	if len(a.Nodes) == 0 {
		a.Text += ", since the nodes do not hear from one another. Reads and writes there fail."
		a.Advice = "Check the network between the nodes, and their logs."
		return &a.Problem
	}
	a.Text += fmt.Sprintf(", since %s down. Reads and writes there fail.", nodesAre(a.Nodes))
	a.Advice = fmt.Sprintf("Start %s again. Only if the data there is gone for good, and at the risk of losing writes: shardd recover %s",
		NodeNames(a.Nodes), strings.Join(numerals(down), " "))
	return &a.Problem
}

func writesRefused(s *Status) *Problem {
	full := nodesWhere(s, func(n *NodeStatus) bool { return n.Up() && n.Report.Full })
	if len(full) == 0 {
		return nil
	}
	hasSpace := func(m kv.Member) bool { return s.Up(m.Node) && !slices.Contains(full, m.Node) }
	refuses := func(r RangeStatus) bool {
		return r.ID != kv.SystemRange && r.Leader != 0 && !r.Members.Quorum(hasSpace)
	}
	a := findAffected(s, KindWritesRefused, refuses, func(_ RangeStatus, node kv.NodeID) bool { return slices.Contains(full, node) })
	if a == nil {
		return nil
	}
	a.Severity = Critical
	a.Text = fmt.Sprintf("%s new data, since %s out of disk space.", a.sentence("refuses", "refuse"), nodesAre(a.Nodes))
	a.Advice = "Reads and deletes go on. Writes resume by themselves once there is space."
	return &a.Problem
}

func leaderless(s *Status) *Problem {
	a := findAffected(s, KindLeaderless, withHealth(Leaderless), func(RangeStatus, kv.NodeID) bool { return false })
	if a == nil {
		return nil
	}
	a.Severity = Warning
	a.Text = a.sentence("is electing a leader", "are electing leaders") + ". Requests there wait meanwhile."
	a.Advice = "That should take a second or two. If it lasts, read the nodes' logs."
	return &a.Problem
}

func underReplicated(s *Status) *Problem {
	behind := func(r RangeStatus, node kv.NodeID) bool { return !s.Up(node) || slices.Contains(r.Lagging, node) }
	a := findAffected(s, KindUnderReplicated, withHealth(UnderReplicated), behind)
	if a == nil {
		return nil
	}
	a.Severity = Warning
	a.Text = a.sentence("is under-replicated", "are under-replicated")
	switch {
	case len(a.Nodes) > 0:
		a.Text += fmt.Sprintf(", since %s down or behind.", nodesAre(a.Nodes))
		a.Advice = "They still serve, but another failure could stop them. Bring back the nodes that are down, or add others; one that is behind catches up."
	case len(s.Nodes) < s.Settings.Replicas:
		a.Severity = Notice
		a.Text += fmt.Sprintf(", since the cluster has %s and the replicas setting is %d.", counted(len(s.Nodes), "node"), s.Settings.Replicas)
		a.Advice = "To survive the loss of a node, add more with shardd start --join."
	default:
		a.Text += "."
		a.Advice = "They still serve, and copies are made on nodes that are up and have space. If there are too few such nodes, add one."
	}
	return &a.Problem
}
