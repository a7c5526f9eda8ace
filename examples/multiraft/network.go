package main

import (
	"errors"
	"sync"

	"github.com/shardd/shardd/multiraft"
)

// network connects the nodes of this process. A real program would use sockets.
type network struct {
	mu    sync.Mutex
	nodes map[multiraft.NodeID]*node
}

func (net *network) attach(n *node) {
	net.mu.Lock()
	defer net.mu.Unlock()
	net.nodes[n.id] = n
}

func (net *network) detach(n *node) {
	net.mu.Lock()
	defer net.mu.Unlock()
	delete(net.nodes, n.id)
}

// start runs f as one of a node's tasks, and reports whether that node is up.
func (net *network) start(id multiraft.NodeID, f func(*node)) bool {
	net.mu.Lock()
	defer net.mu.Unlock()
	n, up := net.nodes[id]
	if up {
		n.tasks.Go(func() { f(n) })
	}
	return up
}

// call is start that waits for f's result.
func (net *network) call(id multiraft.NodeID, f func(*node) error) error {
	result := make(chan error, 1)
	up := net.start(id, func(n *node) { result <- f(n) })
	if !up {
		return errors.New("the node is down")
	}
	return <-result
}

// transport is one node's multiraft.Transport.
type transport struct {
	network *network
	from    multiraft.NodeID
}

// Send does not block. It may lose and reorder frames, and Raft makes up for both.
func (t transport) Send(to multiraft.NodeID, frame []byte) {
	t.network.start(to, func(n *node) { _ = n.host.Receive(n.ctx, t.from, frame) })
}
