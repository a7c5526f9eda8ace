package dashboard

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// maxSlices is the most past ranges that the heat map draws separately under one current range.
const maxSlices = 16

// pastState is what the charts keep of an earlier clusterState.
type pastState struct {
	at time.Time
	// interval is the time since the survey before, or zero if nobody was looking then.
	interval      time.Duration
	loads         []rangeLoad // in key order, and covering every key
	reads, writes api.Latencies
}

type rangeLoad struct {
	*kv.Descriptor
	rate float64
}

// extendHistory copies the history of the last state, if any, to p, and adds what has happened
// since. It runs under the surveyor's lock, before p is shared.
func (p *clusterState) extendHistory(last *clusterState, before, now map[kv.NodeID]answer) {
	m := pastState{at: p.observed, loads: make([]rangeLoad, len(p.Ranges))}
	if last != nil {
		p.past = slices.DeleteFunc(slices.Clone(last.past), func(m pastState) bool { return p.observed.Sub(m.at) > historyLength })
		p.events = last.events
		if p.observed.Sub(last.expires) < 5*p.refreshInterval() {
			m.interval = p.observed.Sub(last.observed)
		}
	}
	for i, s := range p.Ranges {
		// A new leader has yet to measure the load, which would show as a lull.
		if m.interval > 0 && s.Health != admin.NoQuorum {
			if then := last.RangeOf(s.Span.Start); then.Leader != s.Leader {
				s.Load = max(s.Load, then.Load)
			}
		}
		m.loads[i] = rangeLoad{s.Descriptor, s.Load}
	}
	var newEvents []api.Event
	for _, n := range p.Nodes {
		then, now := before[n.ID()], now[n.ID()]
		newEvents = append(newEvents, now.Events...)
		if then.report != nil && now.report != nil && then.Next.Incarnation == now.Next.Incarnation {
			addIncrease(&m.reads, &then.Traffic.Reads.Served, &now.Traffic.Reads.Served)
			addIncrease(&m.writes, &then.Traffic.Writes.Served, &now.Traffic.Writes.Served)
		}
	}
	p.past = append(p.past, m)
	p.events = p.events.with(newEvents).reconciled(p)
}

func addIncrease(sum, then, now *api.Latencies) {
	for i := range sum.Counts {
		sum.Counts[i] += now.Counts[i] - then.Counts[i]
	}
}

// Sample is the stretch of time between two surveys.
type Sample struct {
	// Age is how many seconds before the latest survey it ended.
	Age     float64 `json:"age"`
	Seconds float64 `json:"seconds"`
	Reads   Flow    `json:"reads"`
	Writes  Flow    `json:"writes"`
	// Heat has an entry for each range that had load at that time: its left and right edges
	// among the current columns, and its requests a second.
	Heat [][3]float64 `json:"heat"`
}

// Flow is the requests of one kind that all nodes served.
type Flow struct {
	Rate float64 `json:"rate"`
	// The percentiles are in milliseconds.
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

func (p *clusterState) samples(columns []Column) []Sample {
	samples := []Sample{}
	for _, m := range p.past {
		if m.interval > 0 {
			samples = append(samples, Sample{
				Age: round(p.observed.Sub(m.at).Seconds()), Seconds: round(m.interval.Seconds()),
				Reads: flow(&m.reads, m.interval), Writes: flow(&m.writes, m.interval), Heat: heat(m.loads, columns),
			})
		}
	}
	return samples
}

func flow(l *api.Latencies, lasted time.Duration) Flow {
	return Flow{math.Round(float64(l.Total()) / lasted.Seconds()), percentile(l, 0.5), percentile(l, 0.99)}
}

// percentile returns a latency in milliseconds, interpolating linearly within a bucket.
func percentile(l *api.Latencies, share float64) float64 {
	rank := share * float64(l.Total())
	lower := 0.0
	for i, count := range l.Counts {
		upper := api.LatencyBound(i).Seconds() * 1000
		if n := float64(count); n > 0 && rank <= n {
			return round(lower + (upper-lower)*rank/n)
		}
		rank -= float64(count)
		lower = upper
	}
	return 0
}

// heat maps past loads onto the current columns. A range that has since split spans several
// columns, and ranges that have since merged share one evenly. A column of many ranges shows the
// hottest, so that a hot spot is not averaged away.
func heat(loads []rangeLoad, columns []Column) [][3]float64 {
	cells := [][3]float64{}
	var last *kv.Descriptor
	add := func(l rangeLoad, left, right float64) {
		if l.rate > 0 && l.Descriptor == last {
			cells[len(cells)-1][1] = round(right)
		} else if l.rate > 0 {
			cells = append(cells, [3]float64{round(left), round(right), math.Ceil(l.rate)})
			last = l.Descriptor
		}
	}
	holder := func(key []byte) (i int, starts bool) {
		i, starts = slices.BinarySearchFunc(loads, key, func(l rangeLoad, key []byte) int { return bytes.Compare(l.Span.Start, key) })
		if !starts {
			i--
		}
		return i, starts
	}
	for _, c := range columns {
		first, _ := holder(c.span.Start)
		under := loads[first:]
		if len(c.span.End) > 0 {
			end, starts := holder(c.span.End)
			under = loads[first : end+1]
			if starts {
				under = loads[first:end]
			}
		}
		if c.Count > 1 || len(under) > maxSlices {
			hottest := under[0]
			for _, l := range under {
				if l.rate > hottest.rate {
					hottest = l
				}
			}
			under = []rangeLoad{hottest}
		}
		for i, l := range under {
			width := c.Width / float64(len(under))
			add(l, c.Left+float64(i)*width, c.Left+float64(i+1)*width)
		}
	}
	return cells
}

// round keeps numbers short in JSON.
func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }
