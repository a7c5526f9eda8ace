package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
)

const (
	freePort   = "127.0.0.1:0"
	cacheBytes = 64 << 20
	// fullReplication is the default of a cluster founded without init.
	fullReplication = 3
	startPatience   = time.Minute
)

// cluster is nodes inside this process, each in a directory of its own under dir.
type cluster struct {
	dir       string
	temporary bool
	logger    *slog.Logger
	servers   []*shardd.Server
	db        *router.DB
}

// start brings the nodes up, and waits until they serve. Even if it fails, the
// cluster must be closed.
func (c *cluster) start(ctx context.Context, config Config) (err error) {
	c.dir, c.temporary, c.logger = config.Dir, config.Dir == "", config.Logger
	if c.temporary {
		if c.dir, err = os.MkdirTemp("", "shardd-demo-"); err != nil {
			return err
		}
	}
	err = c.add(config.Listen)
	if errors.Is(err, syscall.EADDRINUSE) && config.OrFreePort {
		err = c.add(freePort)
	}
	// Nodes of an earlier run all come back, or their ranges could lack a majority.
	for err == nil && (len(c.servers) < config.Nodes || exists(c.nextDir())) {
		err = c.add(freePort)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if c.db, err = router.Dial(ctx, c.addrs()[:1]); err != nil {
		return err
	}
	for {
		why := c.ready(ctx)
		if why == nil {
			return nil
		}
		if err := c.failure(); err != nil {
			return err
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the cluster did not get ready: %w", why)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *cluster) nextDir() string {
	return filepath.Join(c.dir, fmt.Sprintf("node%d", len(c.servers)+1))
}

// add starts a node. The first founds the cluster, and the others join it.
func (c *cluster) add(listen string) error {
	server, err := shardd.Start(shardd.Config{
		Dir: c.nextDir(), Listen: listen, Join: c.addrs(), CacheBytes: cacheBytes, Logger: c.logger,
	})
	if err == nil {
		c.servers = append(c.servers, server)
	}
	return err
}

func (c *cluster) addrs() (addrs []string) {
	for _, s := range c.servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// ready says what the cluster still lacks, if anything.
func (c *cluster) ready(ctx context.Context) error {
	nodes, err := c.db.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, addr := range c.addrs() {
		if !slices.ContainsFunc(nodes, func(n router.NodeInfo) bool { return n.Addr == addr && n.State == router.NodeLive }) {
			return fmt.Errorf("the node at %s has not joined", addr)
		}
	}
	ranges, err := c.db.Ranges(ctx)
	if err != nil {
		return err
	}
	for _, r := range ranges {
		if r.Leader == 0 || (len(c.servers) >= fullReplication && len(r.Replicas) < fullReplication) {
			return fmt.Errorf("range %d lacks a leader or replicas", r.ID)
		}
	}
	return nil
}

// failure returns why a node has stopped by itself, if one has.
func (c *cluster) failure() error {
	for _, s := range c.servers {
		select {
		case <-s.Done():
			return fmt.Errorf("the node at %s failed: %w", s.Addr(), s.Close())
		default:
		}
	}
	return nil
}

func (c *cluster) close() error {
	var errs []error
	if c.db != nil {
		errs = append(errs, c.db.Close())
	}
	for _, s := range c.servers {
		errs = append(errs, s.Close())
	}
	if c.temporary && c.dir != "" {
		errs = append(errs, os.RemoveAll(c.dir))
	}
	return errors.Join(errs...)
}
