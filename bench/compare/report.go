package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/shardd/shardd/bench"
)

// report has a row for each phase.
type report []row

type row struct {
	Workload  bench.Workload `json:"workload"`
	Callers   int            `json:"callers"`
	Ranges    int            `json:"ranges"`
	Keys      int            `json:"keys"`
	ValueSize int            `json:"value_size"`
	// A system that was not measured is nil.
	Shardd *summary `json:"shardd,omitempty"`
	Etcd   *summary `json:"etcd,omitempty"`
	// Ratio is shardd's rate over etcd's. It is zero unless both were measured cleanly.
	Ratio float64 `json:"ratio,omitempty"`
}

// summary is one system's runs of a phase: the median of each figure, and all the errors.
type summary struct {
	Rate   float64        `json:"ops_per_second"`
	P50    bench.Millis   `json:"p50_ms"`
	P99    bench.Millis   `json:"p99_ms"`
	Errors int64          `json:"errors"`
	Runs   []bench.Result `json:"runs"`
}

// newReport takes each system's results by run, and then by phase.
func newReport(o options, shardd, etcd [][]bench.Result) report {
	rows := make(report, len(o.phases))
	for i, phase := range o.phases {
		r := row{
			Workload: phase.Workload, Callers: phase.Callers,
			Ranges: len(o.cuts) + 1, Keys: o.plan.Keys, ValueSize: o.plan.ValueSize,
			Shardd: summarize(shardd, i), Etcd: summarize(etcd, i),
		}
		if r.Shardd != nil && r.Etcd != nil && r.err() == nil {
			r.Ratio = r.Shardd.Rate / r.Etcd.Rate
		}
		rows[i] = r
	}
	return rows
}

func summarize(runs [][]bench.Result, phase int) *summary {
	if len(runs) == 0 {
		return nil
	}
	s := &summary{}
	for _, run := range runs {
		s.Runs, s.Errors = append(s.Runs, run[phase]), s.Errors+run[phase].Errors
	}
	s.Rate = median(s.Runs, func(r bench.Result) float64 { return r.Rate })
	s.P50 = median(s.Runs, func(r bench.Result) bench.Millis { return r.P50 })
	s.P99 = median(s.Runs, func(r bench.Result) bench.Millis { return r.P99 })
	return s
}

func median[F ~float64](results []bench.Result, figure func(bench.Result) F) F {
	figures := make([]F, len(results))
	for i, r := range results {
		figures[i] = figure(r)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// err says why the report is not a clean measurement, or returns nil.
func (rows report) err() (err error) {
	for _, r := range rows {
		err = errors.Join(err, r.err())
	}
	return err
}

func (r row) err() error { return errors.Join(r.Shardd.err("shardd"), r.Etcd.err("etcd")) }

func (s *summary) err(system string) error {
	if s != nil {
		if err := bench.Err(s.Runs...); err != nil {
			return fmt.Errorf("%s: %w", system, err)
		}
	}
	return nil
}

func (rows report) writeJSON(w io.Writer) error {
	for _, r := range rows {
		if err := json.NewEncoder(w).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func (rows report) writeTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tCALLERS\tSHARDD OPS/S\tP50 MS\tP99 MS\tERRORS\tETCD OPS/S\tP50 MS\tP99 MS\tERRORS\tRATIO")
	for _, r := range rows {
		ratio := "-"
		if r.Ratio > 0 {
			ratio = fmt.Sprintf("%.2fx", r.Ratio)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", r.Workload, r.Callers, r.Shardd.cells(), r.Etcd.cells(), ratio)
	}
	return table.Flush()
}

func (s *summary) cells() string {
	if s == nil {
		return "-\t-\t-\t-"
	}
	return fmt.Sprintf("%s\t%v\t%v\t%d", bench.FormatRate(s.Rate), s.P50, s.P99, s.Errors)
}
