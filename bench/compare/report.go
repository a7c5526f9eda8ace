package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/bench"
)

// errAlreadyReported is a failure that a child process has already explained.
var errAlreadyReported = errors.New("see above")

func reportCommand() *cobra.Command {
	var s scale
	cmd := &cobra.Command{
		Use:   "report [ROW...]",
		Short: "Measure the rows of the performance report, and write it with charts",
		Long: `Measure the rows of the performance report, and write it with charts.

Without arguments, every row is measured. Each row's figures are kept under --out,
and the report has all that are there, so rows can be measured one at a time.
A missed target is reported, and does not change the exit status.

Rows: ` + strings.Join(rowNames(s.rows()), ", "),
	}
	flags := cmd.Flags()
	l := labFlags(flags, 3)
	flags.IntVar(&s.keys, "keys", bench.Standard().Keys, "number of keys")
	flags.DurationVar(&s.duration, "duration", 10*time.Second, "how long to measure each phase, after a warm-up a fifth as long")
	flags.DurationVar(&s.long, "long", 10*time.Minute, "how long the one run of elections and of endurance lasts")
	flags.Float64Var(&s.capMbit, "cap", 5, "each node's outgoing bandwidth in the capped rows, in `Mbit/s`")
	memory := flags.String("memory", "", "`size` within which a node must stay in the endurance row")
	out := flags.String("out", "report", "`directory` of the report")
	redraw := flags.Bool("redraw", false, "measure nothing, and write the report from the figures kept")
	isolated := flags.Bool("isolated", false, "")
	flags.Lookup("isolated").Hidden = true

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if err := s.complete(*memory); err != nil {
			return err
		}
		rows, err := choose(s.rows(), args)
		if err != nil {
			return err
		}
		kept := archive{*out, rowNames(s.rows())}
		// An unusable directory should fail now, and not after an hour's work.
		if err := kept.publish(); err != nil || *redraw {
			return err
		}
		if !*isolated {
			rows = runnable(ctx, rows, l.log)
		}
		return l.use(ctx, trialsOf(rows), func() error {
			if !*isolated && slices.ContainsFunc(rows, row.capped) {
				return rerunIsolated(ctx, l)
			}
			return measureRows(ctx, l, rows, kept, cmd.OutOrStdout())
		})
	}
	return cmd
}

func (s *scale) complete(memory string) (err error) {
	if !(s.capMbit >= 0.1 && s.capMbit <= 100_000) {
		return fmt.Errorf("--cap must be from 0.1 to 100000 Mbit/s, not %g", s.capMbit)
	}
	if s.long < 10*time.Second {
		return fmt.Errorf("--long must be at least 10s, not %v", s.long)
	}
	if memory != "" {
		s.memory, err = humanize.ParseBytes(strings.TrimSpace(memory))
		if err != nil {
			return fmt.Errorf("--memory %q is not a size, such as 2GiB", memory)
		}
	}
	return nil
}

// runnable leaves out the capped rows if the machine cannot run them, and says so.
func runnable(ctx context.Context, rows []row, log io.Writer) []row {
	capped := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.capped() })
	if len(capped) == 0 {
		return rows
	}
	if err := canCap(ctx); err != nil {
		fmt.Fprintf(log, "skipping %s: a cap needs Linux with user namespaces, unshare, ip and tc (%v)\n", strings.Join(rowNames(capped), ", "), err)
		return slices.DeleteFunc(rows, row.capped)
	}
	return rows
}

// rerunIsolated runs the same command on a network of its own. That comes after the
// builds, which may download.
func rerunIsolated(ctx context.Context, l *lab) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := isolate(ctx, slices.Concat([]string{self}, os.Args[1:], []string{"--isolated", "--bin", l.bin, "--dir", l.dir})...)
	// The writers make the child's output go through pipes. A child in its own process group may
	// be stopped for writing to a terminal.
	cmd.Stdout, cmd.Stderr = io.MultiWriter(os.Stdout), io.MultiWriter(os.Stderr)
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return errAlreadyReported
	}
	return err
}

// measureRows measures the rows, and saves each batch of them as soon as it is done.
func measureRows(ctx context.Context, l *lab, rows []row, kept archive, w io.Writer) error {
	var failed error
	var records []record
	for _, batch := range batches(rows) {
		measured, err := l.measure(ctx, trialsOf(batch))
		if err != nil {
			return err
		}
		for _, r := range batch {
			rec, complete := newRecord(r, measured)
			if err := faults(rec.Measured...); err != nil {
				failed = errors.Join(failed, fmt.Errorf("%s: %w", r.name, err))
			}
			if complete {
				if err := kept.save(rec); err != nil {
					return err
				}
				records = append(records, rec)
			}
		}
		if err := kept.publish(); err != nil {
			return err
		}
	}
	if len(records) > 0 {
		failed = errors.Join(writeFindings(w, records), failed)
		fmt.Fprintln(w, "\nThe report is", kept.page())
	}
	return failed
}

// batches joins the rows that have a cluster in common, which is then loaded once a run.
func batches(rows []row) (joined [][]row) {
	for _, r := range rows {
		shares := func(other row) bool {
			return slices.ContainsFunc(other.trials, func(a trial) bool {
				return slices.ContainsFunc(r.trials, func(b trial) bool { return a.setup == b.setup })
			})
		}
		if i := slices.IndexFunc(joined, func(batch []row) bool { return slices.ContainsFunc(batch, shares) }); i >= 0 {
			joined[i] = append(joined[i], r)
		} else {
			joined = append(joined, []row{r})
		}
	}
	return joined
}
