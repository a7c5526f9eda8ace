package placement

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

// node is a Node with its totals over the user ranges.
type node struct {
	Node
	index int32 // in cluster.nodes
	zone  *zone

	replicas int
	bytes    int64
	leaders  int
	load     float64 // of the ranges it leads
}

func (n *node) live() bool { return n.Health == Live }

// usable reports whether the node may take replicas.
func (n *node) usable() bool { return n.live() && !n.Draining && !n.Stopping && !n.Full }

// fitToLead reports whether the node may take leadership, and keep it.
func (n *node) fitToLead() bool { return n.usable() && !n.Slow }

// staying reports whether the node keeps the replicas it has.
func (n *node) staying() bool { return n.Health != Dead && !n.Draining && !n.Full }

type zone struct {
	usable []*node // emptiest first
}

// cluster indexes a view's nodes. Like all of a plan's state, it belongs to the calling
// goroutine.
type cluster struct {
	nodes   []*node // by rising ID
	usable  []*node // by rising ID
	zones   []*zone // those with a usable node, ordered by their emptiest node
	byID    []*node // indexed by ID; holds only small IDs, which are usually all of them
	unknown *node   // stands for every node that the view does not list
}

func newCluster(nodes []Node) *cluster {
	c := &cluster{unknown: &node{Node: Node{Health: Dead}}}
	zones := map[string]*zone{}
	for i, given := range nodes {
		z := zones[given.Zone]
		if z == nil {
			z = &zone{}
			zones[given.Zone] = z
		}
		n := &node{Node: given, index: int32(i), zone: z}
		c.nodes = append(c.nodes, n)
		if n.ID < kv.NodeID(16*len(nodes)) {
			for len(c.byID) <= int(n.ID) {
				c.byID = append(c.byID, c.unknown)
			}
			c.byID[n.ID] = n
		}
		if n.usable() {
			if len(z.usable) == 0 {
				c.zones = append(c.zones, z)
			}
			z.usable = append(z.usable, n)
			c.usable = append(c.usable, n)
		}
	}
	return c
}

func (c *cluster) node(id kv.NodeID) *node {
	if id < kv.NodeID(len(c.byID)) {
		return c.byID[id]
	}
	return c.search(id)
}

func (c *cluster) search(id kv.NodeID) *node {
	i, found := slices.BinarySearchFunc(c.nodes, id, func(n *node, id kv.NodeID) int { return cmp.Compare(n.ID, id) })
	if !found {
		return c.unknown
	}
	return c.nodes[i]
}

func (c *cluster) count(ids []kv.NodeID, is func(*node) bool) int {
	total := 0
	for _, id := range ids {
		if is(c.node(id)) {
			total++
		}
	}
	return total
}

func (c *cluster) all(ids []kv.NodeID, is func(*node) bool) bool {
	return c.count(ids, is) == len(ids)
}

// inZone counts the nodes of ids that are in z.
func (c *cluster) inZone(ids []kv.NodeID, z *zone) int {
	return c.count(ids, func(n *node) bool { return n.zone == z })
}

// wantedVoters is the number of voters that ranges grow to.
func (c *cluster) wantedVoters(replicas int) int {
	staying := 0
	for _, n := range c.nodes {
		if n.staying() {
			staying++
		}
	}
	return largestOddUpTo(min(replicas, staying))
}

// largestOddUpTo is the largest odd number up to n, and at least 1.
func largestOddUpTo(n int) int { return max(1, (n-1)|1) }

func emptierFirst(a, b *node) int {
	if a.replicas != b.replicas {
		return cmp.Compare(a.replicas, b.replicas)
	}
	return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.ID, b.ID))
}

// sortByReplicas restores the order of the zones and their nodes after totals change.
func (c *cluster) sortByReplicas() {
	for _, z := range c.zones {
		slices.SortFunc(z.usable, emptierFirst)
	}
	slices.SortFunc(c.zones, func(a, b *zone) int { return emptierFirst(a.usable[0], b.usable[0]) })
}

// emptiest returns the emptiest usable node outside voters that has fewer than
// limit replicas and is in an allowed zone, or nil.
func (c *cluster) emptiest(voters []kv.NodeID, limit int, allowed func(*zone) bool) *node {
	var best *node
	for _, z := range c.zones {
		if z.usable[0].replicas >= limit {
			break
		}
		if !allowed(z) {
			continue
		}
		for _, n := range z.usable {
			if n.replicas >= limit {
				break
			}
			if !slices.Contains(voters, n.ID) {
				best = n
				limit = n.replicas
			}
		}
	}
	return best
}

// minMaxSum returns the least and greatest of a total over the usable nodes, and
// its sum.
func minMaxSum[T int | int64 | float64](c *cluster, total func(*node) T) (least, most, sum T) {
	for i, n := range c.usable {
		t := total(n)
		if i == 0 {
			least, most = t, t
		}
		least = min(least, t)
		most = max(most, t)
		sum += t
	}
	return least, most, sum
}
