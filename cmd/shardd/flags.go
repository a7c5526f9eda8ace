package main

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// sizeFlag is a positive number of bytes, or zero if the flag was not given.
type sizeFlag int

func (s *sizeFlag) Set(text string) error {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || n == 0 || n > math.MaxInt {
		return errors.New("write a size above zero, as in 64MiB or 2GB")
	}
	*s = sizeFlag(n)
	return nil
}

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

func (*sizeFlag) Type() string { return "size" }

// durationFlag is a positive duration. A bare number is seconds.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := settings.ParsePeriod(strings.ToLower(text))
	if err != nil || parsed <= 0 {
		return errors.New("write a duration above zero, as in 500ms, 10s or 2m")
	}
	*d = durationFlag(parsed)
	return nil
}

func (d *durationFlag) String() string { return time.Duration(*d).String() }

func (*durationFlag) Type() string { return "duration" }

// certsFlag is a directory of certificates. It refuses an empty value, so that an unset variable
// in a script cannot turn TLS off.
type certsFlag string

func (c *certsFlag) Set(text string) error {
	if text == "" {
		return errors.New("name a directory that shardd certs made")
	}
	*c = certsFlag(text)
	return nil
}

func (c *certsFlag) String() string { return string(*c) }

func (*certsFlag) Type() string { return "directory" }

// argCount accepts from least to most arguments, and otherwise shows how to call.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		default:
			return nil
		}
	}
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
		return fmt.Errorf("%w; see %s --help, or write -- before an argument that starts with a dash", err, cmd.CommandPath())
	}
	return err
}
