package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// NodeDirectory keeps the latest roster: the cluster's ID, its nodes' addresses, and which
// nodes have been fenced or removed. It is safe for concurrent use.
type NodeDirectory struct {
	// Changed, if set before use, is called after anything new is learnt.
	Changed func()

	mu        sync.Mutex
	cluster   kv.ClusterID
	system    *kv.Descriptor
	addresses map[kv.NodeID]kv.Address
	fenced    []kv.NodeID // never changed in place
	removed   []kv.NodeID // never changed in place
	self      kv.Address
	witness   Witness // nil in a client's directory
}

// Learn merges whatever is newer in r into the directory, unless r names another cluster.
func (d *NodeDirectory) Learn(r api.Roster) {
	changed := d.learn(r)
	if changed && d.Changed != nil {
		d.Changed()
	}
}

func (d *NodeDirectory) learn(r api.Roster) (changed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cluster = cmp.Or(d.cluster, r.Cluster)
	if r.Cluster != 0 && r.Cluster != d.cluster {
		return false
	}
	if r.System != nil && (d.system == nil || r.System.Generation > d.system.Generation) {
		d.system = r.System
		changed = true
	}
	if d.addresses == nil {
		d.addresses = map[kv.NodeID]kv.Address{}
	}
	for _, a := range r.Addresses {
		if old, ok := d.addresses[a.Node]; !ok || a.Incarnation > old.Incarnation {
			d.addresses[a.Node] = a
			changed = true
		}
	}
	listed := len(d.fenced) + len(d.removed)
	d.fenced = union(d.fenced, r.Fenced)
	d.removed = union(d.removed, r.Removed)
	return changed || len(d.fenced)+len(d.removed) > listed
}

func union(sorted, more []kv.NodeID) []kv.NodeID {
	if len(more) == 0 {
		return sorted
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(sorted, more))))
}

// Adopt takes r's cluster and addresses in place of its own, newer or not, and learns the rest.
func (d *NodeDirectory) Adopt(r api.Roster) {
	d.mu.Lock()
	d.cluster = r.Cluster
	d.addresses = nil
	d.mu.Unlock()
	d.Learn(r)
}

// Roster returns all that is known.
func (d *NodeDirectory) Roster() api.Roster {
	d.mu.Lock()
	defer d.mu.Unlock()
	byNode := func(x, y kv.Address) int { return cmp.Compare(x.Node, y.Node) }
	return api.Roster{Cluster: d.cluster, System: d.system, Addresses: slices.SortedFunc(maps.Values(d.addresses), byNode), Fenced: d.fenced, Removed: d.removed}
}

// Cluster returns the cluster's ID, or zero before any is known.
func (d *NodeDirectory) Cluster() kv.ClusterID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cluster
}

// System returns the system range's descriptor, or nil before any is known.
func (d *NodeDirectory) System() *kv.Descriptor {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.system
}

// Address returns where a node listens.
func (d *NodeDirectory) Address(node kv.NodeID) (kv.Address, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a, ok := d.addresses[node]
	if !ok {
		return a, fmt.Errorf("no address is known for node %d", node)
	}
	return a, nil
}

// Addresses returns, once each, the known addresses of the routes' members.
func (d *NodeDirectory) Addresses(routes []api.Route) (found []kv.Address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, route := range routes {
		for _, m := range route.Desc.Members {
			if a, ok := d.addresses[m.Node]; ok && !slices.Contains(found, a) {
				found = append(found, a)
			}
		}
	}
	return found
}

// ErrFenced refuses a node that a recovery has declared lost.
var ErrFenced = errors.New("has been decommissioned by shardd recover, which declared it lost")

// CheckFenced returns an ErrFenced if the node has been fenced.
func (d *NodeDirectory) CheckFenced(node kv.NodeID) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.Contains(d.fenced, node) {
		return fmt.Errorf("node %d %w", node, ErrFenced)
	}
	return nil
}

// LastNode returns the highest ID that is known to be taken.
func (d *NodeDirectory) LastNode() (last kv.NodeID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.addresses {
		last = max(last, id)
	}
	for _, id := range d.fenced {
		last = max(last, id)
	}
	return last
}

// SetSelf names the node whose directory it is. The witness checks the streams that it opens.
func (d *NodeDirectory) SetSelf(self kv.Address, witness Witness) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.self = self
	d.witness = witness
}

// Open starts a stream to a node of the cluster. It is also how a node learns that it is fenced.
func (d *NodeDirectory) Open(ctx context.Context, rt sched.Runtime, network Network, hello Hello) (Stream, error) {
	if err := d.CheckFenced(hello.To); err != nil {
		return nil, err
	}
	address, err := d.Address(hello.To)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	hello.Cluster = d.cluster
	hello.From = d.self
	witness := d.witness
	d.mu.Unlock()
	s, err := open(ctx, rt, network, address.Addr, hello, witness)
	if errors.Is(err, ErrFenced) {
		d.Learn(api.Roster{Fenced: []kv.NodeID{hello.From.Node}})
	}
	return s, err
}
