package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardd/shardd/internal/base/settings"
)

// addCompletions turns off the shell's completion of file names, since no argument is a file. It
// completes directories and log levels for the flags that take them.
func addCompletions(cmd *cobra.Command) {
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		// Neither call fails for a flag that exists.
		if kind, _ := pflag.UnquoteUsage(f); kind == "directory" {
			_ = cmd.MarkFlagDirname(f.Name)
		} else if kind == "level" {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completeSetting(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, s := range new(settings.Defaults).List() {
			names = append(names, cobra.CompletionWithDesc(s.Name, s.Meaning))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
