package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/admin"
	internal "github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

// The errors of a status that was taken, and is not healthy.
var (
	errDegraded    = errors.New("the cluster is degraded")
	errUnavailable = errors.New("the cluster is unavailable, in part or in whole")
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether the cluster is healthy and, if not, why and what to do",
		Long: `Say whether the cluster is healthy and, if not, why and what to do. It also shows
the nodes, the hottest ranges and keys, the oldest reader, and who holds and awaits
locks. It needs no quorum, and changes nothing.

Exit status: 0 healthy, 4 degraded, 5 some calls fail, 2 no node answered.`,
		Args: argCount(0, 0),
	}
	c := clientFlags(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			status, err := admin.TakeStatus(ctx, internal.Of(db))
			if err != nil {
				return err
			}
			err = buffered(cmd.OutOrStdout(), func(w io.Writer) error {
				if *asJSON {
					return jsonLines(w).Encode(newStatusJSON(status))
				}
				return writeStatus(w, status)
			})
			if err != nil {
				return err
			}
			return verdictError(status)
		})
	}
	return cmd
}

func verdictError(s *admin.Status) error {
	switch s.Verdict() {
	case admin.VerdictDegraded:
		return fmt.Errorf("%w (%s)", errDegraded, s.Problems[0].Kind)
	case admin.VerdictUnavailable:
		return fmt.Errorf("%w (%s)", errUnavailable, s.Problems[0].Kind)
	default:
		return nil
	}
}
