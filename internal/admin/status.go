package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
)

// Status is a survey, and what follows from it for an operator. It is what shardd status prints
// and the dashboard draws. It does not change once it has been made.
type Status struct {
	Cluster kv.ClusterID
	At      time.Time
	// Settings has the defaults where the cluster's could not be read, but then Replicas is zero.
	Settings settings.Settings
	// Nodes leaves out those that have been decommissioned.
	Nodes  []NodeStatus
	System RangeStatus
	// Ranges is in key order, and covers every key.
	Ranges []RangeStatus

	// These have the most notable first, and at most api.MaxListed.
	HotRanges []RangeStatus
	HotKeys   []api.HotKey
	Readers   []api.Reader
	Locks     []api.Lock

	// Problems has the gravest first.
	Problems []Problem
}

// NodeStatus is a node's part in a Status.
type NodeStatus struct {
	Node
	// Diagnostics is zero unless the node is up.
	Diagnostics api.Diagnostics
	// Replicas and Leaders count user ranges.
	Replicas, Leaders int
}

// ID returns the node's ID.
func (n *Node) ID() kv.NodeID { return n.Record.Address.Node }

// Up reports whether the node answered.
func (n *Node) Up() bool { return n.Report != nil }

// Condition is the node's State, except that being down matters more than being drained.
func (n *Node) Condition() NodeState {
	if n.Up() {
		return n.State()
	}
	return n.Liveness()
}

// CertificateExpiry is zero if the node is down or has no certificate.
func (n *NodeStatus) CertificateExpiry() time.Time {
	if n.Diagnostics.CertificateExpiry == 0 {
		return time.Time{}
	}
	return time.Unix(n.Diagnostics.CertificateExpiry, 0).UTC()
}

// Evidence is what a Status is made from.
type Evidence struct {
	Cluster  kv.ClusterID
	At       time.Time
	Settings settings.Settings
	Nodes    []NodeStatus
	View     View
	// KnownSystem and KnownRanges stand in for the ranges of which no replica answered.
	// KnownSystem may be nil.
	KnownSystem *kv.Descriptor
	KnownRanges []*kv.Descriptor
}

// Assess draws the conclusions. It does no I/O.
func Assess(e Evidence) *Status {
	s := &Status{Cluster: e.Cluster, At: e.At, Settings: e.Settings, Nodes: e.Nodes}
	assessor := newAssessor(e.Nodes, e.Settings.Replicas)
	system := e.View.System
	system.Route.Desc = cmp.Or(system.Route.Desc, e.KnownSystem, &kv.Descriptor{ID: kv.SystemRange})
	s.System = assessor.assess(&system)
	s.Ranges = assessor.assessAll(e.View.Ranges, e.KnownRanges)

	replicas, leaders := map[kv.NodeID]int{}, map[kv.NodeID]int{}
	for _, r := range s.Ranges {
		for _, m := range r.Members {
			replicas[m.Node]++
		}
		leaders[r.Leader]++
		if r.Leader != 0 && r.Load >= 1 {
			s.HotRanges = append(s.HotRanges, r)
		}
	}
	slices.SortStableFunc(s.HotRanges, func(a, b RangeStatus) int { return cmp.Compare(b.Load, a.Load) })
	s.HotRanges = s.HotRanges[:min(len(s.HotRanges), api.MaxListed)]

	rates := map[string]float64{} // a key whose leader has just moved is hot on two nodes
	for i := range s.Nodes {
		n := &s.Nodes[i]
		n.Replicas, n.Leaders = replicas[n.ID()], leaders[n.ID()]
		for _, hot := range n.Diagnostics.HotKeys {
			rates[string(hot.Key)] += hot.Rate
		}
		s.Readers = append(s.Readers, n.Diagnostics.Readers...)
		s.Locks = append(s.Locks, n.Diagnostics.Locks...)
	}
	for key, rate := range rates {
		s.HotKeys = append(s.HotKeys, api.HotKey{Key: []byte(key), Rate: rate})
	}
	s.HotKeys = api.NotableKeys(s.HotKeys)
	s.Readers = api.NotableReaders(s.Readers)
	s.Locks = api.NotableLocks(s.Locks)
	s.Problems = findProblems(s)
	return s
}

// RangeOf returns the range that holds key.
func (s *Status) RangeOf(key []byte) RangeStatus {
	i, starts := slices.BinarySearchFunc(s.Ranges, key, func(r RangeStatus, key []byte) int { return slices.Compare(r.Span.Start, key) })
	if !starts {
		i--
	}
	return s.Ranges[i]
}

// LacksQuorumToSplit returns a range that a split at key needs, if one has no quorum. The system
// range is needed for the new range's ID.
func (s *Status) LacksQuorumToSplit(key []byte) (id kv.RangeID, lacking bool) {
	for _, r := range []RangeStatus{s.RangeOf(key), s.System} {
		if r.Health == NoQuorum {
			return r.ID, true
		}
	}
	return 0, false
}

// Up reports whether a node answered.
func (s *Status) Up(id kv.NodeID) bool {
	i, found := slices.BinarySearchFunc(s.Nodes, id, func(n NodeStatus, id kv.NodeID) int { return cmp.Compare(n.ID(), id) })
	return found && s.Nodes[i].Up()
}

// Count returns how many user ranges are known, and how many spans of keys besides them have
// ranges that are not.
func (s *Status) Count() (ranges, unknownSpans int) {
	for _, r := range s.Ranges {
		if r.ID == 0 && r.Health == NoQuorum {
			unknownSpans++
		}
	}
	return len(s.Ranges) - unknownSpans, unknownSpans
}

// Verdict sums up a cluster's problems.
type Verdict string

// The verdicts.
const (
	VerdictHealthy     Verdict = "healthy"     // there is nothing graver than a Notice
	VerdictDegraded    Verdict = "degraded"    // there is a Warning
	VerdictUnavailable Verdict = "unavailable" // something is Critical
)

// Verdict follows from the gravest problem.
func (s *Status) Verdict() Verdict {
	switch {
	case len(s.Problems) == 0 || s.Problems[0].Severity == Notice:
		return VerdictHealthy
	case s.Problems[0].Severity == Warning:
		return VerdictDegraded
	default:
		return VerdictUnavailable
	}
}
