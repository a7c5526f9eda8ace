package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/lineage"
	nodes "github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/store"
)

// What a salvage is about to do, for each state that a directory can be in.
const (
	replaceInstead = `If the cluster has other copies of this node's data, do not go on: start the node with
an empty directory and --join, and its replicas are rebuilt with nothing lost.
`
	lossyPlan = `Acknowledged writes may be lost: those keys may be missing or hold older values, deleted
keys may return, and a transaction may be left partly applied.
The directory will become the one node of a NEW cluster, with all the data that can be read.
It can never rejoin its old peers. Start it without --join.
`
	exactPlan = `Nothing is lost. The directory will be rewritten, and the node keeps its place in its cluster.
`
	soundPlan = `No file is damaged. The directory will count as the node's own, even if it is a copy or is
from the past, and writes that it lacks are given up. The node will no longer wait for its
peers at start, though one that has a later copy of its ranges still refuses it. If they
are gone for good, start the node and run shardd recover.
`
)

const salvageCacheBytes = 64 << 20

func salvageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "salvage --dir DIR",
		Short: "Go on with what is left of a data directory, at the risk of losing writes",
		Long: `Make a stopped node's directory usable again when it is damaged, a copy or from the past,
and the cluster has no other copy of its data.

It shows what is damaged and what may be lost, and acts only when confirmed. Damaged files
are kept, so it needs space for a second copy of the data.`,
		Args: argCount(0, 0),
	}
	dir := cmd.Flags().String("dir", "", "the node's data `directory`")
	yes := cmd.Flags().Bool("yes", false, "carry out the plan without asking")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return errors.New("name the data directory with --dir")
		}
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
		options := store.Options{CacheBytes: salvageCacheBytes, Logger: logger}
		s, err := store.Examine(*dir, options)
		if err != nil {
			return err
		}
		err = errors.Join(carryOutSalvage(cmd, s, *yes), s.Close())
		if err != nil || len(s.Flaws) > 0 {
			return err
		}
		return acceptAsOriginal(*dir, options)
	}
	return cmd
}

// carryOutSalvage gets consent, and then replaces the files if any is damaged.
func carryOutSalvage(cmd *cobra.Command, s *store.Salvage, yes bool) error {
	if err := buffered(cmd.OutOrStdout(), func(w io.Writer) error { return writeSalvage(w, s) }); err != nil {
		return err
	}
	if !yes && !confirmed(cmd) {
		return errors.New("nothing has been changed; to carry out the plan, run the command again with --yes")
	}
	if len(s.Flaws) == 0 {
		return nil
	}
	aside, err := s.Run(nodes.Rebootstrap)
	if err == nil {
		cmd.PrintErrf("salvaged; the old files are in %s, and can be deleted\n", aside)
	}
	return err
}

func acceptAsOriginal(dir string, options store.Options) error {
	engine, err := store.Open(dir, options)
	if err != nil {
		return err
	}
	err = lineage.AcceptLoss(engine)
	if err == nil {
		err = engine.MarkOriginal()
	}
	return errors.Join(err, engine.Close())
}

func writeSalvage(w io.Writer, s *store.Salvage) error {
	if len(s.Flaws) == 0 {
		_, err := fmt.Fprint(w, soundPlan, "\n", replaceInstead)
		return err
	}
	t := newTable(w, "FILE", "LOSES", "FAULT")
	for _, f := range s.Flaws {
		if err := t.row(f.File, describeLoss(f), f.Cause); err != nil {
			return err
		}
	}
	if err := t.flush(); err != nil {
		return err
	}
	plan := exactPlan
	if s.Lossy() {
		plan = lossyPlan + "\n" + replaceInstead
	}
	_, err := fmt.Fprint(w, "\n", plan)
	return err
}

func describeLoss(f store.Flaw) string {
	switch {
	case !f.Lossy:
		return "nothing"
	case f.Keys == nil:
		return "log entries, locks or records of ranges"
	case len(f.Keys.Start) == 0 && len(f.Keys.End) == 0:
		return "writes to any key"
	default:
		return fmt.Sprintf("writes from %s to %s", cellOr(f.Keys.Start, openStart), cellOr(f.Keys.End, openEnd))
	}
}
