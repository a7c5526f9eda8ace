package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// startTimeout bounds each wait for a cluster to become ready.
	startTimeout = time.Minute
	// A cluster has settled once it uses under idleCores a node for a whole settleWindow.
	idleCores     = 0.04
	settleWindow  = 300 * time.Millisecond
	settleTimeout = time.Minute
)

// cluster is the processes, the network and the directory of one system. The main goroutine uses
// it, and each process has a goroutine that waits for its exit.
type cluster struct {
	binary, dir string
	network     network
	// died is called, on that waiting goroutine, when a process exits without having been
	// killed.
	died  func(error)
	nodes []*process
}

type process struct {
	*os.Process
	killed atomic.Bool
	exited chan struct{}
}

// kill is kill -9, and returns once the process is gone.
func (p *process) kill() {
	p.killed.Store(true)
	_ = p.Kill() // it may have exited
	<-p.exited
}

func nodeName(i int) string { return fmt.Sprint("node", i+1) }

// addNode starts the next node, which runs until destroy.
func (c *cluster) addNode(args ...string) error {
	i := len(c.nodes)
	p, err := c.spawn(nodeName(i), slices.Concat(c.network.enter(i), []string{c.binary}, args)...)
	if err == nil {
		c.nodes = append(c.nodes, p)
	}
	return err
}

// spawn starts a process with its output in a log file.
func (c *cluster) spawn(name string, words ...string) (*process, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes()
	cmd.Env = cleanEnvironment()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the status is in ProcessState
		if !p.killed.Load() {
			text, _ := os.ReadFile(log.Name())
			c.died(fmt.Errorf("%s ended (%v); its log ends:\n%s", name, cmd.ProcessState, text[max(0, len(text)-4096):]))
		}
	}()
	return p, nil
}

// cleanEnvironment leaves out the settings that are meant for the user's own clusters.
func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ETCD_") || strings.HasPrefix(v, "SHARDD_")
	})
}

// destroy kills the nodes, and removes their network and data.
func (c *cluster) destroy() error {
	for _, p := range c.nodes {
		p.kill()
	}
	return errors.Join(c.network.close(), os.RemoveAll(c.dir))
}

// settle waits for background work, such as compaction, to end, so that no phase
// pays for the one before. Where processor time cannot be read, it only pauses.
func (c *cluster) settle(ctx context.Context) (settled bool) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	// This process counts as a node, since it may embed one.
	used := func() float64 { return c.cpuSeconds() + cpuSeconds(os.Getpid()) }
	for {
		before := used()
		select {
		case <-time.After(settleWindow):
		case <-ctx.Done():
			return false
		}
		if used()-before < idleCores*float64(len(c.nodes)+1)*settleWindow.Seconds() {
			return true
		}
	}
}

func (c *cluster) cpuSeconds() (total float64) {
	for _, p := range c.nodes {
		total += cpuSeconds(p.Pid)
	}
	return total
}

func (c *cluster) peakBytes() (most uint64) {
	for _, p := range c.nodes {
		most = max(most, peakBytes(p.Pid))
	}
	return most
}
