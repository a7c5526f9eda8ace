package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

const (
	addrVariable  = "SHARDD_ADDR"
	certsVariable = "SHARDD_CERTS"
	// listenerTimeout is how long refused connections are retried. It is long enough for a node
	// that a script has just started, and spares a mistyped address the whole --timeout.
	listenerTimeout = 2500 * time.Millisecond
)

// client holds the flags of every command that talks to a cluster.
type client struct {
	lists   []string
	certs   certsFlag
	timeout durationFlag
	// ordinary keeps a command from using the connections that nodes reserve for operators.
	ordinary bool
}

// clientFlags gives cmd the flags of a client.
func clientFlags(cmd *cobra.Command) *client {
	c := &client{timeout: durationFlag(router.DefaultTimeout)}
	cmd.Flags().StringArrayVar(&c.lists, "addr", nil,
		"nodes of the cluster, as `HOST:PORT,...` (default $"+addrVariable+", or "+rpc.DefaultAddr+")")
	cmd.Flags().Var(&c.certs, "certs", "use mutual TLS, with the files that shardd certs client made (default $"+certsVariable+")")
	cmd.Flags().Var(&c.timeout, "timeout", "how long each call may take")
	return c
}

// target returns the cluster's addresses, and the options with which to connect.
func (c *client) target(ctx context.Context) ([]string, []router.Option, error) {
	network := rpc.GRPC{Operator: !c.ordinary}
	if dir := cmp.Or(string(c.certs), os.Getenv(certsVariable)); dir != "" {
		var err error
		network.Certs, err = certs.LoadClient(dir)
		if err != nil {
			return nil, nil, err
		}
	}
	addrs, err := c.reach(ctx)
	return addrs, []router.Option{router.WithTimeout(time.Duration(c.timeout)), router.WithNetwork(network)}, err
}

// dial connects. Each call on the DB is bounded by --timeout.
func (c *client) dial(ctx context.Context) (*router.DB, error) {
	addrs, options, err := c.target(ctx)
	if err != nil {
		return nil, err
	}
	return router.Dial(ctx, addrs, options...)
}

// with connects to the cluster, calls use, and closes the connection.
func (c *client) with(cmd *cobra.Command, use func(context.Context, *router.DB) error) error {
	db, err := c.dial(cmd.Context())
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return use(cmd.Context(), db)
}

// reach returns the cluster's addresses. It fails if all of them keep refusing connections.
func (c *client) reach(ctx context.Context) ([]string, error) {
	source := "--addr"
	lists := c.lists
	if len(lists) == 0 {
		source = addrVariable
		lists = []string{cmp.Or(os.Getenv(addrVariable), rpc.DefaultAddr)}
	}
	addrs, err := rpc.ParseAddrs(lists...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s names no node; write HOST:PORT, as in %s", source, rpc.DefaultAddr)
	}
	for limit := time.Now().Add(min(listenerTimeout, time.Duration(c.timeout))); ; time.Sleep(50 * time.Millisecond) {
		causes := refusals(ctx, addrs)
		if causes == nil {
			return addrs, nil
		}
		if ctx.Err() != nil || time.Now().After(limit) {
			return nil, fmt.Errorf("cannot reach %s (%s); check that shardd is running there, or name another node with --addr",
				strings.Join(addrs, ", "), strings.Join(causes, "; "))
		}
	}
}

// refusals dials each address, and returns why each failed. It returns nil if any address
// accepts or merely times out, since the router waits for a slow node itself.
func refusals(ctx context.Context, addrs []string) (causes []string) {
	dialer := net.Dialer{Timeout: 500 * time.Millisecond}
	for _, addr := range addrs {
		conn, err := dialer.DialContext(ctx, "tcp", addr)
		if err == nil {
			_ = conn.Close()
			return nil
		}
		if os.IsTimeout(err) {
			return nil
		}
		causes = append(causes, err.Error())
	}
	return causes
}
