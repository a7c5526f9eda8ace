package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/certs"
)

const maxCertDays = 36500

func certsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "Make a CA, and certificates for nodes and clients",
		Long: `Make a CA, and certificates for nodes and clients. No file is ever overwritten.

Give each node and client its own directory with --certs. Keep the CA's elsewhere.`,
		Example: `  shardd certs ca --dir ca
  shardd certs node --ca ca --dir node1 db1.internal 10.0.0.1
  shardd certs client --ca ca --dir app`,
		Args: argCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to make: shardd certs ca, node or client; see shardd certs --help")
		},
	}
	cmd.AddCommand(
		issueCommand(certs.CA, "--dir DIR", "Make a cluster's certificate authority", 3650, argCount(0, 0)),
		issueCommand(certs.Node, "--ca DIR --dir DIR HOST...", "Make a certificate for a node that others reach at the hosts", 1825, argCount(1, math.MaxInt)),
		issueCommand(certs.Client, "--ca DIR --dir DIR", "Make a certificate for a client", 1825, argCount(0, 0)),
	)
	return cmd
}

func issueCommand(role certs.Role, usage, short string, days int, args cobra.PositionalArgs) *cobra.Command {
	cmd := &cobra.Command{Use: string(role) + " " + usage, Short: short, Args: args}
	order := certs.Order{Role: role}
	cmd.Flags().StringVar(&order.Dir, "dir", "", "`directory` for the new files, created if need be")
	cmd.Flags().IntVar(&days, "days", days, "how long the certificate is valid")
	if role != certs.CA {
		cmd.Flags().StringVar(&order.CADir, "ca", "", "`directory` that shardd certs ca made")
	}
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		switch {
		case order.Dir == "":
			return errors.New("name a directory for the new files with --dir")
		case role != certs.CA && order.CADir == "":
			return errors.New("name the CA's directory with --ca; shardd certs ca makes one")
		case days < 1 || days > maxCertDays:
			return fmt.Errorf("--days must be from 1 to %d, not %d", maxCertDays, days)
		}
		order.Hosts = hosts
		order.Expiry = time.Now().AddDate(0, 0, days)
		expiry, err := certs.Issue(order)
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "made %[1]s.crt and %[1]s.key in %s, valid until %s\n", role, order.Dir, expiry.UTC().Format(time.DateOnly))
		}
		return err
	}
	return cmd
}
