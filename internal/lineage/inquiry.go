package lineage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// An inquiry comes before a node writes or announces anything. In each round it asks its
// peers, and the nodes that they know of, what they have seen of this node. Then:
//
//  1. It fails if a peer has seen a later state, or if the node is running elsewhere.
//  2. It waits while a peer still hears from the node, if this may be a clone.
//  3. It waits for any peer that has not answered, if the directory is a copy.
//  4. If every node's directory is a copy at a new address, they are a copy of the cluster,
//     and the original may be running. They fork: the node with the lowest ID draws a new
//     cluster ID and the others adopt it, so that the two clusters cannot talk to each other.
//
// A node on a copied directory then begins its new incarnation, and inquires again to take over:
// each peer fences the earlier incarnations. If the original was merely unreachable, it can then
// never act beside the copy.
//
// A node is detached if it has a new address and its join list has no address that it knows. It
// is treated as part of a copied cluster even if its files do not look copied, and it looks for
// its peers only through the join list.

// ErrTwin ends a node that is already running on another copy of its directory.
var ErrTwin = errors.New("the node is already running on another copy of this data directory")

// ErrDecommissioned ends a node that has been removed from its cluster.
var ErrDecommissioned = errors.New("has been decommissioned")

// Decommissioned returns the ErrDecommissioned of a node.
func Decommissioned(node kv.NodeID) error {
	return fmt.Errorf("node %d %w; its data directory can be deleted", node, ErrDecommissioned)
}

const (
	roundPause = 100 * time.Millisecond
	// listenFor is how long a node on a copied directory waits before it asks its peers. The
	// delay lets an original that was started at the same time get ahead, and lets peers that
	// the copy does not know of contact it.
	listenFor = time.Second
)

// Inquiry finds out whether a node that belongs to a cluster may start. Its methods block the
// calling goroutine, and are not meant to be called concurrently.
type Inquiry struct {
	// Self has the address and the incarnation that the node is about to announce.
	Self kv.Address
	// Stored is the roster of the cluster's nodes that the data directory holds.
	Stored api.Roster
	// Join is the node's join list, and LastJoin that of its last start.
	Join, LastJoin []string
	// Copied is set if the directory is taken for a copy.
	Copied bool
	// LossAccepted is set if an operator has agreed to go on with what the directory holds.
	LossAccepted bool
	// Offline is set if the node has no port.
	Offline bool
	// TakingOver is set in a copy's second inquiry, after Tracker.Begin.
	TakingOver bool

	Tracker *Tracker
	Runtime sched.Runtime
	Ask     AskFunc
}

// Outcome is what a node must store before it serves.
type Outcome struct {
	// Roster has what the peers knew. After a fork, it names the new cluster.
	Roster api.Roster
	// Logs are the ends of the peers' logs, if the node may have forgotten some of its own.
	Logs []api.LogEnd
	// Forgotten is the latest incarnation of this node from which, according to a peer, the
	// directory has lost synced writes. It is zero unless the loss was accepted.
	Forgotten kv.Incarnation
}

// Relocated reports whether the directory is a copy, at a new address.
func (q *Inquiry) Relocated() bool { return q.Copied && q.moved() }

func (q *Inquiry) moved() bool { return !slices.Contains(addrsOf(q.Stored, q.Self.Node), q.Self.Addr) }

// Detached reports whether the node has a new address and a join list that is wholly new to it.
func (q *Inquiry) Detached() bool {
	known := slices.Clone(q.LastJoin)
	for _, a := range q.Stored.Addresses {
		known = append(known, a.Addr)
	}
	isKnown := func(addr string) bool { return slices.Contains(known, addr) }
	return q.moved() && len(q.others()) > 0 && !slices.ContainsFunc(q.others(), isKnown)
}

// others returns the join list without this node.
func (q *Inquiry) others() []string {
	return slices.DeleteFunc(slices.Clone(q.Join), func(addr string) bool { return addr == q.Self.Addr })
}

// MayWait reports whether Run can take any time.
func (q *Inquiry) MayWait() bool {
	return len(q.others()) > 0 || len(peersOf(q.Stored, q.Self.Node)) > 0 || q.mustListen()
}

// mustListen reports whether Run begins by waiting for listenFor.
func (q *Inquiry) mustListen() bool {
	forksAlone := q.moved() && len(peersOf(q.Stored, q.Self.Node)) == 0
	return q.Copied && !q.TakingOver && !q.Offline && !forksAlone
}

