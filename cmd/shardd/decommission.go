package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

const (
	// defaultStall is longer than the default of the dead-after setting, which is how long a
	// drain waits for a node that is down.
	defaultStall = 2 * time.Minute
	// drainReminder is the longest time between two progress messages.
	drainReminder = 10 * time.Second
)

func decommissionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decommission NODE",
		Short: "Move every replica off a node, which then stops for good",
		Long: `Move every replica off a node, which then stops for good. The node may be dead.

NODE is an ID from shardd nodes, as in 2 or n2. The command waits until it is drained.
If the command ends sooner, the cluster carries on: run it again to wait again.`,
		Args: argCount(1, 1),
	}
	var (
		c      = clientFlags(cmd)
		cancel = cmd.Flags().Bool("cancel", false, "keep a node that is still draining")
		stall  = durationFlag(defaultStall)
	)
	cmd.Flags().Var(&stall, "stall-timeout", "stop waiting when no replica has moved for this long")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := parseNode(args[0])
		if err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			say := func(news string) { cmd.PrintErrf("node %d %s\n", node, news) }
			if *cancel {
				err = db.CancelDecommission(ctx, node)
				if err == nil {
					say("stays in the cluster")
				}
				return err
			}
			err = drain(ctx, db, node, time.Duration(stall), say)
			if err == nil {
				say("is decommissioned; its data directory can be deleted")
			} else if errors.Is(err, router.ErrUnknownOutcome) {
				return fmt.Errorf("%w; the cluster keeps trying, so run the command again to wait, or with --cancel to keep the node", err)
			}
			return err
		})
	}
	return cmd
}

// drain decommissions a node and reports progress through say, until it is done or has stalled.
// The call to the cluster runs on a second goroutine, and say runs on the caller's.
func drain(ctx context.Context, db *router.DB, node router.NodeID, stall time.Duration, say func(string)) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stalled := time.AfterFunc(stall, func() { giveUp(fmt.Errorf("nothing has moved for %v", stall)) })
	defer stalled.Stop()
	changes, done := make(chan router.Drain), make(chan error)
	go func() { done <- db.Decommission(ctx, node, func(d router.Drain) { changes <- d }) }()

	for last := (router.Drain{Replicas: -1}); ; {
		select {
		case err := <-done:
			return err
		case d := <-changes:
			if d.Replicas != last.Replicas {
				stalled.Reset(stall)
			}
			last = d
		case <-time.After(drainReminder):
		}
		left := counted(last.Replicas, "replica") + " left"
		switch {
		case last.Replicas < 0:
			say("is not draining yet: the cluster has not answered")
		case last.Obstacle != "":
			say("is waiting, with " + left + ": " + last.Obstacle)
		default:
			say("is draining: " + left)
		}
	}
}
