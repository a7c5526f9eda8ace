package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
)

// ttlFlag is a time to live, or zero if the flag was not given. Unlike other durations, it may be in days.
type ttlFlag time.Duration

func (t *ttlFlag) Set(text string) error {
	d, err := settings.ParsePeriod(strings.ToLower(text))
	if err != nil || d <= 0 || d > router.MaxTTL {
		return errors.New("write a time above zero and at most 3650d, as in 500ms, 30s or 7d")
	}
	*t = ttlFlag(d)
	return nil
}

func (t *ttlFlag) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (*ttlFlag) Type() string { return "duration" }

func (t *ttlFlag) options() []router.WriteOption {
	if *t == 0 {
		return nil
	}
	return []router.WriteOption{router.TTL(time.Duration(*t))}
}

func ttlCommand() *cobra.Command {
	var (
		cmd    *cobra.Command
		asJSON *bool
		renew  ttlFlag
	)
	cmd = keyCommand("ttl KEY", "Print how long a key has left, or renew it", func(ctx context.Context, db *router.DB, key []byte) error {
		if renew != 0 {
			return db.Renew(ctx, key, time.Duration(renew))
		}
		left, err := db.TTL(ctx, key)
		switch {
		case err != nil:
		case *asJSON:
			err = jsonLines(cmd.OutOrStdout()).Encode(ttlJSON{Expires: left != 0, Seconds: left.Seconds()})
		case left == 0:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "none")
		default:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), left)
		}
		return err
	})
	asJSON = jsonFlag(cmd)
	cmd.Flags().Var(&renew, "renew", "have the key expire this long from now, and print nothing")
	return cmd
}

type ttlJSON struct {
	Expires bool    `json:"expires"`
	Seconds float64 `json:"ttl_seconds,omitempty"`
}