// Run returns nil once the node may start, or an error if it must not. After each round that
// decides nothing, it calls waiting with the reason.
func (q *Inquiry) Run(ctx context.Context, waiting func(reason string)) (Outcome, error) {
	if q.mustListen() {
		sched.Sleep(ctx, q.Runtime, listenFor)
	}
	for ctx.Err() == nil {
		r := round{Inquiry: q, witnesses: map[kv.NodeID]answer{}}
		if err := r.gather(ctx); err != nil {
			return Outcome{}, err
		}
		reason := r.obstacle()
		if reason == "" && ctx.Err() == nil {
			return r.outcome(), nil
		}
		waiting(reason)
		sched.Sleep(ctx, q.Runtime, roundPause)
	}
	return Outcome{}, context.Cause(ctx)
}

// FollowJoinList polls the join list in the background of a serving node, until a peer on the
// list has answered. The peers that were down at the start may have moved, or may belong to
// another cluster.
func (q *Inquiry) FollowJoinList(ctx context.Context, nodes *rpc.NodeDirectory) error {
	own := func(a *answer) bool { return a.cluster() == nodes.Cluster() }
	for len(q.others()) > 0 && ctx.Err() == nil {
		answers := poll(ctx, q.Runtime, q.Ask, q.others(), api.AttestRequest{Node: q.Self.Node})
		roster := nodes.Roster()
		err := checkJoinList(q.others(), answers, q.Self.Node, roster, own)
		if err != nil && len(peersOf(roster, q.Self.Node)) == 0 { // a node with peers stays up, as they may need it
			return err
		}
		for _, a := range answers {
			peer := a.Address.Node
			if a.Serving && own(&a) && peer != q.Self.Node && q.Tracker.compare(peer, a.Credentials) == nil {
				nodes.Learn(a.Roster)
				return nil
			}
		}
		sched.Sleep(ctx, q.Runtime, 5*roundPause)
	}
	return nil
}

// round is one try at hearing from every peer.
type round struct {
	*Inquiry
	// known is the stored roster with all that the witnesses have added.
	known     rpc.NodeDirectory
	witnesses map[kv.NodeID]answer
	// fork is the cluster that the other copies have become, if they have.
	fork      kv.ClusterID
	forgotten kv.Incarnation
}

// gather polls the known peers, and then any further addresses that their answers reveal. It
// fails if the node must never start.
func (r *round) gather(ctx context.Context) error {
	r.known.Learn(r.Stored)
	self := r.Self.Node
	next := r.others()
	if peers := peersOf(r.Stored, self); len(peers) > 0 && !r.Detached() {
		next = append(next, addrsOf(r.Stored, append(peers, self)...)...)
	}
	request := api.AttestRequest{Node: self, WantLogs: r.TakingOver || r.LossAccepted}
	if r.TakingOver {
		request.Takeover = &api.Takeover{Cluster: r.Stored.Cluster, Lineage: r.Tracker.own()}
	}
	asked := []string{r.Self.Addr}
	var all []answer
	for len(next) > 0 {
		slices.Sort(next)
		next = slices.DeleteFunc(slices.Compact(next), func(addr string) bool { return slices.Contains(asked, addr) })
		asked = append(asked, next...)
		answers := poll(ctx, r.Runtime, r.Ask, next, request)
		all = append(all, answers...)
		for i := range answers {
			if err := r.record(&answers[i]); err != nil {
				return err
			}
		}
		next = r.nextAddrs(answers)
	}
	if err := r.known.CheckFenced(self); err != nil {
		return err
	}
	if slices.Contains(r.known.Roster().Removed, self) {
		return Decommissioned(self)
	}
	if len(r.witnesses) > 0 {
		return nil
	}
	return checkJoinList(r.others(), all, self, r.Stored, r.related)
}

// related reports whether an answer is from this cluster, or from a fork that this node is part of.
func (r *round) related(a *answer) bool {
	return a.cluster() == r.Stored.Cluster || (a.Parent == r.Stored.Cluster && r.Relocated())
}

