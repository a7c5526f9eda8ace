package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/bench"
)

// maxValueSize keeps a compare-and-swap, with its two values, within etcd's default
// limit on a request.
const maxValueSize = 512 << 10

func versusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Run one benchmark on three shardd processes and on three etcd processes",
		Args:  cobra.NoArgs,
	}
	flags := cmd.Flags()
	plan := bench.Plan{Dataset: bench.Standard()}
	l := labFlags(flags, 1)
	workloads := flags.StringArray("workload", []string{"put,get"}, "`list` of what to measure, from: "+bench.WorkloadNames())
	callers := flags.StringArray("callers", []string{"512,1"}, "`list` of how many calls are under way at once")
	ranges := flags.Int("ranges", standardRanges, "number of shardd's ranges")
	flags.IntVar(&plan.Rate, "rate", 0, "calls due each second (default: as many as are answered)")
	flags.DurationVar(&plan.Duration, "duration", 10*time.Second, "how long to measure each phase, after a warm-up a fifth as long")
	flags.IntVar(&plan.Keys, "keys", plan.Keys, "number of keys")
	valueSize := flags.String("value-size", strconv.Itoa(plan.ValueSize), "`size` of each value")
	only := flags.String("only", "", "measure one `system`: shardd or etcd")
	asJSON := flags.Bool("json", false, "print one JSON object a line")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chosen := strings.ToLower(strings.TrimSpace(*only))
		if _, ok := systems[chosen]; !ok && chosen != "" {
			return fmt.Errorf("--only %q is not a system; choose shardd or etcd", *only)
		}
		if err := completePlan(&plan, *workloads, *callers, *valueSize); err != nil {
			return err
		}
		phases, err := plan.Phases()
		if err != nil {
			return err
		}
		var pairs, trials []trial
		for _, phase := range phases {
			ours := trial{setup: setup{System: sharddName, Nodes: 3, Ranges: *ranges, Keys: plan.Keys, ValueSize: plan.ValueSize}, Phase: phase}
			pairs = append(pairs, ours)
			for _, t := range []trial{ours, ours.onEtcd()} {
				if t.System == cmp.Or(chosen, t.System) {
					trials = append(trials, t)
				}
			}
		}
		return l.use(cmd.Context(), trials, func() error {
			measured, err := l.measure(cmd.Context(), trials)
			if err != nil {
				return err
			}
			var matches []match
			for _, t := range pairs {
				m := newMatch(t.Phase, measured[t], measured[t.onEtcd()])
				matches = append(matches, m)
				err = errors.Join(err, faults(m.Shardd, m.Etcd))
			}
			return errors.Join(writeMatches(cmd.OutOrStdout(), matches, *asJSON), err)
		})
	}
	return cmd
}

func completePlan(plan *bench.Plan, workloads, callers []string, valueSize string) error {
	size, err := humanize.ParseBytes(strings.TrimSpace(valueSize))
	if err != nil || size > maxValueSize {
		return fmt.Errorf("--value-size %q is not a size up to %s, such as 256 or 4KiB", valueSize, humanize.IBytes(maxValueSize))
	}
	plan.ValueSize = int(size)
	for _, text := range bench.Fields(callers...) {
		n, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("--callers: %q is not a whole number; write a list such as 512,1", text)
		}
		plan.Callers = append(plan.Callers, n)
	}
	plan.Workloads, err = bench.ParseWorkloads(workloads...)
	return err
}

// match is one phase on both systems.
type match struct {
	Workload bench.Workload `json:"workload"`
	Callers  int            `json:"callers"`
	// Ratio is shardd's rate over etcd's. It is zero unless both were measured cleanly.
	Ratio  float64     `json:"ratio,omitempty"`
	Shardd measurement `json:"shardd,omitzero"`
	Etcd   measurement `json:"etcd,omitzero"`
}

func newMatch(phase bench.Phase, shardd, etcd measurement) match {
	m := match{Workload: phase.Workload, Callers: phase.Callers, Shardd: shardd, Etcd: etcd}
	if etcd.rate() > 0 && faults(shardd, etcd) == nil {
		m.Ratio = shardd.rate() / etcd.rate()
	}
	return m
}

func writeMatches(w io.Writer, matches []match, asJSON bool) error {
	if asJSON {
		for _, m := range matches {
			if err := json.NewEncoder(w).Encode(m); err != nil {
				return err
			}
		}
		return nil
	}
	cells := func(m measurement) string {
		if len(m.Samples) == 0 {
			return "-\t-\t-\t-"
		}
		return fmt.Sprintf("%s\t%v\t%v\t%d", bench.FormatRate(m.rate()), m.p50(), m.p99(), m.errors())
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tCALLERS\tSHARDD OPS/S\tP50 MS\tP99 MS\tERRORS\tETCD OPS/S\tP50 MS\tP99 MS\tERRORS\tRATIO")
	for _, m := range matches {
		ratio := "-"
		if m.Ratio > 0 {
			ratio = fmt.Sprintf("%.2fx", m.Ratio)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", m.Workload, m.Callers, cells(m.Shardd), cells(m.Etcd), ratio)
	}
	return table.Flush()
}
