package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/shardd/shardd/bench"
)

const (
	standardRanges  = 48
	standardCallers = 512
	manyCallers     = 2048
)

// callerCounts are the numbers of callers at which the main workloads are measured.
var callerCounts = [...]int{1, 16, 64, standardCallers}

// scale holds what the rows leave to the user.
type scale struct {
	keys           int
	duration, long time.Duration
	capMbit        float64
	// memory is a node's budget in bytes, or zero for none.
	memory uint64
}

// row is a line of the report: some trials, and what they show.
type row struct {
	name, title string
	trials      []trial
	// judge is given the trials' measurements, in their order, each with a sample.
	judge judge
}

func (r row) capped() bool {
	return slices.ContainsFunc(r.trials, func(t trial) bool { return t.CapMbit > 0 })
}

// standard is the standard workload on shardd.
func (s scale) standard(w bench.Workload, callers int) trial {
	return trial{
		setup: setup{System: sharddName, Nodes: 3, Ranges: standardRanges, Keys: s.keys, ValueSize: bench.Standard().ValueSize},
		Phase: bench.NewPhase(w, callers, s.duration),
	}
}

func (s scale) puts(nodes, ranges, callers int, capMbit float64) trial {
	t := s.standard(bench.Put, callers)
	t.Nodes = nodes
	t.Ranges = ranges
	t.CapMbit = capMbit
	return t
}

func (s scale) rows() []row {
	versus := func(name, title string, w bench.Workload, callers int, judge judge) row {
		t := s.standard(w, callers)
		return row{name, title, []trial{t, t.onEtcd()}, judge}
	}
	ranges := func(n int, target float64) row {
		many, one := s.puts(3, n, manyCallers, 0), s.puts(3, 1, manyCallers, 0)
		many.Apart, one.Apart = true, true
		return row{fmt.Sprint("ranges-", n), fmt.Sprintf("Puts, %d ranges, 2,048 callers", n), []trial{many, one}, ratio(1, "one range", target)}
	}
	nodes := func(name, title string, n int, capMbit, target float64) row {
		trials := []trial{s.puts(n, standardRanges, standardCallers, capMbit), s.puts(3, standardRanges, standardCallers, capMbit)}
		return row{name, title, trials, ratio(1, "3 nodes", target)}
	}
	spread, single := s.puts(3, standardRanges, standardCallers, s.capMbit), s.puts(3, 1, standardCallers, s.capMbit)

	crash := s.standard(bench.Put, 16)
	crash.Probe = failover
	crash.Phase.Duration = s.duration / 5
	crash.Phase.Warmup = 0
	saturated := s.standard(bench.Put, manyCallers)
	saturated.Probe = elections
	saturated.Phase.Duration = s.long
	saturated.Phase.Warmup = 0
	filling := s.standard(bench.Put, standardCallers)
	filling.Probe = endurance
	filling.Keys = 10 * s.keys
	filling.Phase.Duration = s.long
	filling.Phase.Warmup = 0
	grown := s.standard(bench.Get, standardCallers)
	grown.Probe = large
	grown.Keys = 10 * s.keys
	// The other keys share the queue's range, and far outweigh it.
	drain := s.standard(bench.Get, 1)
	drain.Probe = queue
	drain.Ranges = 1
	drain.Keys = max(1, s.keys/5)
	drain.Phase.Duration = s.duration / 10
	drain.Phase.Warmup = 0

	rows := []row{
		s.byCallers("Puts", bench.Put, [...]float64{1.7, 2, 3, 5}),
		s.byCallers("Linearizable gets", bench.Get, [...]float64{2, 3, 5, 8}),
		s.byCallers("Scans of 100 keys", bench.Scan, [...]float64{1.5, 2, 2.5, 3.5}),
		s.byCallers("Two-key transfers", bench.Bank, [...]float64{1.1, 1.1, 1.5, 2.5}),
		versus("cas", "Compare-and-swap", bench.CAS, standardCallers, ratio(1, etcdName, 4)),
		versus("bank-contended", "Two-key transfers among 100 accounts", bench.BankContended, standardCallers, ratio(1, etcdName, noTarget)),
		s.largeValues(4),
		s.largeValues(64),
		{
			"put-many", "One caller with PutMany",
			[]trial{s.standard(bench.PutMany, 1), s.standard(bench.Put, standardCallers).onEtcd()}, ratio(1, "etcd's 512 callers", 6),
		},
		{
			"tally", "Transactions that add to one counter, 16 callers",
			[]trial{s.standard(bench.TallyShared, 16), s.standard(bench.Tally, 16)}, ratio(1, "a counter each", 0.5),
		},
		{"get-large", "Gets over ten times the keys", []trial{grown, s.standard(bench.Get, standardCallers)}, ratio(1, "a tenth of the keys", 0.4)},
		{"queue", "The head of a queue", []trial{drain}, queueKeepsPace},
		s.variant("tls", "Mutual TLS", "no TLS", []int{16, standardCallers}, func(t *trial) { t.TLS = true }),
		s.variant("embedded", "The embedded store", "3 nodes", []int{1, 64}, func(t *trial) {
			t.System = embeddedName
			t.Nodes = 1
			t.Ranges = 1
		}),
		s.variant("cli", "A command for each call", "the Go client", []int{1}, func(t *trial) { t.CLI = true }),
		s.apiRow(),
		ranges(standardRanges, 0.85),
		ranges(1000, 0.6),
		{"capped", "Puts, bandwidth capped", []trial{spread, single, spread.onEtcd()}, all(ratio(1, "one range", 2.5), ratio(2, etcdName, 2.5))},
		nodes("capped-6", "Puts, bandwidth capped, 6 nodes", 6, s.capMbit, noTarget),
		nodes("capped-9", "Puts, bandwidth capped, 9 nodes", 9, s.capMbit, 2.5),
		nodes("uncapped-9", "Puts, no cap, 9 nodes", 9, 0, noTarget),
		{"failover", "Writes resume after kill -9 of a leader", []trial{crash, crash.onEtcd()}, resumesWithin(0.7)},
		{"elections", "Elections under saturated CPU", []trial{saturated}, noElections},
		{"endurance", "A long run of puts over ten times the keys", []trial{filling}, endures(0.7, s.memory)},
		{"latency", "Puts at fixed rates", s.sweep(), latencyAtHalfLoad},
	}
	for _, w := range []bench.Workload{bench.YCSBA, bench.YCSBB, bench.YCSBC, bench.YCSBD, bench.YCSBE, bench.YCSBF} {
		rows = append(rows, versus(string(w), strings.ToUpper(strings.ReplaceAll(string(w), "-", " ")), w, standardCallers, ratio(1, etcdName, noTarget)))
	}
	return append(rows, s.watchRows()...)
}

