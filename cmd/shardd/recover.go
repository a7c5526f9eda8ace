package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover NODE...",
		Short: "Go on without nodes that are gone for good, at the risk of losing writes",
		Long: `Restart the ranges that lost their majority with the named nodes, each from its
best surviving replica. Acknowledged writes may be lost, and the nodes can never rejoin.

It shows its plan, and acts only when confirmed. If the nodes can be brought back, do
that instead: their ranges then recover by themselves, and lose nothing.`,
		Args: argCount(1, math.MaxInt),
	}
	c := clientFlags(cmd)
	yes := cmd.Flags().Bool("yes", false, "carry out the plan without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var lost []router.NodeID
		for _, arg := range strings.Fields(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
			node, err := parseNode(arg)
			if err != nil {
				return err
			}
			lost = append(lost, node)
		}
		if len(lost) == 0 {
			return fmt.Errorf("no node is named; usage: %s", cmd.UseLine())
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			plan, err := db.PlanRecovery(ctx, lost...)
			if err != nil {
				return err
			}
			if err := buffered(cmd.OutOrStdout(), func(w io.Writer) error { return writeRecovery(w, plan) }); err != nil {
				return err
			}
			if !*yes && !confirmed(cmd) {
				return errors.New("nothing has been changed; to carry out the plan, run the command again with --yes")
			}
			err = db.Recover(ctx, plan)
			if err == nil {
				cmd.PrintErrf("recovered %s, with one replica each; more are made as nodes allow\n", counted(len(plan.Ranges), "range"))
			}
			return err
		})
	}
	return cmd
}

func confirmed(cmd *cobra.Command) bool {
	if !isTerminal(os.Stdin) {
		return false
	}
	cmd.PrintErr("Type yes to go on: ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	return strings.EqualFold(strings.TrimSpace(answer), "yes")
}

func writeRecovery(w io.Writer, plan *router.Recovery) error {
	t := newTable(w, "RANGE", "START", "END", "REPLICAS", "RESTARTS ON", "SIZE", "LOSES")
	for _, r := range plan.Ranges {
		id := fmt.Sprint(r.From)
		start, end := cellOr(r.Start, openStart), cellOr(r.End, openEnd)
		replicas := joinNodes(r.Replicas)
		size := humanize.IBytes(uint64(r.Bytes))
		loses := "any writes that this replica missed"
		if r.From == 0 {
			id = absent
			replicas = absent
			size = absent
			loses = "ALL OF ITS KEYS"
		}
		if r.System {
			id = "system"
			start = absent
			end = absent
			size = absent
			loses = "recent changes of settings"
		}
		if err := t.row(id, start, end, replicas, fmt.Sprint(r.Node), size, loses); err != nil {
			return err
		}
	}
	if err := t.flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nA transaction that wrote to these ranges may be left partly applied.\nThese nodes will be fenced for good: %s\n", joinNodes(plan.Lost))
	return err
}

func joinNodes(nodes []router.NodeID) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(nodes), "[]"), " ", ",")
}
