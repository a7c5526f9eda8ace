package main

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/bench"
)

// finding is a figure, and how it stands against its target if it has one.
type finding struct {
	Figure string `json:"figure"`
	Target string `json:"target,omitempty"`
	Met    bool   `json:"met"`
}

// judge draws findings from a row's measurements. The first measurement is the one being judged,
// and the others are its baselines.
type judge func([]measurement) []finding

const noTarget = 0

func all(judges ...judge) judge {
	return func(m []measurement) (findings []finding) {
		for _, j := range judges {
			findings = append(findings, j(m)...)
		}
		return findings
	}
}

// ratio compares the first measurement's rate with another's.
func ratio(peer int, name string, target float64) judge {
	return func(m []measurement) []finding {
		ours, theirs := m[0].rate(), m[peer].rate()
		f := finding{Figure: fmt.Sprintf("%.2fx %s: %s against %s a second", ours/theirs, name, bench.FormatRate(ours), bench.FormatRate(theirs))}
		if target != noTarget {
			f.Target = fmt.Sprintf("%gx", target)
			f.Met = ours >= target*theirs
		}
		return []finding{f}
	}
}

// ofPair applies a judge to the i'th pair of a row's measurements, and labels its findings.
func ofPair(i int, label string, j judge) judge {
	return func(m []measurement) []finding {
		findings := j(m[2*i : 2*i+2])
		for k := range findings {
			findings[k].Figure = label + ": " + findings[k].Figure
		}
		return findings
	}
}

func lowerP99(m []measurement) []finding {
	return []finding{{fmt.Sprintf("p99 of %v ms against %v", m[0].p99(), m[1].p99()), "lower", m[0].p99() < m[1].p99()}}
}

func resumesWithin(seconds float64) judge {
	return func(m []measurement) []finding {
		pause := func(s sample) float64 { return s.FailoverSeconds }
		ours := m[0].median(pause)
		return []finding{{fmt.Sprintf("%.2f s against etcd's %.2f", ours, m[1].median(pause)), fmt.Sprintf("under %g s", seconds), ours < seconds}}
	}
}

func noElections(m []measurement) []finding {
	n := m[0].Samples[0].Elections
	return []finding{{fmt.Sprintf("%d new terms in %v", n, m[0].Phase.Duration), "none", n == 0}}
}

// endures compares the last tenth of a run with the second, since the first meets an
// empty store. The run must last ten seconds or more.
func endures(share float64, budget uint64) judge {
	return func(m []measurement) []finding {
		s := m[0].Samples[0]
		tenth := len(s.EachSecond) / 10
		mean := func(from int) (rate float64) {
			for _, ops := range s.EachSecond[from : from+tenth] {
				rate += float64(ops) / float64(tenth)
			}
			return rate
		}
		early := mean(tenth)
		late := mean(len(s.EachSecond) - tenth)
		slowest := slices.Min(s.EachSecond)
		memory := finding{Figure: "at most " + humanize.IBytes(s.PeakBytes) + " resident in a node"}
		if s.PeakBytes == 0 {
			memory.Figure = "memory is measured only on Linux"
		} else if budget > 0 {
			memory.Target = "within " + humanize.IBytes(budget)
			memory.Met = s.PeakBytes <= budget
		}
		return []finding{
			{
				fmt.Sprintf("the last tenth of %v at %.0f%% of the second: %s against %s a second",
					m[0].Phase.Duration, 100*late/early, bench.FormatRate(late), bench.FormatRate(early)),
				fmt.Sprintf("%.0f%%", 100*share), late >= share*early,
			},
			{humanize.Comma(slowest) + " puts in the slowest second", "some", slowest > 0},
			memory,
		}
	}
}

// queueKeepsPace judges the head of a used queue against a new one's, and the end of a drain
// against its start. Were draining quadratic, its last tenth would skip 19 times as many deleted
// keys as its first.
func queueKeepsPace(measured []measurement) []finding {
	m := measured[0]
	fresh := m.median(func(s sample) float64 { return float64(s.Queue.New) })
	used := m.median(func(s sample) float64 { return float64(s.Queue.Used) })
	waited := m.median(func(s sample) float64 { return s.Queue.Waited })
	early := m.median(func(s sample) float64 { return float64(s.Queue.EarlyTake) })
	late := m.median(func(s sample) float64 { return float64(s.Queue.LateTake) })
	return []finding{
		{
			fmt.Sprintf("the head takes %.2fx a new queue's time, %.0f s after %s deletes: %.2f ms against %.2f",
				used/fresh, waited, humanize.Comma(int64(m.Samples[0].Queue.Items)), used, fresh),
			fmt.Sprintf("within %dx", queueSlowdown), used <= queueSlowdown*fresh,
		},
		{
			fmt.Sprintf("the last tenth drains in %.2fx the time of the first: %.2f ms a batch against %.2f", late/early, late, early),
			"within 1.5x", late <= 1.5*early,
		},
	}
}

func latencyAtHalfLoad(measured []measurement) (findings []finding) {
	for _, m := range measured {
		if m.Percent == 50 {
			findings = append(findings, finding{Figure: fmt.Sprintf("%s at half its peak, %s a second: p50 of %v ms, p99 of %v",
				m.System, bench.FormatRate(m.rate()), m.p50(), m.p99())})
		}
	}
	return findings
}
