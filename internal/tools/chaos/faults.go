package chaos

import (
	"strings"
	"syscall"
)

// A fault is given the nodes in a random order, and affects the first few. It returns
// those. It lasts until the cluster is healed.
type fault struct {
	name   string
	inject func(net *network, nodes []*node) []*node
}

var faults = []fault{
	{"kill", signalling(1, syscall.SIGKILL)},
	{"pause", signalling(1, sigPause)},
	{"isolate", partition(1)},
	{"kill two", signalling(2, syscall.SIGKILL)},
	{"pause two", signalling(2, sigPause)},
	{"partition two", partition(2)},
	{"kill all", signalling(MaxNodes+1, syscall.SIGKILL)},
	{"stop", signalling(1, syscall.SIGTERM)},
	{"cut the link of", func(net *network, nodes []*node) []*node {
		net.cut(nodes[0].addr, nodes[1].addr)
		net.cut(nodes[1].addr, nodes[0].addr)
		return nodes[:2]
	}},
	{"deafen", func(net *network, nodes []*node) []*node {
		for _, other := range nodes[1:] {
			net.cut(other.addr, nodes[0].addr)
		}
		return nodes[:1]
	}},
	{"hold the answers of", func(net *network, nodes []*node) []*node {
		net.cut(nodes[0].addr, clients)
		return nodes[:1]
	}},
	{"hold the calls to", func(net *network, nodes []*node) []*node {
		net.cut(clients, nodes[0].addr)
		return nodes[:1]
	}},
	{"reset the connections of", func(net *network, nodes []*node) []*node {
		net.reset(nodes[0].addr)
		return nodes[:1]
	}},
}

func signalling(count int, s syscall.Signal) func(*network, []*node) []*node {
	return func(_ *network, nodes []*node) []*node {
		nodes = nodes[:min(count, len(nodes))]
		for _, n := range nodes {
			if s == sigPause {
				n.signal(s)
			} else {
				n.end(s)
			}
		}
		return nodes
	}
}

// partition leaves both sides within the clients' reach.
func partition(count int) func(*network, []*node) []*node {
	return func(net *network, nodes []*node) []*node {
		for _, a := range nodes[:count] {
			for _, b := range nodes[count:] {
				net.cut(a.addr, b.addr)
				net.cut(b.addr, a.addr)
			}
		}
		return nodes[:count]
	}
}

func names(nodes []*node) string {
	var all []string
	for _, n := range nodes {
		all = append(all, n.name)
	}
	return strings.Join(all, ", ")
}