// addPair adds a trial and its baseline to a row, with a judge of the two.
func (r *row) addPair(label string, ours, baseline trial, j judge) {
	labelled := ofPair(len(r.trials)/2, label, j)
	r.trials = append(r.trials, ours, baseline)
	if r.judge != nil {
		labelled = all(r.judge, labelled)
	}
	r.judge = labelled
}

// byCallers compares a workload with etcd at each of callerCounts, with a target for each.
func (s scale) byCallers(title string, w bench.Workload, targets [len(callerCounts)]float64) row {
	r := row{name: string(w), title: title}
	for i, callers := range callerCounts {
		j := ratio(1, etcdName, targets[i])
		if w == bench.Put && callers == standardCallers {
			j = all(j, lowerP99)
		}
		t := s.standard(w, callers)
		r.addPair(english.Plural(callers, "caller", ""), t, t.onEtcd(), j)
	}
	return r
}

// largeValues compares puts with etcd, on a dataset of as many bytes as the standard one.
func (s scale) largeValues(kib int) row {
	r := row{name: fmt.Sprintf("put-%dk", kib), title: fmt.Sprintf("Puts of %d KiB", kib)}
	for _, callers := range []int{16, 64} {
		t := s.standard(bench.Put, callers)
		t.Keys = max(standardRanges, t.Keys/(kib<<10/t.ValueSize))
		t.ValueSize = kib << 10
		r.addPair(english.Plural(callers, "caller", ""), t, t.onEtcd(), ratio(1, etcdName, 2))
	}
	return r
}

// variant compares puts and gets, made another way, with the standard ones.
func (s scale) variant(name, title, baseline string, callers []int, change func(*trial)) row {
	r := row{name: name, title: title}
	for _, w := range []bench.Workload{bench.Put, bench.Get} {
		for _, n := range callers {
			changed := s.standard(w, n)
			change(&changed)
			r.addPair(changed.Phase.String(), changed, s.standard(w, n), ratio(1, baseline, noTarget))
		}
	}
	return r
}

// sweep offers each system shares of the rate that it reaches in a closed loop.
func (s scale) sweep() (trials []trial) {
	for _, percent := range []int{0, 10, 25, 50, 75, 90} {
		t := s.standard(bench.Put, standardCallers)
		t.Percent = percent
		trials = append(trials, t, t.onEtcd())
	}
	return trials
}

func trialsOf(rows []row) (trials []trial) {
	for _, r := range rows {
		trials = append(trials, r.trials...)
	}
	return trials
}

func rowNames(rows []row) (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

// choose returns the rows named in lists, or all if none is.
func choose(rows []row, lists []string) ([]row, error) {
	names := bench.Fields(strings.ToLower(strings.Join(lists, ",")))
	for _, name := range names {
		if known := rowNames(rows); !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not a row; choose from %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(names) > 0 && !slices.Contains(names, r.name) }), nil
}
