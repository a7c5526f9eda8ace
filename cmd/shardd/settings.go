package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
)

type settingJSON struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	Default string `json:"default"`
	Meaning string `json:"meaning"`
}

func settingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "settings [NAME [VALUE]]",
		Short: "List the cluster's settings, print one, or change one",
		Long: `List the cluster's settings with their meanings, print one's value, or change it.

A change holds for the whole cluster, and outlasts restarts. The value "default" undoes it.`,
		Example: "  shardd settings\n  shardd settings range-max-size 64 MiB\n  shardd settings auto-split off",
		Args:    argCount(0, math.MaxInt),

		ValidArgsFunction: completeSetting,
	}
	c := clientFlags(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, value, err := parseSetting(args)
		if err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			if value != "" {
				if err := db.SetSetting(ctx, name, value); err != nil {
					return err
				}
				if !*asJSON {
					cmd.PrintErrf("%s is now %s\n", name, value)
					return nil
				}
			}
			list, err := db.Settings(ctx)
			if err != nil {
				return err
			}
			return buffered(cmd.OutOrStdout(), func(w io.Writer) error { return writeSettings(w, list, name, *asJSON) })
		})
	}
	return cmd
}

// parseSetting returns the name and the value, as far as they are given, in their stored form.
func parseSetting(args []string) (name, value string, err error) {
	if len(args) == 0 {
		return "", "", nil
	}
	args = append(strings.SplitN(args[0], "=", 2), args[1:]...)
	if len(args) > 1 {
		return settings.Check(args[0], strings.Join(args[1:], " "))
	}
	setting, err := new(settings.Defaults).Find(args[0])
	return setting.Name, "", err
}

// writeSettings writes the named setting, or with no name all of them.
func writeSettings(w io.Writer, list []router.Setting, name string, asJSON bool) error {
	list = slices.DeleteFunc(list, func(s router.Setting) bool { return name != "" && s.Name != name })
	if name != "" && !asJSON {
		_, err := fmt.Fprintln(w, list[0].Value)
		return err
	}
	return listing[router.Setting, settingJSON]{
		header: []string{"SETTING", "VALUE", "DEFAULT", "MEANING"},
		cells:  func(s router.Setting) []string { return []string{s.Name, s.Value, s.Default, s.Meaning} },
		object: func(s router.Setting) settingJSON { return settingJSON(s) },
	}.write(w, list, asJSON)
}
