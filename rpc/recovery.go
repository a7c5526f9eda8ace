package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// ErrFenced refuses a node that a recovery has declared lost.
var ErrFenced = errors.New("has been decommissioned by shardd recover, which declared it lost")

// CheckFenced returns an ErrBarred if node is.
func (b *NodeDirectory) CheckFenced(node kv.NodeID) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Contains(b.barred, node) {
		return fmt.Errorf("node %d %w", node, ErrFenced)
	}
	return nil
}

// LastNode returns the highest ID that is known to be taken.
func (b *NodeDirectory) LastNode() (last kv.NodeID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id := range b.addresses {
		last = max(last, id)
	}
	for _, id := range b.barred {
		last = max(last, id)
	}
	return last
}

// SetSelf names the node whose book it is. The witness checks the streams that it opens.
func (b *NodeDirectory) SetSelf(self kv.Address, witness Witness) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.self, b.witness = self, witness
}

// Open starts a stream to a node of the cluster. It is also how a node learns that it is barred.
func (b *NodeDirectory) Open(ctx context.Context, rt sched.Runtime, network Network, hello Hello) (Stream, error) {
	if err := b.CheckFenced(hello.To); err != nil {
		return nil, err
	}
	address, err := b.Address(hello.To)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	hello.Cluster, hello.From = b.cluster, b.self
	witness := b.witness
	b.mu.Unlock()
	s, err := open(ctx, rt, network, address.Addr, hello, witness)
	if errors.Is(err, ErrFenced) {
		b.Learn(api.Roster{Fenced: []kv.NodeID{hello.From.Node}})
	}
	return s, err
}
