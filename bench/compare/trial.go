package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/shardd/shardd/bench"
)

// probe says what is observed of a cluster. With none, it is only a phase's rate and latencies.
type probe string

const (
	// failover kills a leader after the phase, and times the pause in writes.
	failover probe = "failover"
	// elections counts new terms during the phase, while spinners compete for the CPU.
	elections probe = "elections"
	// endurance is a phase that fills an empty store.
	endurance probe = "endurance"
	// large is throughput, on a store that takes minutes to load.
	large probe = "large"
	// queue passes items through a queue after the phase, and times reads of its head.
	queue probe = "queue"
)

// long probes take minutes, and are run once.
func (p probe) long() bool { return p == elections || p == endurance || p == large }

// loaded probes start with every key written, whether or not they read any, so that
// puts meet an equally full store whatever else is measured.
func (p probe) loaded() bool { return p != failover && p != endurance }

// setup describes a cluster.
type setup struct {
	System string `json:"system"`
	Nodes  int    `json:"nodes"`
	// Ranges is 1 for etcd.
	Ranges    int `json:"ranges"`
	Keys      int `json:"keys"`
	ValueSize int `json:"value_size"`
	// CapMbit limits each node's outgoing bandwidth, unless it is zero.
	CapMbit float64 `json:"cap_mbit,omitempty"`
	TLS     bool    `json:"tls,omitempty"`
	Probe   probe   `json:"probe,omitempty"`
	// Apart gives a trial a cluster separate from the standard rows, whose writes would leave
	// old versions in it.
	Apart bool `json:"apart,omitempty"`
	// Watchers share all keys while the phase runs.
	Watchers int `json:"watchers,omitempty"`
	// API sends the phase's puts through the public API.
	API bool `json:"api,omitempty"`
}

func (s setup) dataset() bench.Dataset {
	return bench.Dataset{Prefix: bench.Standard().Prefix, Keys: s.Keys, ValueSize: s.ValueSize}
}

func (s setup) String() string {
	text := s.System + ", " + english.Plural(s.Nodes, "node", "")
	if s.System == sharddName {
		text += ", " + english.Plural(s.Ranges, "range", "")
	}
	if s.CapMbit > 0 {
		text += fmt.Sprintf(", %g Mbit/s", s.CapMbit)
	}
	if s.ValueSize != bench.Standard().ValueSize {
		text += ", values of " + humanize.IBytes(uint64(s.ValueSize))
	}
	if s.TLS {
		text += ", TLS"
	}
	if s.Watchers > 0 {
		text += ", " + english.Plural(s.Watchers, "watcher", "")
	}
	if s.API {
		text += ", public API"
	}
	return text
}

// trial is one thing to measure.
type trial struct {
	setup
	Phase bench.Phase `json:"phase"`
	// Percent, unless zero, fixes the rate at that share of what the same phase
	// reached as a closed loop, which must be an earlier trial.
	Percent int `json:"percent,omitempty"`
	// CLI makes each call by running the shardd command.
	CLI bool `json:"cli,omitempty"`
}

// turn is a trial's place in the order of its cluster, which comes before its workload's. Fixed
// rates go late, so that a row reads as many old versions with them as without. The command
// line goes last, since the cluster's driver does not know the values that it writes.
func (t trial) turn() int {
	if t.CLI {
		return math.MaxInt
	}
	return t.Percent
}

// onEtcd returns the same trial for the peer.
func (t trial) onEtcd() trial {
	t.System = etcdName
	t.Ranges = 1
	return t
}

func (t trial) check() error {
	if err := t.Phase.Check(t.dataset()); err != nil {
		return err
	}
	_, err := t.dataset().Cuts(t.Ranges)
	return err
}

// byCluster groups the distinct trials by setup, each group in the order to run it.
func byCluster(trials []trial) (groups [][]trial) {
	for _, t := range trials {
		if i := slices.IndexFunc(groups, func(g []trial) bool { return g[0].setup == t.setup }); i < 0 {
			groups = append(groups, []trial{t})
		} else if !slices.Contains(groups[i], t) {
			groups[i] = append(groups[i], t)
		}
	}
	for _, g := range groups {
		slices.SortStableFunc(g, func(a, b trial) int {
			return cmp.Or(cmp.Compare(a.turn(), b.turn()), cmp.Compare(a.Phase.Workload.Order(), b.Phase.Workload.Order()))
		})
	}
	return groups
}

// sample is one run of a trial.
type sample struct {
	bench.Result
	// ServerCores and LoadCores are the processors kept busy by the nodes and by the callers.
	ServerCores float64 `json:"server_cores"`
	LoadCores   float64 `json:"load_cores"`
	// PeakBytes is the most memory that any node has had resident since it started.
	PeakBytes uint64 `json:"peak_bytes"`
	// The rest is from the probes of these names.
	FailoverSeconds float64    `json:"failover_seconds,omitempty"`
	Elections       uint64     `json:"elections,omitempty"`
	Queue           queueTimes `json:"queue,omitzero"`
	// Delivery is set if there were watchers.
	Delivery delivery `json:"delivery,omitzero"`
}

// measurement is every run of a trial.
type measurement struct {
	trial
	Samples []sample `json:"runs"`
	// Failure says why a cluster could not be measured.
	Failure string `json:"failure,omitempty"`
}

// median is zero if there are no samples.
func (m measurement) median(figure func(sample) float64) float64 {
	if len(m.Samples) == 0 {
		return 0
	}
	figures := make([]float64, len(m.Samples))
	for i, s := range m.Samples {
		figures[i] = figure(s)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// rate is in calls a second, but counts each pair of a put-many as a call.
func (m measurement) rate() float64 {
	calls := m.median(func(s sample) float64 { return s.Rate })
	if m.Phase.Workload == bench.PutMany {
		return calls * bench.PutManyPairs
	}
	return calls
}

func (m measurement) p50() bench.Millis {
	return bench.Millis(m.median(func(s sample) float64 { return float64(s.P50) }))
}

func (m measurement) p99() bench.Millis {
	return bench.Millis(m.median(func(s sample) float64 { return float64(s.P99) }))
}

// errors counts the failed calls of all runs.
func (m measurement) errors() (n int64) {
	for _, s := range m.Samples {
		n += s.Errors
	}
	return n
}

// faults says why measurements are not clean, or returns nil.
func faults(measured ...measurement) (err error) {
	for _, m := range measured {
		if m.Failure != "" {
			err = errors.Join(err, fmt.Errorf("%v: %s", m.setup, m.Failure))
		}
		for _, s := range m.Samples {
			if fault := bench.Err(s.Result); fault != nil {
				err = errors.Join(err, fmt.Errorf("%v: %w", m.setup, fault))
			}
		}
	}
	return err
}
