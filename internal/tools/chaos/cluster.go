package chaos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// cluster is the nodes' processes. One task at a time may use it.
type cluster struct {
	program, dir string
	net          *network
	// fail ends the run.
	fail  context.CancelCauseFunc
	nodes []*node
	made  int
}

// node is a directory and an address, which outlast its processes.
type node struct {
	name, addr string
	// leaving is set once it may be told to stop for good.
	leaving atomic.Bool
	*process
}

type process struct {
	cmd    *exec.Cmd
	ended  atomic.Bool // by us
	exited chan struct{}
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// signal ignores the error of a process that has exited.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// end returns at once.
func (p *process) end(s syscall.Signal) {
	p.ended.Store(true)
	p.signal(s)
}

func (c *cluster) addrs() (addrs []string) {
	for _, n := range c.nodes {
		addrs = append(addrs, n.addr)
	}
	return addrs
}

// add makes a node, and does not start it.
func (c *cluster) add() (*node, error) {
	addr, err := c.net.add()
	if err != nil {
		return nil, err
	}
	c.made++
	c.nodes = append(c.nodes, &node{name: fmt.Sprint("process", c.made), addr: addr})
	return c.nodes[len(c.nodes)-1], nil
}

// destroy kills a node, and deletes its data.
func (c *cluster) destroy(n *node) error {
	c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n })
	if n.process != nil {
		n.end(syscall.SIGKILL)
		<-n.exited
	}
	return os.RemoveAll(filepath.Join(c.dir, n.name))
}

// heal starts or resumes every node, and ends every partition.
func (c *cluster) heal() error {
	c.net.heal()
	for _, n := range c.nodes {
		if n.running() {
			n.signal(sigResume)
		}
	}
	for _, n := range c.nodes {
		if n.running() && n.ended.Load() {
			select {
			case <-n.exited:
			case <-time.After(waitTimeout):
				return fmt.Errorf("%s does not stop", n.name)
			}
		}
		for err := errPortTaken; !n.running() && errors.Is(err, errPortTaken); {
			if err = c.start(n); err != nil && !errors.Is(err, errPortTaken) {
				return err
			}
		}
	}
	return nil
}

var errPortTaken = errors.New("the port is in use")

// start returns once the node listens, or has exited.
func (c *cluster) start(n *node) error {
	probe, err := net.Listen("tcp", freePort)
	if err != nil {
		return err
	}
	listen := probe.Addr().String()
	path := filepath.Join(c.dir, n.name+".log")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err = errors.Join(err, probe.Close()); err != nil {
		return err
	}
	log := &nodeLog{file: file, listening: make(chan struct{})}
	p := &process{exited: make(chan struct{}), cmd: exec.Command(c.program, "start", "--dir", filepath.Join(c.dir, n.name),
		"--listen", listen, "--advertise", n.addr, "--join", strings.Join(c.addrs(), ","), "--http", "off",
		"--memory", "512MiB", "--raft-log-size", "32KiB")} // a replica that falls behind soon needs a snapshot
	p.cmd.Stderr = log
	p.cmd.SysProcAttr = attributes()
	if err := p.cmd.Start(); err != nil {
		return errors.Join(err, file.Close())
	}
	n.process = p
	var pointing sync.Mutex
	go func() {
		status := p.cmd.Wait()
		excused := p.ended.Load() || log.tailText(errPortTaken.Error()) || (n.leaving.Load() && log.tailText("decommissioned"))
		_ = file.Close()
		if !excused || log.tailText("goroutine ") {
			c.fail(fmt.Errorf("%s stopped by itself (%w); its log ends:\n%s", n.name, cmp.Or(status, errors.New("exit status 0")), log.tail))
		}
		pointing.Lock()
		defer pointing.Unlock()
		c.net.point(n.addr, "")
		close(p.exited)
	}()
	select {
	case <-log.listening:
		pointing.Lock()
		defer pointing.Unlock()
		if p.running() {
			c.net.point(n.addr, listen)
		}
	case <-p.exited:
		if log.tailText(errPortTaken.Error()) {
			return errPortTaken
		}
	case <-time.After(waitTimeout):
		return fmt.Errorf("%s does not start", n.name)
	}
	return nil
}

func (c *cluster) close() {
	for _, n := range c.nodes {
		if n.process != nil {
			n.end(syscall.SIGKILL)
			<-n.exited
		}
	}
	c.net.close()
}

// nodeLog keeps what a process says. Its tail may be read once the process has exited.
type nodeLog struct {
	file      *os.File
	tail      []byte
	listening chan struct{}
	once      sync.Once
}

func (l *nodeLog) Write(data []byte) (int, error) {
	l.tail = append(l.tail[max(0, len(l.tail)-4096):], data...)
	if l.tailText("msg=listening") {
		l.once.Do(func() { close(l.listening) })
	}
	return l.file.Write(data)
}

func (l *nodeLog) tailText(phrase string) bool { return bytes.Contains(l.tail, []byte(phrase)) }
