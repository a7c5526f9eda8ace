package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	_ "net/http/pprof" // adds itself to the default mux, which only --pprof serves
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/grpclog"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/base/memory"
	"github.com/shardd/shardd/internal/base/nonblocking"
	"github.com/shardd/shardd/internal/base/version"
	"github.com/shardd/shardd/rpc"
)

func startCommand() *cobra.Command {
	var (
		config                   shardd.Config
		budget, raftLog, reserve sizeFlag
		level                    string
		profiles                 bool
	)
	cmd := &cobra.Command{
		Use:   "start --dir DIR",
		Short: "Run a node",
		Long: `Run a node, until SIGINT or SIGTERM. SIGHUP reloads its certificates.

Without --join, an empty directory becomes a working cluster of one node, which
others can join. With --join, it joins their cluster, or waits for shardd init.`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.Dir == "" {
				return errors.New("a node needs a data directory; name one with --dir")
			}
			// An unset variable in a script must not bootstrap a second cluster.
			if join, err := rpc.ParseAddrs(config.Join...); err == nil && len(join) == 0 && cmd.Flags().Changed("join") {
				return errors.New("--join names no node; list nodes of the cluster, or leave it out to start a new one")
			}
			log, err := newLogHandler(level)
			if err != nil {
				return err
			}
			defer log.Flush()
			config.Logger = slog.New(log)
			config.MemoryBytes = int64(budget)
			config.LogBytes = int(raftLog)
			config.DiskReserveBytes = int64(reserve)
			return serve(cmd.Context(), config, profiles)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "dir", "", "data `directory`, created if need be")
	flags.StringVar(&config.Listen, "listen", rpc.DefaultAddr, "`HOST:PORT` to listen on; port 0 picks a free one")
	flags.StringVar(&config.Advertise, "advertise", "", "`HOST:PORT` at which others reach the node (default: where it listens)")
	flags.StringVar(&config.HTTP, "http", "", "`HOST:PORT` of the dashboard, metrics and health checks, or off (default: loopback, at the listening port plus 1000)")
	flags.StringVar(&config.API, "api", "", "`HOST:PORT` of the public API, as gRPC and as JSON (default: off)")
	flags.BoolVar(&profiles, "pprof", false, "serve Go's profiles on the HTTP port, under /debug/pprof/")
	flags.StringArrayVar(&config.Join, "join", nil, "nodes of the cluster, as `HOST:PORT,...`; this one may be among them")
	flags.StringVar(&config.Zone, "zone", "", "`name` of the node's failure domain")
	flags.Var((*certsFlag)(&config.Certs), "certs", "use mutual TLS, with the files that shardd certs node made")
	flags.BoolVar(&config.Insecure, "insecure", false, "allow listening beyond loopback, with no authentication or encryption")
	flags.Var(&budget, "memory", "how much memory the node may use, at least 512MiB (default 1.75GiB, or less in a small cgroup or machine)")
	flags.Var(&reserve, "disk-reserve", "free space under which the node takes no new data (default 1GiB, at most a quarter of the disk)")
	flags.Var(&raftLog, "raft-log-size", "Raft log that a range keeps for a replica that is down (default 16MiB)")
	flags.StringVar(&level, "log-level", "info", "least `level` to log: debug, info, warn or error")
	return cmd
}

func newLogHandler(name string) (*nonblocking.Handler, error) {
	var level slog.Level
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "warning") {
		level = slog.LevelWarn
	} else if err := level.UnmarshalText([]byte(name)); err != nil {
		return nil, fmt.Errorf("--log-level %q is not a level; choose debug, info, warn or error", name)
	}
	return nonblocking.NewHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})), nil
}

func serve(ctx context.Context, config shardd.Config, profiles bool) error {
	tuneGC()
	plan, err := memory.Divide(config.MemoryBytes, memory.ThisHost())
	if err != nil {
		return fmt.Errorf("--memory: %w", err)
	}
	// A node outlives its terminal and the reader of its log.
	signal.Ignore(syscall.SIGPIPE)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// Left alone, gRPC would write its errors straight to standard error.
	grpcErrors := slog.NewLogLogger(config.Logger.Handler(), slog.LevelError).Writer()
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, grpcErrors))
	ctx, release := interruptible(ctx)
	defer release()
	go limitHeap(ctx, plan)
	go trimWhenIdle(ctx)
	server, err := shardd.Start(config)
	if err != nil {
		return err
	}
	go reloadCertsOn(hangups, server, config.Logger)
	if profiles {
		server.Handle("GET /debug/pprof/", http.DefaultServeMux)
	}
	config.Logger.Info("listening", "addr", server.Addr(), "http", cmp.Or(server.URL(), shardd.HTTPOff), "api", cmp.Or(server.APIAddr(), shardd.HTTPOff),
		"tls", config.Certs != "", "dir", config.Dir,
		"memory", humanize.IBytes(uint64(plan.Budget)), "version", version.Build())
	select {
	case <-ctx.Done():
		config.Logger.Info("stopping", "cause", context.Cause(ctx))
	case <-server.Done():
	}
	release() // a second signal ends the process at once
	server.Retire(context.WithoutCancel(ctx))
	err = server.Close()
	if errors.Is(err, shardd.ErrDecommissioned) {
		return err
	}
	if err != nil {
		return fmt.Errorf("the node failed: %w", err)
	}
	config.Logger.Info("stopped")
	return nil
}

// reloadCertsOn runs for the rest of the process's life.
func reloadCertsOn(signals <-chan os.Signal, server *shardd.Server, log *slog.Logger) {
	for range signals {
		if err := server.ReloadCerts(); err != nil {
			log.Error("cannot reload the certificates, and keeps the old ones", "cause", err)
		}
	}
}

// tuneGC trades memory for throughput. A node's live Go heap is small beside what it
// allocates, so the default would collect many times a second.
func tuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
