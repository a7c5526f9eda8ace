// Command compare runs the same benchmark on shardd processes and on etcd processes,
// one cluster at a time, and prints the ratios. From the root of the repository:
//
//	go run -C bench/compare .
//	go run -C bench/compare . report
//
// It is a module of its own so that shardd depends on neither etcd nor a plotting
// library. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	// The load shares processors with the servers, so spend memory rather than time on it.
	debug.SetGCPercent(400)
	// Signals stay caught to the end, so that a second Ctrl-C cannot stop the cleanup.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errAlreadyReported) {
			fmt.Fprintln(os.Stderr, "compare:", err)
		}
		os.Exit(2)
	}
}

func rootCommand() *cobra.Command {
	root := versusCommand()
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.AddCommand(reportCommand())
	return root
}
