package rpc

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// DefaultAddr is where a node listens, and a client looks, unless told otherwise.
const DefaultAddr = "127.0.0.1:7400"

// ParseAddrs returns the distinct HOST:PORT addresses in lists that are separated
// by commas or spaces.
func ParseAddrs(lists ...string) ([]string, error) {
	var addrs []string
	for _, addr := range strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " ")) {
		_, port, err := net.SplitHostPort(addr)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %q is not an address; write HOST:PORT, as in %s", kv.ErrInvalid, addr, DefaultAddr)
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// NodeDirectory keeps the latest roster. It is safe for concurrent use.
type NodeDirectory struct {
	// Changed, if set before use, is called after anything new is learnt.
	Changed func()

	mu        sync.Mutex
	cluster   kv.ClusterID
	system    *kv.Descriptor
	addresses map[kv.NodeID]kv.Address
	barred    []kv.NodeID // never changed in place
	removed   []kv.NodeID // never changed in place
	self      kv.Address
	witness   Witness // nil in a client's book
}

// Learn takes in whatever is newer in r, unless r names another cluster.
func (b *NodeDirectory) Learn(r api.Roster) {
	if b.learn(r) && b.Changed != nil {
		b.Changed()
	}
}

func (b *NodeDirectory) learn(r api.Roster) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cluster = cmp.Or(b.cluster, r.Cluster)
	if r.Cluster != 0 && r.Cluster != b.cluster {
		return false
	}
	if r.System != nil && (b.system == nil || r.System.Generation > b.system.Generation) {
		b.system, changed = r.System, true
	}
	if b.addresses == nil {
		b.addresses = map[kv.NodeID]kv.Address{}
	}
	for _, a := range r.Addresses {
		if old, ok := b.addresses[a.Node]; !ok || a.Incarnation > old.Incarnation {
			b.addresses[a.Node], changed = a, true
		}
	}
	listed := len(b.barred) + len(b.removed)
	b.barred = union(b.barred, r.Fenced)
	b.removed = union(b.removed, r.Removed)
	return changed || len(b.barred)+len(b.removed) > listed
}

func union(sorted, more []kv.NodeID) []kv.NodeID {
	if len(more) == 0 {
		return sorted
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(sorted, more))))
}

// Adopt takes r's cluster and addresses in place of its own, newer or not, and learns the rest.
func (b *NodeDirectory) Adopt(r api.Roster) {
	b.mu.Lock()
	b.cluster, b.addresses = r.Cluster, nil
	b.mu.Unlock()
	b.Learn(r)
}

// Roster returns all that is known.
func (b *NodeDirectory) Roster() api.Roster {
	b.mu.Lock()
	defer b.mu.Unlock()
	byNode := func(x, y kv.Address) int { return cmp.Compare(x.Node, y.Node) }
	return api.Roster{Cluster: b.cluster, System: b.system, Addresses: slices.SortedFunc(maps.Values(b.addresses), byNode), Fenced: b.barred, Removed: b.removed}
}

// Cluster returns the cluster's ID, or zero before any is known.
func (b *NodeDirectory) Cluster() kv.ClusterID {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cluster
}

// System returns the system range's descriptor, or nil before any is known.
func (b *NodeDirectory) System() *kv.Descriptor {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.system
}

// Address returns where a node listens.
func (b *NodeDirectory) Address(node kv.NodeID) (kv.Address, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a, ok := b.addresses[node]
	if !ok {
		return a, fmt.Errorf("no address is known for node %d", node)
	}
	return a, nil
}

// Addresses returns, once each, the known addresses of the routes' members.
func (b *NodeDirectory) Addresses(routes []api.Route) (found []kv.Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, route := range routes {
		for _, m := range route.Desc.Members {
			if a, ok := b.addresses[m.Node]; ok && !slices.Contains(found, a) {
				found = append(found, a)
			}
		}
	}
	return found
}
