package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
)

// The methods of a node by which a cluster recovers from the loss of others.
var (
	// Bar has a node refuse some others for good.
	Bar = Method[BarRequest, None]{Op: firstMethod + 96, Changes: true}
	// Adopt has a node start ranges, by itself, in place of ones that have no majority.
	Adopt = Method[Adoption, Roster]{Op: firstMethod + 97, Changes: true, Patience: time.Minute}
)

// BarRequest is the request of Bar.
type BarRequest struct {
	Nodes []kv.NodeID
	// Trial asks only whether the node would agree.
	Trial bool
	// Others are barred too, though the user did not name them.
	Others []kv.NodeID
}

// Adoption is the request of Adopt.
type Adoption struct {
	Roster Roster
	// Source is the descriptor of the replica whose data is kept. Without one, the
	// ranges start empty.
	Source *kv.Descriptor
	// Generation is above any that the lost nodes can have reached.
	Generation kv.Generation
	// Spans has one for each new user range. With none, it is the system range that starts.
	Spans kv.Spans
	// The system range may have lost track of the nodes, and of the numbers given out.
	Nodes     []kv.NodeRecord
	LastRange kv.RangeID
	LastTick  kv.Tick
}

// ErrBarred refuses a node that a recovery has declared lost.
var ErrBarred = errors.New("has been decommissioned by shardd recover, which declared it lost")

// Barred returns an ErrBarred if node is.
func (b *Book) Barred(node kv.NodeID) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Contains(b.barred, node) {
		return fmt.Errorf("node %d %w", node, ErrBarred)
	}
	return nil
}

// LastNode returns the highest ID that is known to be taken.
func (b *Book) LastNode() (last kv.NodeID) {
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
func (b *Book) SetSelf(self kv.Address, witness Witness) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.self, b.witness = self, witness
}

// Open starts a stream to a node of the cluster. It is also how a node learns that it is barred.
func (b *Book) Open(ctx context.Context, rt sched.Runtime, network Network, hello Hello) (Stream, error) {
	if err := b.Barred(hello.To); err != nil {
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
	if errors.Is(err, ErrBarred) {
		b.Learn(Roster{Barred: []kv.NodeID{hello.From.Node}})
	}
	return s, err
}
