package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/version"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of this build and of its data format and protocol",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "shardd %s\nbuilt with %s for %s/%s\ndata format %d\nprotocol %d\n",
				version.Build(), runtime.Version(), runtime.GOOS, runtime.GOARCH, store.FormatVersion, rpc.Protocol)
			return err
		},
	}
}
