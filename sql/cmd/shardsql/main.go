// Command shardsql serves a shardd cluster to MySQL clients.
//
// The main goroutine starts the server, waits for a signal and closes it. One other, limitHeap,
// shares nothing with it. Package server has the goroutines of connections.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/server"
	"github.com/shardd/shardd/sql/internal/settings"
)

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // little of what a statement allocates outlives it
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	if err := command().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "shardsql:", err)
		os.Exit(1)
	}
}

type flags struct {
	addrs                                               []string
	dir, certs, listen, passwordFile, cert, key, memory string
	isolation                                           string
	insecure                                            bool
}

func command() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "shardsql (--dir DIR | --addr A,B,C)",
		Short: "Serve a shardd cluster to MySQL clients",
		Example: `  shardsql --dir ./data
  shardsql --addr 10.0.0.1:7400,10.0.0.2:7400 --listen :3306 --password-file ./password
  mariadb -h 127.0.0.1 -u root`,
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	set := cmd.Flags()
	set.StringSliceVar(&f.addrs, "addr", nil, "nodes of the cluster to serve, as `A,B,C`")
	set.StringVar(&f.dir, "dir", "", "serve an embedded node on data directory `DIR`")
	set.StringVar(&f.certs, "certs", "", "reach the cluster with mutual TLS, by the certificates in `DIR`")
	set.StringVar(&f.listen, "listen", "127.0.0.1:3306", "`HOST:PORT` for clients; beyond loopback they need a password and TLS")
	set.StringVar(&f.passwordFile, "password-file", "", "`FILE` that holds root's password")
	set.StringVar(&f.cert, "tls-cert", "", "require TLS of clients, with the PEM certificate in `FILE`")
	set.StringVar(&f.key, "tls-key", "", "`FILE` that holds the certificate's key")
	set.BoolVar(&f.insecure, "insecure", false, "also accept clients that do not use TLS, whose rows then cross the network in the clear")
	set.StringVar(&f.memory, "memory", "", "`SIZE` within which sorts, groups and joins must fit; by default 1GiB, or less on a small host")
	set.StringVar(&f.isolation, "isolation", "serializable", "isolation `LEVEL` of clients that ask for none: serializable, repeatable-read or read-committed")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsMutuallyExclusive("dir", "certs")
	return cmd
}

func (f *flags) serve(cmd *cobra.Command) (err error) {
	if (f.dir == "") == (len(f.addrs) == 0) {
		return errors.New("give either --dir DIR, for a database of its own, or --addr A,B,C, to serve a cluster")
	}
	config, err := f.config()
	if err != nil {
		return err
	}
	if err := settings.SetDefaultIsolation(f.isolation); err != nil {
		return fmt.Errorf("cannot use --isolation: %w", err)
	}
	go limitHeap(cmd.Context(), config.Memory)
	listener, err := server.Listen(config)
	if err != nil {
		return err
	}
	db, err := f.connect(cmd.Context())
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s, err := listener.Serve(db)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	fmt.Fprintf(cmd.OutOrStdout(), "serving MySQL clients on %s\n", listener.Addr())
	<-cmd.Context().Done()
	return s.Close()
}

func (f *flags) config() (server.Config, error) {
	budget, err := memoryBudget(f.memory, f.dir != "")
	c := server.Config{Listen: f.listen, Insecure: f.insecure, Memory: budget}
	if err != nil {
		return c, err
	}
	if f.passwordFile != "" {
		text, err := os.ReadFile(f.passwordFile)
		if err != nil {
			return c, fmt.Errorf("cannot read --password-file: %w", err)
		}
		c.Password = strings.TrimRight(string(text), "\r\n")
		if c.Password == "" {
			return c, fmt.Errorf("--password-file %s is empty", f.passwordFile)
		}
	}
	if f.cert+f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return c, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
		c.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return c, nil
}

func (f *flags) connect(ctx context.Context) (*router.DB, error) {
	switch {
	case f.dir != "":
		return shardd.Open(ctx, f.dir)
	case f.certs != "":
		return router.Dial(ctx, f.addrs, router.WithCerts(f.certs))
	}
	return router.Dial(ctx, f.addrs)
}
