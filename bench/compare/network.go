package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// network is where a cluster's nodes listen.
type network interface {
	// addrs returns, for each of the nodes, as many free addresses as ports.
	addrs(nodes, ports int) ([][]string, error)
	// enter returns the words that run a command on a node's part of the network.
	enter(node int) []string
	close() error
}

type loopback struct{}

func (loopback) enter(int) []string { return nil }

func (loopback) close() error { return nil }

func (loopback) addrs(nodes, ports int) ([][]string, error) {
	addrs := make([][]string, nodes)
	for i := range nodes * ports {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }() // held until all are picked, so that they differ
		addrs[i%nodes] = append(addrs[i%nodes], l.Addr().String())
	}
	return addrs, nil
}

// isolate returns a command that runs args with a network of its own, which has only
// loopback, and with its own /run, where ip keeps the names of namespaces. It needs
// no privilege, and the kernel frees all of it with the last process.
func isolate(ctx context.Context, args ...string) *exec.Cmd {
	const prepare = `mount -t tmpfs none /run && ip link set lo up && exec "$@"`
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"-Urnm", "sh", "-c", prepare, "sh"}, args...)...)
	// Some systems keep ip and tc off an ordinary user's path.
	cmd.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = childAttributes()
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// canCap says why bandwidth cannot be capped on this machine, or returns nil.
func canCap(ctx context.Context) error {
	return output(isolate(ctx, "sh", "-c", strings.Join(append(wiring(1), capping(1, 1)...), " && ")))
}

// namespaces gives each node a network namespace, joined by a bridge to that of this
// process, which must have been started by isolate.
type namespaces struct{ nodes int }

// subnet is of those set aside for benchmarks. Its first address is the callers'.
const subnet = "198.18.0."

func wiring(nodes int) []string {
	commands := []string{"ip link add hub type bridge", "ip addr add " + subnet + "1/24 dev hub", "ip link set hub up"}
	for i := range nodes {
		name := nodeName(i)
		commands = append(commands,
			"ip netns add "+name,
			fmt.Sprintf("ip link add %s type veth peer name eth0 netns %[1]s", name),
			fmt.Sprintf("ip link set %s master hub up", name),
			fmt.Sprintf("ip -n %s addr add %s%d/24 dev eth0", name, subnet, i+2),
			fmt.Sprintf("ip -n %s link set eth0 up", name),
			fmt.Sprintf("ip netns exec %s ip link set lo up", name))
	}
	return commands
}

// capping queues up to 100 ms of each node's outgoing packets, and drops the rest.
func capping(nodes int, mbit float64) (commands []string) {
	burst := max(16<<10, int(mbit*1e6/8/100))
	for i := range nodes {
		commands = append(commands, fmt.Sprintf("tc -n %s qdisc add dev eth0 root tbf rate %.0fbit burst %d latency 100ms", nodeName(i), mbit*1e6, burst))
	}
	return commands
}

func (n *namespaces) open(ctx context.Context, nodes int) error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("will not change a network that is in use: %s is up", i.Name)
		}
	}
	n.nodes = nodes
	return runAll(ctx, wiring(nodes))
}

func (n *namespaces) limit(ctx context.Context, mbit float64) error {
	return runAll(ctx, capping(n.nodes, mbit))
}

func (*namespaces) enter(node int) []string { return []string{"ip", "netns", "exec", nodeName(node)} }

func (*namespaces) addrs(nodes, ports int) ([][]string, error) {
	addrs := make([][]string, nodes)
	for i := range addrs {
		for port := range ports {
			addrs[i] = append(addrs[i], fmt.Sprintf("%s%d:%d", subnet, i+2, 7400+port))
		}
	}
	return addrs, nil
}

// close deletes each link itself. The kernel would do so only some time after the
// link's namespace, when the next cluster may want its name.
func (n *namespaces) close() (err error) {
	for i := range n.nodes {
		err = errors.Join(err, runAll(context.Background(), []string{"ip link del " + nodeName(i), "ip netns del " + nodeName(i)}))
	}
	if n.nodes > 0 {
		err = errors.Join(err, runAll(context.Background(), []string{"ip link del hub"}))
	}
	return err
}

func runAll(ctx context.Context, commands []string) error {
	for _, line := range commands {
		words := strings.Fields(line)
		if err := output(exec.CommandContext(ctx, words[0], words[1:]...)); err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}

// output runs cmd, and adds what it printed to any error.
func output(cmd *exec.Cmd) error {
	out, err := cmd.CombinedOutput()
	if err != nil && len(out) > 0 {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(out))
	}
	return err
}
