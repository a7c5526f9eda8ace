package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "watch",
		Short:   "Print the changes of keys as they are committed",
		Example: "  shardd watch --prefix jobs/ --initial\n  shardd watch --prefix jobs/ --json --hold indexer --after \"$cursor\"",
		Args:    argCount(0, 0),
	}
	var (
		c       = clientFlags(cmd)
		asJSON  = jsonFlag(cmd)
		bounds  = addSpanFlags(cmd, "watch")
		after   = cmd.Flags().String("after", "", "resume just after the event that had this `cursor`")
		initial = cmd.Flags().Bool("initial", false, "begin with the present contents")
		hold    = cmd.Flags().String("hold", "", "keep the changes for a later watch under this `name`, and by default resume from it")
		maxAge  = durationFlag(router.DefaultHoldAge)
	)
	cmd.Flags().Var(&maxAge, "max-age", "how long the hold lasts with no watcher")
	c.ordinary = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		span, err := bounds.span()
		if err != nil {
			return err
		}
		var opts []router.WatchOption
		if cmd.Flags().Changed("after") {
			opts = append(opts, router.After(*after))
		}
		if *initial {
			opts = append(opts, router.Initial())
		}
		if cmd.Flags().Changed("hold") {
			opts = append(opts, router.Hold(*hold, time.Duration(maxAge)))
		} else if cmd.Flags().Changed("max-age") {
			return errors.New("--max-age is the age of a hold; name one with --hold")
		}
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		write := (&eventText{w: out}).write
		if *asJSON {
			write = eventsAsJSON(out)
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			for event, err := range db.Watch(ctx, span.Start, span.End, opts...) {
				if err == nil {
					err = errors.Join(write(event), out.Flush())
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}

// eventText prints a line for each change, and the cursors that a reader can use: the first, and
// each checkpoint that follows a change.
type eventText struct {
	w       io.Writer
	started bool
	changed bool
}

func (t *eventText) write(event router.Event) (err error) {
	for _, change := range event.Changes {
		if change.Deleted {
			_, err = fmt.Fprintf(t.w, "delete  %s\n", cell(change.Key))
		} else {
			_, err = fmt.Fprintf(t.w, "put  %s  %s\n", cell(change.Key), cell(change.Value))
		}
		t.changed = true
	}
	switch {
	case event.Checkpoint && (t.changed || !t.started):
		_, err = fmt.Fprintf(t.w, "checkpoint  %s\n", event.Cursor)
		t.changed = false
	case len(event.Changes) == 0 && !t.started:
		_, err = fmt.Fprintf(t.w, "start  %s\n", event.Cursor)
	}
	t.started = true
	return err
}

type eventJSON struct {
	Cursor     string       `json:"cursor"`
	Changes    []changeJSON `json:"changes"`
	Checkpoint bool         `json:"checkpoint,omitempty"`
}

type changeJSON struct {
	pairJSON
	Deleted bool `json:"deleted,omitempty"`
}

func eventsAsJSON(w io.Writer) func(router.Event) error {
	lines := jsonLines(w)
	return func(event router.Event) error {
		changes := make([]changeJSON, len(event.Changes))
		for i, change := range event.Changes {
			j := &changes[i]
			j.Key, j.KeyBase64 = textOrBase64(change.Key)
			j.Deleted = change.Deleted
			if !change.Deleted {
				j.Value, j.ValueBase64 = textOrBase64(change.Value)
			}
		}
		return lines.Encode(eventJSON{Cursor: event.Cursor, Changes: changes, Checkpoint: event.Checkpoint})
	}
}

type holdJSON struct {
	Name          string  `json:"name"`
	AgeSeconds    float64 `json:"age_seconds"`
	MaxAgeSeconds float64 `json:"max_age_seconds"`
	Expired       bool    `json:"expired"`
	Cursor        string  `json:"cursor"`
}

func holdsCommand() *cobra.Command {
	cmd := listing[router.HoldInfo, holdJSON]{
		use:    "holds",
		short:  "List the holds that keep changes for watchers",
		fetch:  (*router.DB).Holds,
		header: []string{"NAME", "STATE", "AGE", "MAX AGE"},
		cells: func(h router.HoldInfo) []string {
			state := "holding"
			if h.Expired() {
				state = "expired"
			}
			return []string{cell([]byte(h.Name)), state, h.Age.Round(time.Second).String(), h.MaxAge.String()}
		},
		object: func(h router.HoldInfo) holdJSON {
			return holdJSON{Name: h.Name, AgeSeconds: h.Age.Seconds(), MaxAgeSeconds: h.MaxAge.Seconds(), Expired: h.Expired(), Cursor: h.Cursor}
		},
	}.command()
	release := &cobra.Command{Use: "release NAME", Short: "Remove a hold, and let its changes be collected", Args: argCount(1, 1)}
	c := clientFlags(release)
	release.RunE = func(cmd *cobra.Command, args []string) error {
		return c.with(cmd, func(ctx context.Context, db *router.DB) error { return db.ReleaseHold(ctx, args[0]) })
	}
	cmd.AddCommand(release)
	return cmd
}
