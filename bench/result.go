package bench

import (
	"errors"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Result is the measurement of a phase. Only calls that succeeded are in its rate
// and latencies.
type Result struct {
	Workload Workload `json:"workload"`
	Callers  int      `json:"callers"`
	// Offered is the phase's fixed rate, if it had one.
	Offered int     `json:"offered_per_second,omitempty"`
	Seconds float64 `json:"seconds"`
	Ops     int64   `json:"ops"`
	Rate    float64 `json:"ops_per_second"`
	P50     Millis  `json:"p50_ms"`
	P99     Millis  `json:"p99_ms"`
	P999    Millis  `json:"p999_ms"`
	Max     Millis  `json:"max_ms"`
	// EachSecond divides Ops among the whole seconds measured.
	EachSecond []int64 `json:"ops_each_second"`
	// Unsent counts calls that fell due at a fixed rate and were still waiting for a
	// caller at the end. The latencies include their wait until then.
	Unsent int64 `json:"unsent,omitempty"`
	// Errors counts calls that failed or had a wrong answer, in the warm-up too.
	Errors     int64  `json:"errors"`
	FirstError string `json:"first_error,omitempty"`
}

// Millis is a latency in milliseconds.
type Millis float64

func (m Millis) String() string { return fmt.Sprintf("%.2f", float64(m)) }

// FormatRate renders calls a second.
func FormatRate(rate float64) string {
	if rate < 10 {
		return fmt.Sprintf("%.1f", rate)
	}
	return humanize.Comma(int64(math.Round(rate)))
}

// Err says why the results are not a clean measurement, or returns nil.
func Err(results ...Result) error {
	var faults []error
	for _, r := range results {
		phase := Phase{Workload: r.Workload, Callers: r.Callers, Rate: r.Offered}
		if r.Errors > 0 {
			faults = append(faults, fmt.Errorf("%v: %d of the calls failed; the first: %s", phase, r.Errors, r.FirstError))
		} else if r.Ops == 0 {
			faults = append(faults, fmt.Errorf("%v: no call was answered in the time measured; use a longer duration", phase))
		}
	}
	return errors.Join(faults...)
}

// WriteTable prints results for people.
func WriteTable(w io.Writer, results []Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tCALLERS\tOPS/S\tP50 MS\tP99 MS\tP99.9 MS\tMAX MS\tERRORS")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%d\t%s\t%v\t%v\t%v\t%v\t%d\n", r.Workload, r.Callers, FormatRate(r.Rate), r.P50, r.P99, r.P999, r.Max, r.Errors)
	}
	return table.Flush()
}
