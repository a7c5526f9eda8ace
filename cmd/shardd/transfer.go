package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

func transferCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transfer KEY NODE",
		Short: "Move the leadership of a key's range to a node",
		Long: `Move the leadership of a key's range to a node that has a replica of it.

NODE is an ID from shardd nodes, as in 2 or n2. An empty KEY means the first range.`,
		Args: argCount(2, 2),
	}
	c := clientFlags(cmd)
	q := quotedFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := q.bound(args[0], openStart)
		if err != nil {
			return err
		}
		node, err := parseNode(args[1])
		if err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error { return db.Transfer(ctx, key, node) })
	}
	return cmd
}

var nodePrefix = regexp.MustCompile(`(?i)^(node|n)[-_ ]?`)

// parseNode reads a node's ID, written as 2, n2 or node 2.
func parseNode(text string) (router.NodeID, error) {
	id, err := strconv.ParseUint(nodePrefix.ReplaceAllString(strings.TrimSpace(text), ""), 10, 64)
	if err != nil || id == 0 {
		return 0, fmt.Errorf("%q is not a node; give an ID from shardd nodes, as in 2 or n2", text)
	}
	return router.NodeID(id), nil
}
