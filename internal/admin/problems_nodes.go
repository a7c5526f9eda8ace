package admin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/base/kv"
)

// nodeRule returns a node's problem of one sort, or nil. The caller fills in its Nodes.
type nodeRule func(*Status, *NodeStatus) *Problem

// rulesOfLiveNodes is in the order in which their problems are listed.
var rulesOfLiveNodes = []nodeRule{partition, diskSpace, damagedFile, quarantinedReplica, slowNode, clientLimit, certificate, draining}

func nodeProblems(s *Status) (problems []Problem) {
	apply := func(rule nodeRule, up bool) {
		for i := range s.Nodes {
			n := &s.Nodes[i]
			if n.Up() != up {
				continue
			}
			if p := rule(s, n); p != nil {
				p.Nodes = []kv.NodeID{n.ID()}
				problems = append(problems, *p)
			}
		}
	}
	apply(silentNode, false)
	for _, rule := range rulesOfLiveNodes {
		apply(rule, true)
	}
	return append(problems, mixedVersions(s)...)
}

func silentNode(s *Status, n *NodeStatus) *Problem {
	cause := strings.TrimPrefix(fmt.Sprint(n.Err), fmt.Sprintf("node %d: ", n.ID()))
	if _, reason, refused := strings.Cut(cause, ": connect: "); refused { // what precedes it repeats the address
		cause = reason
	}
	p := &Problem{
		Kind: KindNodeDown, Severity: Warning,
		Text:   fmt.Sprintf("Node %d at %s is %s: %s.", n.ID(), n.Record.Address.Addr, n.Liveness(), cause),
		Advice: "Start it again, or read its log if it is running.",
	}
	switch {
	case n.Dead:
		p.Kind = KindNodeDead
		p.Advice = fmt.Sprintf("Start it again or, if it is gone for good, remove it with: shardd decommission %d", n.ID())
	case s.System.Health != NoQuorum:
		p.Advice += fmt.Sprintf(" After %s of silence, its replicas are rebuilt on any spare nodes.", Duration(s.Settings.DeadAfter))
	}
	return p
}

func partition(s *Status, n *NodeStatus) *Problem {
	unheard := slices.DeleteFunc(slices.Sorted(slices.Values(n.Diagnostics.Unreachable)), func(peer kv.NodeID) bool { return !s.Up(peer) })
	if len(unheard) == 0 {
		return nil
	}
	return &Problem{
		Kind: KindPartition, Severity: Warning,
		Text:   fmt.Sprintf("Node %d gets no heartbeats from %s, though %s up.", n.ID(), NodeNames(unheard), nodesAre(unheard)),
		Advice: "Check the network between them, and their logs for a refused connection or a stalled disk.",
	}
}

func diskSpace(_ *Status, n *NodeStatus) *Problem {
	space := fmt.Sprintf("%s is free, and its reserve is %s",
		humanize.IBytes(uint64(n.Diagnostics.FreeBytes)), humanize.IBytes(uint64(n.Diagnostics.ReserveBytes)))
	p := &Problem{Severity: Warning, Advice: "Delete keys, free or add disk space, or add nodes."}
	switch {
	case n.Report.Full:
		p.Kind, p.Text = KindDiskFull, fmt.Sprintf("The disk of node %d is full, so it takes no new data: %s.", n.ID(), space)
	case n.Report.Tight:
		p.Kind, p.Text = KindDiskLow, fmt.Sprintf("The disk of node %d will soon be full: %s.", n.ID(), space)
	default:
		return nil
	}
	return p
}

func damagedFile(_ *Status, n *NodeStatus) *Problem {
	files := n.Diagnostics.DamagedFiles
	if len(files) == 0 {
		return nil
	}
	text := fmt.Sprintf("Node %d has a damaged file: %s.", n.ID(), files[0])
	if len(files) > 1 {
		text += fmt.Sprintf(" It has %d more, which shardd check lists.", len(files)-1)
	}
	return &Problem{
		Kind: KindDamagedFile, Severity: Warning, Text: text,
		Advice: "It may stop at any time, and will not start again. Replace the node, even if its replicas have been rebuilt.",
	}
}

func quarantinedReplica(_ *Status, n *NodeStatus) *Problem {
	p := &Problem{
		Kind: KindQuarantined, Severity: Warning,
		Advice: "It is rebuilt from the other replicas, once they have a majority. Check the node's disk and memory.",
	}
	for _, r := range n.Report.Replicas {
		if r.Quarantined {
			p.addRange(r.Route.Desc.ID)
		}
	}
	if p.RangeCount == 0 {
		return nil
	}
	p.Text = fmt.Sprintf("The replica of %s on node %d is quarantined, since its data is wrong or cannot be read.", RangeName(p.Ranges[0]), n.ID())
	if p.RangeCount > 1 {
		p.Text += fmt.Sprintf(" The node has %d more such.", p.RangeCount-1)
	}
	return p
}

func slowNode(_ *Status, n *NodeStatus) *Problem {
	if !n.Report.Slow {
		return nil
	}
	return &Problem{
		Kind: KindSlowNode, Severity: Warning,
		Text:   fmt.Sprintf("Node %d has been much slower than the others, and is given no leaderships. It now lags by %v.", n.ID(), n.Report.Lag.Round(time.Millisecond)),
		Advice: "Check its processor and its disk.",
	}
}

func clientLimit(_ *Status, n *NodeStatus) *Problem {
	// The client that asks is among those counted.
	if d := &n.Diagnostics; d.MaxClients == 0 || d.Clients <= d.MaxClients {
		return nil
	}
	return &Problem{
		Kind: KindClientLimit, Severity: Warning,
		Text:   fmt.Sprintf("Node %d has all the %d clients that it can take, and refuses more.", n.ID(), n.Diagnostics.MaxClients),
		Advice: "Share one router.DB among a program's callers, or raise the node's --memory and ulimit -n.",
	}
}

func certificate(s *Status, n *NodeStatus) *Problem {
	expiry := n.CertificateExpiry()
	if expiry.IsZero() || expiry.Sub(s.At) >= certs.RenewalNotice {
		return nil
	}
	p := &Problem{
		Kind: KindCertificate, Severity: Warning,
		Text:   fmt.Sprintf("The certificate of node %d expires at %s.", n.ID(), expiry.Format(time.RFC3339)),
		Advice: "Make a new one with shardd certs node, put it in place of the old, and send the node SIGHUP.",
	}
	if expiry.Before(s.At) {
		p.Severity = Critical
		p.Text = fmt.Sprintf("The certificate of node %d expired at %s, so nothing can connect to it.", n.ID(), expiry.Format(time.RFC3339))
	}
	return p
}

func draining(_ *Status, n *NodeStatus) *Problem {
	if n.State() != NodeDecommissioning {
		return nil
	}
	return &Problem{
		Kind: KindDecommissioning, Severity: Notice,
		Text:   fmt.Sprintf("Node %d is being decommissioned, and has %s left.", n.ID(), counted(n.Replicas, "replica")),
		Advice: fmt.Sprintf("To follow its progress: shardd decommission %d", n.ID()),
	}
}

func mixedVersions(s *Status) []Problem {
	builds := map[string]bool{}
	for _, n := range s.Nodes {
		if n.Up() {
			builds[n.Diagnostics.Build] = true
		}
	}
	if len(builds) < 2 {
		return nil
	}
	return []Problem{{
		Kind: KindMixedVersions, Severity: Notice,
		Text:   fmt.Sprintf("The nodes run different builds: %s.", strings.Join(slices.Sorted(maps.Keys(builds)), ", ")),
		Advice: "Restart them on one build, one at a time.",
	}}
}
