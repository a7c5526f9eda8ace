package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/base/memory"
	"github.com/shardd/shardd/router"
)

// MaxNodes is bounded as each node has its own cache and write buffers.
const MaxNodes = 16

const (
	freePort = "127.0.0.1:0"
	// fullReplication is the default of a cluster that was bootstrapped without init.
	fullReplication = 3
	startPatience   = time.Minute
)

// cluster is nodes inside this process, each in a directory of its own under dir.
type cluster struct {
	dir       string
	temporary bool
	logger    *slog.Logger
	// first is the node that serves the page and the other commands. It is never killed.
	first *shardd.Server
	db    *router.DB

	mu sync.Mutex
	// others[i] is, or was until it was killed, the node in directory i+2.
	others []*shardd.Server
	// ids[i] is its ID, once that has been seen. A server has none while it restarts.
	ids    []router.NodeID
	closed bool
}

// start brings the nodes up, and waits until they serve. Even if it fails, the
// cluster must be closed.
func (c *cluster) start(ctx context.Context, config Config) (err error) {
	c.dir = config.Dir
	c.temporary = config.Dir == ""
	c.logger = config.Logger
	if c.temporary {
		if c.dir, err = os.MkdirTemp("", "shardd-demo-"); err != nil {
			return err
		}
	}
	first := shardd.Config{Dir: c.nodeDir(1), Listen: config.Listen, HTTP: config.HTTP, MemoryBytes: memory.Least, Logger: c.logger}
	if c.first, err = shardd.Start(first); errors.Is(err, syscall.EADDRINUSE) && config.OrFreePort {
		first.Listen = freePort
		c.first, err = shardd.Start(first)
	}
	// Nodes of an earlier run all come back, or their ranges could lack a majority.
	for n := 2; err == nil && (n <= config.Nodes || exists(c.nodeDir(n))); n++ {
		err = c.add()
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if c.db, err = router.Dial(ctx, []string{c.first.Addr()}); err != nil {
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

func (c *cluster) nodeDir(n int) string { return filepath.Join(c.dir, fmt.Sprint("node", n)) }

// startOther starts the node of others[i]. The caller holds the lock.
func (c *cluster) startOther(i int) (*shardd.Server, error) {
	if c.closed {
		return nil, errors.New("the demo is over")
	}
	return shardd.Start(shardd.Config{
		Dir: c.nodeDir(i + 2), Listen: freePort, HTTP: shardd.HTTPOff, Join: []string{c.first.Addr()}, MemoryBytes: memory.Least, Logger: c.logger,
	})
}

func (c *cluster) add() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if 1+len(c.others) >= MaxNodes {
		return fmt.Errorf("a demo has at most %d nodes", MaxNodes)
	}
	server, err := c.startOther(len(c.others))
	if err == nil {
		c.others = append(c.others, server)
		c.ids = append(c.ids, 0)
	}
	return err
}

// killableNode is any node but the first.
type killableNode struct {
	ID      router.NodeID `json:"id"`
	Running bool          `json:"running"`
}

// killable lists those that have joined, in order of ID.
func (c *cluster) killable() (nodes []killableNode) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.learnIDs()
	for i, id := range c.ids {
		if id != 0 {
			nodes = append(nodes, killableNode{id, running(c.others[i])})
		}
	}
	slices.SortFunc(nodes, func(a, b killableNode) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// learnIDs is called with the lock held.
func (c *cluster) learnIDs() {
	for i, server := range c.others {
		c.ids[i] = cmp.Or(c.ids[i], server.ID())
	}
}

// find is called with the lock held.
func (c *cluster) find(id router.NodeID) (int, error) {
	c.learnIDs()
	i := slices.Index(c.ids, id)
	if i < 0 || id == 0 {
		return 0, fmt.Errorf("node %d is not one that the demo can kill or restart", id)
	}
	return i, nil
}

// kill stops a node with no handover and no word to the others.
func (c *cluster) kill(id router.NodeID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.find(id)
	if err != nil {
		return err
	}
	return stop(c.others[i])
}

// restart leaves a running node as it is.
func (c *cluster) restart(id router.NodeID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.find(id)
	if err != nil || running(c.others[i]) {
		return err
	}
	if err := c.others[i].Close(); err != nil {
		return err
	}
	server, err := c.startOther(i)
	if err == nil {
		c.others[i] = server
	}
	return err
}

// servers returns all nodes, running or not, the first node first.
func (c *cluster) servers() []*shardd.Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]*shardd.Server{c.first}, c.others...)
}

func running(s *shardd.Server) bool {
	select {
	case <-s.Done():
		return false
	default:
		return true
	}
}

// stop returns why the node had failed, if it had. A user may have decommissioned it.
func stop(s *shardd.Server) error {
	if err := s.Close(); err != nil && !errors.Is(err, shardd.ErrDecommissioned) {
		return fmt.Errorf("the node at %s failed: %w", s.Addr(), err)
	}
	return nil
}

// restartAll restarts every node that was killed.
func (c *cluster) restartAll() error {
	for _, n := range c.killable() {
		if err := c.restart(n.ID); err != nil && !errors.Is(err, shardd.ErrDecommissioned) {
			return err
		}
	}
	return nil
}

// ready says what the cluster still lacks, if anything.
func (c *cluster) ready(ctx context.Context) error {
	nodes, err := c.db.Nodes(ctx)
	if err != nil {
		return err
	}
	servers := slices.DeleteFunc(c.servers(), func(s *shardd.Server) bool { return !running(s) })
	for _, s := range servers {
		if !slices.ContainsFunc(nodes, func(n router.NodeInfo) bool { return n.Addr == s.Addr() && n.State == router.NodeLive }) {
			return fmt.Errorf("the node at %s has not joined", s.Addr())
		}
	}
	ranges, err := c.db.Ranges(ctx)
	if err != nil {
		return err
	}
	for _, r := range ranges {
		if r.Leader == 0 || (len(servers) >= fullReplication && len(r.Replicas) < fullReplication) {
			return fmt.Errorf("range %d lacks a leader or replicas", r.ID)
		}
	}
	return nil
}

// failure returns why a node has stopped by itself, if one has.
func (c *cluster) failure() error {
	for _, s := range c.servers() {
		if !running(s) {
			if err := stop(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	var errs []error
	if c.db != nil {
		errs = append(errs, c.db.Close())
	}
	if c.first != nil {
		for _, s := range c.servers() {
			errs = append(errs, stop(s))
		}
	}
	if c.temporary && c.dir != "" {
		errs = append(errs, os.RemoveAll(c.dir))
	}
	return errors.Join(errs...)
}
