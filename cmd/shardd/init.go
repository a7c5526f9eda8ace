package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Bootstrap a cluster, once, from nodes started with --join",
		Long: `Bootstrap a cluster, once, from nodes started with --join.

Every node of the join list must be up. It returns when the cluster serves at full
replication.`,
		Args: argCount(0, 0),
	}
	c := clientFlags(cmd)
	replicas := cmd.Flags().Int("replicas", 3, "copies of each range: 1, 3 or 5")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		addrs, options, err := c.target(cmd.Context())
		if err != nil {
			return err
		}
		if err := router.Init(cmd.Context(), addrs, *replicas, options...); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "the cluster is ready, with %s of each range\n", counted(*replicas, "replica"))
		return nil
	}
	return cmd
}
