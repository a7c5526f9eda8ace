// Command multiraft runs a state machine of its own on package multiraft, from outside shardd's
// module. Three nodes replicate a table of users and are restarted. A fourth then joins by
// snapshot, and its vote keeps the group going without the first.
//
// machine.go is the state machine, and node.go connects it to a host. The rest stands in for a
// network and a client.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/shardd/shardd/multiraft"
)

func main() {
	root, err := os.MkdirTemp("", "multiraft")
	if err == nil {
		err = errors.Join(run(context.Background(), root, os.Stdout), os.RemoveAll(root))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// run keeps its nodes' directories under root, and says after each stage what the nodes hold.
func run(ctx context.Context, root string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	c := newCluster(root)
	defer func() { err = errors.Join(err, c.stopAll()) }()

	members := multiraft.Members{{Replica: 1, Node: 1}, {Replica: 2, Node: 2}, {Replica: 3, Node: 3}}
	for _, m := range members {
		if err := bootstrap(c.dir(m.Node), members); err != nil {
			return err
		}
	}
	for _, stage := range []struct {
		name  string
		nodes []multiraft.NodeID
		act   func() error
	}{
		{"started", []multiraft.NodeID{1, 2, 3}, func() error { return c.addUsers(ctx, 1, 300) }},
		{"restarted", []multiraft.NodeID{1, 2, 3}, func() error { return c.addUsers(ctx, 301, 600) }},
		{"node 4 joined", []multiraft.NodeID{1, 2, 3, 4}, func() error { return c.addVoter(ctx, members, 4, 4) }},
		{"node 1 is down", []multiraft.NodeID{2, 3, 4}, func() error { return c.addUsers(ctx, 601, 900) }},
	} {
		if err := c.stopAll(); err != nil {
			return err
		}
		if err := c.start(stage.nodes...); err != nil {
			return err
		}
		if err := stage.act(); err != nil {
			return fmt.Errorf("%s: %w", stage.name, err)
		}
		if err := report(out, stage.name, c.running); err != nil {
			return err
		}
	}
	return nil
}

func report(out io.Writer, stage string, nodes []*node) error {
	for _, n := range nodes {
		held, err := readContents(n.engine)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "%s: node %d has %d users and voters %v, and user 17 is %q\n",
			stage, n.id, len(held.users), held.state.Members.Voters(), held.users[string(userKey(17))])
		if err != nil {
			return err
		}
	}
	return nil
}
