package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	nodes = 3
	// startPatience bounds each wait for a cluster to become ready.
	startPatience = time.Minute
	// A cluster has settled once it uses under idleCores for a whole settleWindow.
	idleCores      = 0.1
	settleWindow   = time.Second
	settlePatience = time.Minute
)

// cluster is the processes and the directory of one system.
type cluster struct {
	binary, dir string
	// died is told when a process exits.
	died      func(error)
	processes []*os.Process
	exits     sync.WaitGroup
}

// spawn starts a process that runs until destroy, with its output in a log file.
func (c *cluster) spawn(name string, args ...string) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(c.binary, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, childAttributes()
	// Settings meant for the user's own clusters must not reach these.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ETCD_") || strings.HasPrefix(v, "SHARDD_")
	})
	if err := cmd.Start(); err != nil {
		return err
	}
	c.processes = append(c.processes, cmd.Process)
	c.exits.Go(func() {
		_ = cmd.Wait() // the status is in ProcessState
		text, _ := os.ReadFile(log.Name())
		c.died(fmt.Errorf("%s ended (%v); its log ends:\n%s", name, cmd.ProcessState, text[max(0, len(text)-4096):]))
	})
	return nil
}

// destroy kills the processes and removes their data.
func (c *cluster) destroy() error {
	for _, p := range c.processes {
		_ = p.Kill() // it may have exited
	}
	c.exits.Wait()
	return os.RemoveAll(c.dir)
}

// settle waits for background work, such as compaction, to end, so that no phase
// pays for the one before. Where processor time cannot be read, it only pauses.
func (c *cluster) settle(ctx context.Context) (settled bool) {
	ctx, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	for {
		before := c.cpuSeconds()
		select {
		case <-time.After(settleWindow):
		case <-ctx.Done():
			return false
		}
		if c.cpuSeconds()-before < idleCores*settleWindow.Seconds() {
			return true
		}
	}
}

func (c *cluster) cpuSeconds() (total float64) {
	for _, p := range c.processes {
		total += cpuSeconds(p.Pid)
	}
	return total
}

// freeAddrs returns n different loopback addresses on which nothing listens.
func freeAddrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }()
		addrs[i] = l.Addr().String()
	}
	return addrs, nil
}
