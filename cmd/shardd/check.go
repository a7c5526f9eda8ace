package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Compare replicas' checksums, and the ranges' coverage of the keyspace",
		Long: `Check that the ranges cover the keyspace exactly once, that the replicas of
each hold the same bytes, and that no node has found a file damaged. It reads all
data, while traffic goes on.

It prints a line for each problem, and then exits with status 2.`,
		Args: argCount(0, 0),
	}
	c := clientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			report, err := db.Check(ctx)
			if err != nil {
				return err
			}
			return buffered(cmd.OutOrStdout(), func(w io.Writer) error { return writeCheck(w, report) })
		})
	}
	return cmd
}

func writeCheck(w io.Writer, report router.CheckReport) error {
	for _, problem := range report.Problems {
		fmt.Fprintln(w, problem)
	}
	if n := len(report.Problems); n > 0 {
		return fmt.Errorf("the check found %s", counted(n, "problem"))
	}
	fmt.Fprintf(w, "ok: %s, %s, no differences and no gaps\n", counted(report.Ranges, "range"), counted(report.Replicas, "replica"))
	return nil
}
