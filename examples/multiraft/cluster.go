package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/shardd/shardd/multiraft"
)

// cluster starts and stops nodes, and acts as their client. One goroutine uses it.
type cluster struct {
	root    string
	network *network
	running []*node
	// starts gives each start a higher incarnation. A real node would store its own count.
	starts multiraft.Incarnation
}

func newCluster(root string) *cluster {
	return &cluster{root: root, network: &network{nodes: map[multiraft.NodeID]*node{}}}
}

func (c *cluster) dir(id multiraft.NodeID) string {
	return filepath.Join(c.root, fmt.Sprint("node", id))
}

func (c *cluster) start(ids ...multiraft.NodeID) error {
	for _, id := range ids {
		c.starts++
		n, err := startNode(c.network, c.dir(id), id, c.starts)
		if err != nil {
			return err
		}
		c.running = append(c.running, n)
	}
	return nil
}

func (c *cluster) stopAll() (err error) {
	for _, n := range c.running {
		err = errors.Join(err, n.stop())
	}
	c.running = nil
	return err
}

// addUsers returns once every running node has the users from first to last.
func (c *cluster) addUsers(ctx context.Context, first, last uint64) error {
	names := map[uint64]string{}
	for id := first; id <= last; id++ {
		names[id] = fmt.Sprint("user ", id)
	}
	return c.replicate(ctx, command{Users: names}, func(held contents) bool { return held.users[string(userKey(last))] != nil })
}

// addVoter takes the three steps by which a replica joins: it is a learner, which gets a
// snapshot, then an incoming voter of a joint configuration, and then a voter.
func (c *cluster) addVoter(ctx context.Context, members multiraft.Members, id multiraft.ReplicaID, on multiraft.NodeID) error {
	from := members
	for _, role := range []multiraft.Role{multiraft.Learner, multiraft.Incoming, multiraft.Voter} {
		to := append(slices.Clone(members), multiraft.Member{Replica: id, Node: on, Role: role})
		err := c.replicate(ctx, command{From: from, To: to}, func(held contents) bool { return slices.Equal(held.state.Members, to) })
		if err != nil {
			return err
		}
		from = to
	}
	return nil
}

// replicate offers a command to every node until one has applied it, since a proposal is lost if
// its leader is. It returns once all have applied it.
func (c *cluster) replicate(ctx context.Context, cmd command, applied func(contents) bool) error {
	for {
		count := 0
		for _, n := range c.running {
			held, err := readContents(n.engine)
			if err != nil {
				return err
			}
			if applied(held) {
				count++
			}
		}
		if count == len(c.running) {
			return nil
		}
		if count == 0 {
			if err := c.propose(cmd); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%d of %d nodes have applied a command: %w", count, len(c.running), ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (c *cluster) propose(cmd command) error {
	for _, n := range c.running {
		if err := n.propose(cmd); !errors.Is(err, multiraft.ErrDropped) {
			return err
		}
	}
	return nil // there is no leader yet
}