// record adds the answering node to the witnesses, unless it belongs to another cluster or its
// own directory is outdated. It fails if the answer shows that this node must not start.
func (r *round) record(a *answer) error {
	peer := a.Address.Node
	switch {
	case !r.related(a):
		return nil
	case peer == r.Self.Node && (a.Serving || (r.Copied && !a.Copied)):
		return fmt.Errorf("%w: node %d answers at %s. To move the node, stop it first and copy its directory then; "+
			"to add a node, start it with --join and an empty directory", ErrTwin, peer, a.addr)
	case peer == r.Self.Node:
		return nil
	}
	err := r.Tracker.compare(peer, a.Credentials)
	outdated := errors.Is(err, ErrOutdated)
	switch {
	case outdated && r.LossAccepted && len(a.Logs) == 0: // the peer has no copy of what was lost
		r.forgotten = max(r.forgotten, a.Credentials.Witnessed.Incarnation)
	case outdated:
		return err
	case err != nil:
		return nil
	}
	if a.cluster() != r.Stored.Cluster {
		r.fork = a.cluster()
	}
	roster := a.Roster
	roster.Cluster = r.Stored.Cluster
	r.known.Learn(roster)
	if !r.witnesses[peer].Serving {
		r.witnesses[peer] = *a
	}
	return nil
}

// nextAddrs returns the addresses that the witnesses among the answers have for the missing
// peers. A detached node ignores a witness that is not serving yet, since that may be a copy
// which still has the original cluster's addresses.
func (r *round) nextAddrs(answers []answer) (addrs []string) {
	missing := r.missing()
	for _, a := range answers {
		if r.witnesses[a.Address.Node].addr == a.addr && (a.Serving || !r.Detached()) {
			addrs = append(addrs, addrsOf(a.Roster, missing...)...)
		}
	}
	return addrs
}

// missing returns the peers that have not attested.
func (r *round) missing() []kv.NodeID {
	return slices.DeleteFunc(peersOf(r.known.Roster(), r.Self.Node), func(peer kv.NodeID) bool {
		_, attested := r.witnesses[peer]
		return attested
	})
}

// obstacle returns why the node may not start yet, or "" if it may.
func (r *round) obstacle() string {
	peers := slices.Sorted(maps.Keys(r.witnesses))
	for _, peer := range peers {
		if r.witnesses[peer].Hearing && (r.Copied || r.moved()) {
			return fmt.Sprintf("node %d still hears from node %d, which may be running on another copy of this directory", peer, r.Self.Node)
		}
	}
	missing := r.missing()
	if len(missing) > 0 && r.Copied {
		return fmt.Sprintf("the data directory is a copy, and only nodes %v can tell whether it is the latest. "+
			"Start them, and name them in --join if they have moved. Decommission any that is gone for good, "+
			"or if the cluster cannot, see shardd salvage. After a crash, a directory also counts as a copy if "+
			"chown, chmod, a hard link (cp -al) or Kubernetes' fsGroup has touched its files; "+
			"the way out is the same, and fsGroupChangePolicy: OnRootMismatch avoids the last", missing)
	}
	if r.forks() && len(peers) > 0 && peers[0] < r.Self.Node {
		return fmt.Sprintf("this is a copy of the cluster, and node %d has yet to give it an ID of its own", peers[0])
	}
	return ""
}

// forks reports whether all nodes are relocated copies, and none has forked yet.
func (r *round) forks() bool {
	for _, witness := range r.witnesses {
		if !witness.Relocated {
			return false
		}
	}
	return r.Relocated() && r.fork == 0
}

func (r *round) outcome() Outcome {
	o := Outcome{Roster: r.known.Roster(), Forgotten: r.forgotten}
	for i, known := range o.Roster.Addresses {
		witness, attested := r.witnesses[known.Node]
		o.Logs = append(o.Logs, witness.Logs...)
		// Normally a witness's address is not recorded here: one that is still starting may yet
		// be refused, and announces its address itself otherwise. A copied cluster is the
		// exception, since it must not keep any address of the original. The incarnation is left
		// unchanged, since the witness may begin its next one at another address.
		if attested && (r.Detached() || r.forks() || r.fork != 0) {
			o.Roster.Addresses[i].Addr = witness.Address.Addr
		}
	}
	o.Roster.Cluster = cmp.Or(r.fork, o.Roster.Cluster)
	if r.forks() {
		o.Roster.Cluster = kv.NewClusterID(r.Runtime.Uint64())
	}
	return o
}

// peersOf returns the other nodes that are still part of a cluster.
func peersOf(roster api.Roster, self kv.NodeID) (peers []kv.NodeID) {
	for _, a := range roster.Addresses {
		if a.Node != self && !slices.Contains(roster.Fenced, a.Node) && !slices.Contains(roster.Removed, a.Node) {
			peers = append(peers, a.Node)
		}
	}
	return peers
}

func addrsOf(roster api.Roster, nodes ...kv.NodeID) (addrs []string) {
	for _, a := range roster.Addresses {
		if slices.Contains(nodes, a.Node) {
			addrs = append(addrs, a.Addr)
		}
	}
	return addrs
}
