package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/rpc"
)

// Dial returns a client once some node at addrs has named its cluster.
func Dial(ctx context.Context, addrs []string, config Config) (*Client, error) {
	c, err := NewUnconnected(addrs, config)
	if err != nil {
		return nil, err
	}
	if err := connect(ctx, c); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// NewUnconnected returns a client that knows only addrs, and has asked none of them.
func NewUnconnected(addrs []string, config Config) (*Client, error) {
	seeds, err := rpc.ParseAddrs(addrs...)
	if err != nil {
		return nil, err
	}
	if len(seeds) == 0 {
		return nil, fmt.Errorf("%w: no address was given; name at least one node, as in %s", kv.ErrInvalid, rpc.DefaultAddr)
	}
	return New(&rpc.NodeDirectory{}, seeds, config), nil
}

// Discover tries once to have c learn its cluster from the node at addr.
func Discover(ctx context.Context, c *Client, addr string) error { return c.conns.discover(ctx, addr) }

// connect has c learn its cluster from its seeds.
func connect(ctx context.Context, c *Client) error {
	ctx, cancel := c.WithDefaultTimeout(ctx)
	defer cancel()
	poll := NewSeedPoll(ctx, c)
	defer poll.Close()
	return c.Retry(ctx, func(context.Context) error {
		seeds := poll.Round((*Seed).inCluster)
		members := slices.DeleteFunc(slices.Clone(seeds), func(s Seed) bool { return !s.inCluster() })
		if len(members) == 0 {
			return whyNoCluster(seeds)
		}
		if err := checkOneCluster(members); err != nil {
			return err
		}
		c.conns.dialTime = members[0].took
		for _, s := range members {
			c.Directory.Learn(s.Roster)
			c.conns.dialTime = min(c.conns.dialTime, s.took)
		}
		for _, s := range seeds {
			if node := nodeAt(c.Directory.Roster(), s.Addr); s.pending && node != 0 {
				c.Suspect(node)
			}
		}
		return nil
	})
}

func whyNoCluster(seeds []Seed) error {
	failures := make([]error, len(seeds))
	for i, s := range seeds {
		failures[i] = s.Err
		if s.Err == nil {
			failures[i] = noClusterAt(s.Addr)
		}
	}
	return errors.Join(failures...)
}

// checkOneCluster refuses seeds that belong to more than one cluster.
func checkOneCluster(members []Seed) error {
	var (
		clusters []kv.ClusterID
		addrs    = map[kv.ClusterID][]string{}
	)
	for _, s := range members {
		id := s.Roster.Cluster
		if addrs[id] == nil {
			clusters = append(clusters, id)
		}
		addrs[id] = append(addrs[id], s.Addr)
	}
	if len(clusters) == 1 {
		return nil
	}
	details := make([]string, len(clusters))
	for i, id := range clusters {
		details[i] = fmt.Sprintf("cluster %v at %s", id, strings.Join(addrs[id], ", "))
	}
	return fmt.Errorf("%w: the addresses belong to different clusters (%s); name the nodes of one only. A node that starts on an empty directory without --join bootstraps a new cluster",
		kv.ErrInvalid, strings.Join(details, "; "))
}
