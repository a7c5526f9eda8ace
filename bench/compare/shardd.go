package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/bench"
	"github.com/shardd/shardd/router"
)

const (
	sharddName = "shardd"
	// spreadTimeout covers moving replicas to the nodes beyond the third.
	spreadTimeout = 3 * time.Minute
)

// startShardd bootstraps and splits a cluster as a user would, with default settings.
func startShardd(ctx context.Context, c *cluster, s setup) (client, error) {
	ports, err := c.network.addrs(s.Nodes, 2)
	if err != nil {
		return nil, err
	}
	var addrs, apiAddrs []string
	for _, pair := range ports {
		addrs = append(addrs, pair[0])
		apiAddrs = append(apiAddrs, pair[1])
	}
	all := strings.Join(addrs, ",")
	var nodeFlags, clientFlags []string
	var options []router.Option
	if s.TLS {
		node, client, err := makeCerts(ctx, c)
		if err != nil {
			return nil, err
		}
		nodeFlags = []string{"--certs", node}
		clientFlags = []string{"--certs", client}
		options = append(options, router.WithCerts(client))
	}
	for i, addr := range addrs {
		// The default HTTP port could be the one picked for another node.
		args := []string{"start", "--http", "off", "--dir", filepath.Join(c.dir, nodeName(i)), "--listen", addr, "--join", all}
		if s.API {
			args = append(args, "--api", apiAddrs[i])
		}
		if s.CapMbit > 0 {
			args = append(args, "--insecure") // it is not loopback, though nothing else can reach it
		}
		if err := c.addNode(append(args, nodeFlags...)...); err != nil {
			return nil, err
		}
	}
	cuts, err := s.dataset().Cuts(s.Ranges)
	if err != nil {
		return nil, err
	}
	commands := [][]string{{"init"}}
	for cuts := range slices.Chunk(cuts, 1000) {
		commands = append(commands, append([]string{"split"}, cuts...))
	}
	for _, args := range commands {
		if err := runShardd(ctx, c, slices.Concat(args, clientFlags, []string{"--addr", all, "--timeout", startTimeout.String()})); err != nil {
			return nil, err
		}
	}
	db, err := router.Dial(ctx, addrs, options...)
	if err != nil {
		return nil, err
	}
	store := shardd{bench.Shardd{DB: db}, addrs, apiAddrs}
	if s.Ranges == 1 { // the baseline must stay one Raft group
		err = db.SetSetting(ctx, "auto-split", "off")
	}
	if err == nil {
		err = store.AwaitSpread(ctx, spreadTimeout)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return store, nil
}

func runShardd(ctx context.Context, c *cluster, args []string) error {
	cmd := exec.CommandContext(ctx, c.binary, args...)
	cmd.Env = cleanEnvironment()
	if err := output(cmd); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}

// makeCerts returns the directories of new certificates: one for all nodes on loopback, and a client's.
func makeCerts(ctx context.Context, c *cluster) (node, client string, err error) {
	ca := filepath.Join(c.dir, "ca")
	node = filepath.Join(c.dir, "node-certs")
	client = filepath.Join(c.dir, "client-certs")
	for _, args := range [][]string{
		{"certs", "ca", "--dir", ca},
		{"certs", "node", "--ca", ca, "--dir", node, "127.0.0.1"},
		{"certs", "client", "--ca", ca, "--dir", client},
	} {
		if err := runShardd(ctx, c, args); err != nil {
			return "", "", err
		}
	}
	return node, client, nil
}

type shardd struct {
	bench.Shardd
	addrs []string
	// apiAddrs are served only if the setup asks for the public API.
	apiAddrs []string
}

func (s shardd) groups(ctx context.Context) (groups []group, err error) {
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	ranges, err := s.Ranges(ctx)
	for _, r := range ranges {
		g := group{id: uint64(r.ID), term: r.Term, leader: -1, key: append(r.Start, 0)}
		if i := slices.IndexFunc(nodes, func(n router.NodeInfo) bool { return n.ID == r.Leader }); i >= 0 {
			g.leader = slices.Index(s.addrs, nodes[i].Addr)
		}
		groups = append(groups, g)
	}
	return groups, err
}

// putAfterCrash is one call, so the time includes the router's own search for the leader.
func (s shardd) putAfterCrash(ctx context.Context, key []byte) error { return s.Put(ctx, key, nil) }
