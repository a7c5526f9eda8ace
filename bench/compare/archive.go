package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/bench"
)

// record is the stored measurement of one row. shardd's figure and the one that it is compared
// with thus always come from the same run, though different rows may not.
type record struct {
	Row      string        `json:"row"`
	Title    string        `json:"title"`
	Machine  string        `json:"machine"`
	Findings []finding     `json:"findings"`
	Measured []measurement `json:"measured"`
}

// newRecord returns a row's record. It is incomplete if one of the row's clusters failed.
func newRecord(r row, measured map[trial]measurement) (rec record, complete bool) {
	rec = record{Row: r.name, Title: r.title, Machine: machine()}
	complete = true
	for _, t := range r.trials {
		rec.Measured = append(rec.Measured, measured[t])
		complete = complete && measured[t].Failure == ""
	}
	if complete {
		rec.Findings = r.judge(rec.Measured)
	}
	return rec, complete
}

func machine() string {
	return fmt.Sprintf("%d cores%s, %s/%s, %s", runtime.NumCPU(), hardware(), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// verdict says whether a finding met its target. A row in which calls failed meets none.
func (r record) verdict(f finding) string {
	switch {
	case faults(r.Measured...) != nil:
		return "calls failed"
	case f.Target == "":
		return ""
	case f.Met:
		return "met"
	default:
		return "missed"
	}
}

func writeFindings(w io.Writer, records []record) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROW\tMEASURED\tTARGET\tVERDICT")
	for _, r := range records {
		for _, f := range r.Findings {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.Row, f.Figure, f.Target, r.verdict(f))
		}
	}
	return table.Flush()
}

// archive is a directory with a record for each row measured, and the report on them.
type archive struct {
	dir string
	// rows names all rows, in the report's order.
	rows []string
}

func (a archive) page() string { return filepath.Join(a.dir, "report.md") }

func (a archive) file(row string) string { return filepath.Join(a.dir, "rows", row+".json") }

func (a archive) save(r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(a.file(r.Row), append(text, '\n'), 0o666)
}

func (a archive) load() (records []record, err error) {
	for _, row := range a.rows {
		var r record
		text, err := os.ReadFile(a.file(row))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &r); err != nil {
			return nil, fmt.Errorf("%s is damaged (%w); delete it and measure the row again", a.file(row), err)
		}
		records = append(records, r)
	}
	return records, nil
}

// publish writes the report and its charts.
func (a archive) publish() error {
	if err := os.MkdirAll(filepath.Join(a.dir, "rows"), 0o777); err != nil {
		return err
	}
	records, err := a.load()
	if err != nil {
		return err
	}
	var page strings.Builder
	page.WriteString("# Benchmark report\n\n| Row | Measure | Measured | Target | Verdict |\n|---|---|---|---|---|\n")
	for _, r := range records {
		for _, f := range r.Findings {
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", r.Row, r.Title, f.Figure, f.Target, r.verdict(f))
		}
	}
	for _, c := range charts(records) {
		if err := c.draw(filepath.Join(a.dir, c.file)); err != nil {
			return err
		}
		fmt.Fprintf(&page, "\n![%s](%s)\n", c.title, c.file)
	}
	writeDetails(&page, records)
	return os.WriteFile(a.page(), []byte(page.String()), 0o666)
}

func writeDetails(w io.Writer, records []record) {
	fmt.Fprint(w, "\n## Runs\n\nLatencies and cores are medians of the runs.\n")
	last := ""
	for _, r := range records {
		if r.Machine != last {
			fmt.Fprintf(w, "\nOn %s:\n\n| Row | Cluster | Load | Keys | Time | Calls a second, by run | p50 ms | p99 ms | Cores: nodes + load | Errors |\n%s|\n",
				r.Machine, strings.Repeat("|---", 10))
			last = r.Machine
		}
		for _, m := range r.Measured {
			load := m.Phase.String()
			if m.Percent > 0 {
				load += fmt.Sprintf(", %d%% of peak", m.Percent)
			}
			if m.CLI {
				load += ", a command each"
			}
			var rates []string
			for _, s := range m.Samples {
				rates = append(rates, bench.FormatRate(s.Rate))
			}
			fmt.Fprintf(w, "| `%s` | %v | %s | %s | %v | %s | %v | %v | %.2f + %.2f | %d |\n",
				r.Row, m.setup, load, humanize.Comma(int64(m.Keys)), m.Phase.Duration.Round(time.Millisecond), strings.Join(rates, " / "), m.p50(), m.p99(),
				m.median(func(s sample) float64 { return s.ServerCores }), m.median(func(s sample) float64 { return s.LoadCores }), m.errors())
		}
	}
}
