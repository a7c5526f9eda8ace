package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

const (
	tokenVariable  = "SHARDD_LOCK_TOKEN"
	defaultLockTTL = 10 * time.Second
	// killAfter is how long a command may take to stop, once its lock is lost.
	killAfter = time.Second
)

// commandExit is the status of a command that has failed, and has said why by itself.
type commandExit int

func (e commandExit) Error() string { return fmt.Sprintf("the command exited with status %d", int(e)) }

func lockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock KEY -- COMMAND [ARGUMENT...]",
		Short: "Run a command while holding a lease on a key",
		Long: `Wait for a lease on a key, run a command, release the lease, and exit as the command did.

If the lease is lost, the command is stopped. $` + tokenVariable + ` gives it a number that rises with each holder.`,
		Example: "  shardd lock locks/migrate -- ./migrate --all",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("write one key, then --, then the command; usage: %s", cmd.UseLine())
			}
			return nil
		},
	}
	var (
		c    = clientFlags(cmd)
		q    = quotedFlag(cmd)
		ttl  = ttlFlag(defaultLockTTL)
		wait durationFlag
	)
	c.ordinary = true // many may wait at once, and must not take the connections that operators need
	cmd.Flags().Var(&ttl, "ttl", "how long the lease outlasts a holder that has died")
	cmd.Flags().Var(&wait, "wait", "give up if another holds the lease for this long (default: never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := q.key(args[0])
		if err != nil {
			return err
		}
		if _, err := exec.LookPath(args[1]); err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			lease, err := awaitLease(ctx, db, key, time.Duration(ttl), time.Duration(wait))
			if err != nil {
				return err
			}
			err = runHolding(lease, args[1:])
			if failure := lease.Release(ctx); failure != nil {
				cmd.PrintErrf("shardd: cannot release the lease, which will expire instead: %v\n", failure)
			}
			return err
		})
	}
	return cmd
}

// awaitLease waits for at most limit, or without one if that is zero.
func awaitLease(ctx context.Context, db *router.DB, key []byte, ttl, limit time.Duration) (*router.Lease, error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	return db.Lease(ctx, key, ttl)
}

// runHolding runs a command until it exits, and stops it if the lease ends first.
func runHolding(lease *router.Lease, args []string) error {
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), fmt.Sprint(tokenVariable, "=", lease.Token()))
	command.SysProcAttr = diesWithParent()
	// The parent, to the kernel, is the thread that starts the command.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case err := <-exited:
			return statusOf(err)
		case s := <-signals:
			_ = command.Process.Signal(s) // it may just have exited
		case <-lease.Done():
			_ = command.Process.Signal(syscall.SIGTERM)
			kill := time.AfterFunc(killAfter, func() { _ = command.Process.Kill() })
			<-exited //nolint:errcheck // its status says only that it was stopped
			kill.Stop()
			return fmt.Errorf("%w; the command was stopped", lease.Err())
		}
	}
}

// statusOf turns the failure of a command into its status, as a shell gives it.
func statusOf(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return commandExit(128 + int(status.Signal()))
	}
	return commandExit(exit.ExitCode())
}
