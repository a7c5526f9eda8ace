package placement

import (
	"cmp"
	"slices"
)

const (
	// lookahead is how many more of a node's transfer edges are searched for a better one, once
	// an acceptable one has been found.
	lookahead = 1024
	// maxSearched bounds the transfer edges that a plan searches once it has found a
	// transfer. The next plan carries on.
	maxSearched = 8 << 20
)

// A transferEdge is a leadership transfer that balancing may make: an edge in a
// graph of the nodes.
type transferEdge struct {
	slot     slot
	from, to int32 // node indexes
	load     float32
}

// balanceLeaders evens out leader counts and, once no leader is moving, load.
func balanceLeaders(p *planner) {
	least, most, _ := minMaxSum(p.cluster, func(n *node) int { return n.leaders })
	if p.view.Swapping || most-least <= 1 && !loadIsSkewed(p) {
		return
	}
	out := transferEdges(p)
	balanceLeaderCounts(p, out)
	if p.transfers == 0 && !p.view.Unmeasured {
		balanceLoad(p, out)
	}
}

// transferEdges lists the possible transfers, indexed by the node that leads now. Ranges much
// busier than their node's mean come last, so that balancing counts leaves them in place. The
// order depends on load in no other way: noise would make each plan pick different ranges from
// the previous plan, whose transfers may still be in flight.
func transferEdges(p *planner) [][]transferEdge {
	out := make([][]transferEdge, len(p.nodes))
	for _, n := range p.usable {
		out[n.index] = make([]transferEdge, 0, n.leaders*max(0, p.view.Replicas-1))
	}
	var hot []transferEdge
	for s := firstUserSlot; s < p.end(); s++ {
		r := p.at(s)
		from := p.node(r.Leader)
		if !p.canStartMove(s) || r.UserChoseLeader || r.Reconfiguring || !from.usable() {
			continue
		}
		isHot := r.Load >= minRangeLoad && r.Load*float64(from.leaders) > noiseRatio*from.load
		for _, id := range r.Voters {
			to := p.node(id)
			if to == from || !canLead(r, to) {
				continue
			}
			edge := transferEdge{slot: s, from: from.index, to: to.index, load: float32(r.Load)}
			if isHot {
				hot = append(hot, edge)
			} else {
				out[edge.from] = append(out[edge.from], edge)
			}
		}
	}
	for _, edge := range hot {
		out[edge.from] = append(out[edge.from], edge)
	}
	return out
}

// balanceLeaderCounts passes leaders along chains of transfer edges, from the node
// with the most to one with at least two fewer. When no such chain is left, the
// counts are as even as the replica sets allow.
func balanceLeaderCounts(p *planner, out [][]transferEdge) {
	search := chainSearch{planner: p, out: out, via: make([]transferEdge, len(p.nodes)), seen: make([]bool, len(p.nodes))}
	sources := slices.Clone(p.usable)
	for len(sources) > 0 && (p.transfers == 0 || search.searched < maxSearched) {
		from := slices.MaxFunc(sources, func(a, b *node) int { return cmp.Compare(a.leaders, b.leaders) })
		chain := search.run(from)
		if chain == nil {
			sources = slices.DeleteFunc(sources, func(n *node) bool { return search.seen[n.index] })
			continue
		}
		// A partial chain does no harm, and the next plan finds the rest.
		for _, edge := range chain {
			if p.transfers == maxTransfers {
				return
			}
			p.transfer(edge.slot, p.nodes[edge.to], "balance leaders")
		}
	}
}

// chainSearch is a breadth-first search over transfer edges.
type chainSearch struct {
	*planner
	out [][]transferEdge
	via []transferEdge // by node index: how the search got there
	// seen stays set after a search fails. Sources are tried in descending order of leaders, so
	// a node that did not help one source cannot help a later one.
	seen     []bool
	searched int
}

// run returns a shortest chain from source to a node with at least two leaders
// fewer, last edge first, or nil.
func (c *chainSearch) run(source *node) []transferEdge {
	reached := []*node{source}
	c.seen[source.index] = true
	var end *node
	for next := 0; next < len(reached) && end == nil; next++ {
		out := c.out[reached[next].index]
		for i := 0; i < len(out); i++ {
			edge := out[i]
			if c.seen[edge.to] || c.status[edge.slot] == statusImmovable {
				continue
			}
			n := c.nodes[edge.to]
			c.seen[edge.to] = true
			c.via[edge.to] = edge
			reached = append(reached, n)
			if n.leaders <= source.leaders-2 && (end == nil || n.leaders < end.leaders) {
				end = n
				out = out[:min(len(out), i+lookahead)]
			}
		}
		c.searched += len(out)
	}
	if end == nil {
		return nil
	}
	for _, n := range reached {
		c.seen[n.index] = false
	}
	var chain []transferEdge
	for at := end.index; at != source.index; at = c.via[at].from {
		chain = append(chain, c.via[at])
	}
	return chain
}
