package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCompletion(t *testing.T) {
	noFiles, directories := fmt.Sprint(":", cobra.ShellCompDirectiveNoFileComp), fmt.Sprint(":", cobra.ShellCompDirectiveFilterDirs)
	for typed, want := range map[string]string{
		"ra":                 "ranges\t",
		"start --ht":         "--http\t",
		"settings ":          "range-max-size\t",
		"start --log-level ": "warn\n",
		"get ":               noFiles,
		"start --dir ":       directories,
		"get --certs ":       directories,
		"certs node --ca ":   directories,
	} {
		var out strings.Builder
		root := rootCommand()
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, strings.Split(typed, " ")...))
		root.SetOut(&out)
		root.SetErr(io.Discard)
		if err := root.Execute(); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("after %q the shell is offered %q (%v), without %q", typed, &out, err, want)
		}
	}
}
