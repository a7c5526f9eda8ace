package bench

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	maxCallers = 100_000
	// maxInFlight bounds the bytes of the values that all callers hold at once.
	maxInFlight = 1 << 30
)

// Plan is a benchmark: every workload with every number of callers.
type Plan struct {
	Dataset
	Workloads []Workload
	Callers   []int
	// Duration is how long each phase is measured, after a warm-up a fifth as long.
	Duration time.Duration
}

// Phase is one measurement.
type Phase struct {
	Workload         Workload
	Callers          int
	Warmup, Duration time.Duration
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
			phase := Phase{d.name, callers, p.Duration / 5, p.Duration}
			if !slices.Contains(p.Workloads, d.name) || slices.Contains(phases, phase) {
				continue
			}
			if err := phase.check(p.Dataset); err != nil {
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

func (p Phase) check(data Dataset) error {
	if err := data.check(); err != nil {
		return err
	}
	switch {
	case p.Callers < 1 || p.Callers > maxCallers:
		return fmt.Errorf("the number of callers must be from 1 to %d, not %d", maxCallers, p.Callers)
	case p.Duration <= 0:
		return fmt.Errorf("the duration must be above zero, not %v", p.Duration)
	case data.ValueSize > maxInFlight/p.Callers:
		return fmt.Errorf("%d values of %s are over %s at once; use fewer callers or smaller values",
			p.Callers, humanize.IBytes(uint64(data.ValueSize)), humanize.IBytes(maxInFlight))
	case p.Workload == CAS && data.Keys < p.Callers:
		return fmt.Errorf("cas needs a key for each of its %d callers, and there are %d; use more keys or fewer callers", p.Callers, data.Keys)
	case p.Workload == Scan && data.Keys < scanLength:
		return fmt.Errorf("scan needs at least %d keys, and there are %d", scanLength, data.Keys)
	}
	return nil
}

func (p Phase) String() string {
	if p.Callers == 1 {
		return fmt.Sprintf("%s, 1 caller", p.Workload)
	}
	return fmt.Sprintf("%s, %d callers", p.Workload, p.Callers)
}
