// Command shardd runs a node, and is the client and the admin tool of a cluster.
// Its reference is docs/cli.md. Each subcommand runs on the main goroutine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/base/nonblocking"
	"github.com/shardd/shardd/router"
)

// Exit statuses.
const (
	exitDone     = 0
	exitNotFound = 1
	exitFailed   = 2
	exitUnknown  = 3
	// These two are only of the status command.
	exitDegraded    = 4
	exitUnavailable = 5
	// exitNoRestart is EX_CONFIG of sysexits.h.
	exitNoRestart = 78
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "start" {
		raiseTimerSlack()
	}
	cmd, err := rootCommand().ExecuteC()
	if err == nil {
		os.Exit(exitDone)
	}
	if exit, ok := errors.AsType[commandExit](err); ok {
		os.Exit(int(exit))
	}
	message := "shardd: " + strings.TrimSpace(err.Error())
	// A node must exit even if nobody reads its log. A client command may block instead, since
	// its reader may be a pager.
	if cmd.Name() == "start" {
		nonblocking.Exit(exitStatus(err), message)
	}
	fmt.Fprintln(os.Stderr, message)
	os.Exit(exitStatus(err))
}

func exitStatus(err error) int {
	switch {
	case shardd.MustNotRestart(err):
		return exitNoRestart
	case errors.Is(err, router.ErrUnknownOutcome):
		return exitUnknown
	case errors.Is(err, router.ErrNotFound):
		return exitNotFound
	case errors.Is(err, errDegraded):
		return exitDegraded
	case errors.Is(err, errUnavailable):
		return exitUnavailable
	default:
		return exitFailed
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "shardd",
		Short: "A replicated key-value store, sharded by range",
		Long: `A replicated key-value store, sharded by range. To see it run: shardd demo

Exit status: 0 done, 1 key not found, 2 any other failure, 3 outcome unknown,
78 the node must not be started again.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Running nodes",
		demoCommand(),
		startCommand(),
		initCommand(),
		certsCommand(),
		chaosCommand(),
	)
	group("Reading and writing",
		putCommand(),
		getCommand(),
		deleteCommand(),
		scanCommand(),
		watchCommand(),
		importCommand(),
		ttlCommand(),
		lockCommand(),
	)
	group("Backing up",
		backupCommand(),
		restoreCommand(),
	)
	group("Managing a cluster",
		statusCommand(),
		splitCommand(),
		mergeCommand(),
		rangesCommand(),
		nodesCommand(),
		transferCommand(),
		decommissionCommand(),
		settingsCommand(),
		holdsCommand(),
		checkCommand(),
		recoverCommand(),
		salvageCommand(),
		benchCommand(),
	)
	root.AddCommand(
		versionCommand(),
	)
	addCompletions(root)
	return root
}

// interruptible returns a context that ends when the user asks the process to stop.
// Only commands with something to clean up use it; a signal just ends the others.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}
