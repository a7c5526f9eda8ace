package bench

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const (
	maxCallers = 100_000
	maxRate    = 100_000_000
	// maxInFlight bounds the bytes of the values that all callers hold at once.
	maxInFlight = 1 << 30
)

// Plan is a benchmark: every workload with every number of callers.
type Plan struct {
	Dataset
	Workloads []Workload
	Callers   []int
	// Rate is as in Phase.
	Rate int
	// Duration is how long each phase is measured, after a warm-up a fifth as long.
	Duration time.Duration
}

// Phase is one measurement.
type Phase struct {
	Workload Workload
	Callers  int
	// Rate is how many calls fall due each second, to be made by whichever caller is
	// free. Zero means a closed loop.
	Rate             int
	Warmup, Duration time.Duration
}

// NewPhase returns a closed loop with a warm-up a fifth as long as its duration.
func NewPhase(w Workload, callers int, duration time.Duration) Phase {
	return Phase{Workload: w, Callers: callers, Warmup: duration / 5, Duration: duration}
}

// Phases returns the plan's phases in the order in which they must run, or says
// why it cannot be run.
func (p Plan) Phases() ([]Phase, error) {
	if len(p.Workloads) == 0 {
		return nil, fmt.Errorf("no workload is named; choose from %s", WorkloadNames())
	}
	if len(p.Callers) == 0 {
		return nil, errors.New("no number of callers is given")
	}
	for _, w := range p.Workloads {
		if _, err := w.definition(); err != nil {
			return nil, err
		}
	}
	var phases []Phase
	for _, d := range definitions {
		for _, callers := range p.Callers {
			phase := NewPhase(d.name, callers, p.Duration)
			phase.Rate = p.Rate
			if !slices.Contains(p.Workloads, d.name) || slices.Contains(phases, phase) {
				continue
			}
			if err := phase.Check(p.Dataset); err != nil {
				return nil, err
			}
			phases = append(phases, phase)
		}
	}
	return phases, nil
}

// Reads reports whether any workload needs the dataset to be loaded first.
func (p Plan) Reads() bool {
	return slices.ContainsFunc(definitions, func(d definition) bool { return d.reads && slices.Contains(p.Workloads, d.name) })
}

// Check says why the phase cannot be run on data, or returns nil.
func (p Phase) Check(data Dataset) error {
	if err := data.check(); err != nil {
		return err
	}
	switch {
	case p.Callers < 1 || p.Callers > maxCallers:
		return fmt.Errorf("the number of callers must be from 1 to %d, not %d", maxCallers, p.Callers)
	case p.Rate < 0 || p.Rate > maxRate:
		return fmt.Errorf("the rate must be from 1 to %d calls a second, or 0 for no fixed rate, not %d", maxRate, p.Rate)
	case p.Duration <= 0:
		return fmt.Errorf("the duration must be above zero, not %v", p.Duration)
	case data.ValueSize > maxInFlight/p.Callers:
		return fmt.Errorf("%d values of %s are over %s at once; use fewer callers or smaller values",
			p.Callers, humanize.IBytes(uint64(data.ValueSize)), humanize.IBytes(maxInFlight))
	case p.Workload == PutMany && data.ValueSize > maxInFlight/p.Callers/PutManyPairs:
		return fmt.Errorf("%d callers of put-many hold over %s at once; use fewer callers or smaller values", p.Callers, humanize.IBytes(maxInFlight))
	case p.Workload == CAS && data.Keys < p.Callers:
		return fmt.Errorf("cas needs a key for each of its %d callers, and there are %d; use more keys or fewer callers", p.Callers, data.Keys)
	case (p.Workload == Bank || p.Workload == BankContended) && data.Keys < 2:
		return fmt.Errorf("%s needs at least 2 keys", p.Workload)
	case p.Workload == Scan && data.Keys < scanLength:
		return fmt.Errorf("scan needs at least %d keys, and there are %d", scanLength, data.Keys)
	}
	return nil
}

func (p Phase) String() string {
	text := fmt.Sprintf("%s, %s", p.Workload, english.Plural(p.Callers, "caller", ""))
	if p.Rate > 0 {
		text += fmt.Sprintf(", %s due a second", humanize.Comma(int64(p.Rate)))
	}
	return text
}
