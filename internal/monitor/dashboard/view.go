package dashboard

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/kv"
)

const (
	maxColumns = 80
	// maxExamples is how many ranges an alert names.
	maxExamples = 8
)

// View is all that the page draws. Keys in it are quoted text.
type View struct {
	Cluster string    `json:"cluster"`
	Self    kv.NodeID `json:"self"`
	// Wait is how many milliseconds from now the next view can differ.
	Wait int64 `json:"wait"`
	// Horizon is how many seconds the samples go back at most.
	Horizon float64 `json:"horizon"`
	// Ranges is the total number of ranges. The columns show Count of them, starting at index
	// First in key order.
	Ranges  int      `json:"ranges"`
	First   int      `json:"first"`
	Count   int      `json:"count"`
	Nodes   []Node   `json:"nodes"`
	Alerts  []Alert  `json:"alerts,omitempty"`
	Columns []Column `json:"columns"`
	Samples []Sample `json:"samples"`
	Events  []Event  `json:"events,omitempty"`
	Detail  *Detail  `json:"detail,omitempty"`
}

// Node is a row of the grid. Its Holding counts all user ranges.
type Node struct {
	ID    kv.NodeID       `json:"id"`
	Addr  string          `json:"addr"`
	Zone  string          `json:"zone"`
	State admin.NodeState `json:"state"`
	Up    bool            `json:"up"`
	Full  bool            `json:"full"`
	Holding
}

// Column is one range or, if there are too many to draw, several adjacent ranges.
type Column struct {
	First int `json:"first"`
	Count int `json:"count"`
	// Range is zero for a column of several ranges, and for keys that no replica answered for.
	Range kv.RangeID `json:"range"`
	Start string     `json:"start"`
	End   string     `json:"end"`
	// Left and Width are shares of the whole strip.
	Left   float64               `json:"left"`
	Width  float64               `json:"width"`
	Health Health                `json:"health"`
	Bytes  int64                 `json:"bytes"`
	Load   float64               `json:"load"`
	Held   map[kv.NodeID]Holding `json:"held"`

	span kv.Span
}

// Alert summarizes all the ranges that have the same unhealthy state.
type Alert struct {
	Health   Health       `json:"health"`
	Count    int          `json:"count"`
	Text     string       `json:"text"`
	Examples []kv.RangeID `json:"examples,omitempty"`
}

func (p *clusterState) view(q query) View {
	v := View{
		Cluster: p.cluster.String(), Self: p.self, Wait: max(time.Until(p.expires), 0).Milliseconds() + 1, Horizon: historyLength.Seconds(),
		Ranges: len(p.ranges), Count: len(p.ranges), Nodes: p.nodes, Alerts: p.alerts(), Events: p.events,
	}
	if q.count > 0 && q.count < v.Ranges {
		v.First = min(q.first, v.Ranges-q.count)
		v.Count = q.count
	}
	v.Columns = p.columns(v.First, v.Count, min(q.columns, v.Count))
	v.Samples = p.samples(v.Columns)
	return v
}

// columns groups count ranges into n columns. Half of the total width is shared by size, so that
// a split does not shift the other columns much, and half evenly, so that an empty range is
// visible.
func (p *clusterState) columns(first, count, n int) []Column {
	columns := make([]Column, n)
	total := 0.0
	for i := range columns {
		from, to := first+i*count/n, first+(i+1)*count/n
		ranges := p.ranges[from:to]
		c := Column{First: from, Count: len(ranges), Health: Healthy, Held: holdings(ranges)}
		c.span = kv.Span{Start: ranges[0].Span.Start, End: ranges[len(ranges)-1].Span.End}
		c.Start, c.End = bounds(c.span, kv.Quote)
		if c.Count == 1 {
			c.Range = ranges[0].ID
		}
		for _, s := range ranges {
			c.Health = worse(c.Health, s.health)
			c.Bytes += max(s.bytes, 0)
			c.Load += math.Round(s.load)
		}
		columns[i] = c
		total += float64(c.Bytes + 1)
	}
	left := 0.0
	for i := range columns {
		width := (float64(columns[i].Bytes+1)/total + 1/float64(n)) / 2
		columns[i].Left = round(left)
		columns[i].Width = round(width)
		left += width
	}
	return columns
}

// bounds renders a span's start and end. An open bound is the only one without quotes.
func bounds(span kv.Span, quote func([]byte) string) (start, end string) {
	start, end = "(min)", "(max)"
	if len(span.Start) > 0 {
		start = quote(span.Start)
	}
	if len(span.End) > 0 {
		end = quote(span.End)
	}
	return start, end
}

// alerts returns one alert for each poor health that some range has, worst first.
func (p *clusterState) alerts() (alerts []Alert) {
	for _, kind := range []struct {
		health          Health
		one, many, hint string
	}{
		{NoQuorum, "has no quorum", "have no quorum", "Reads and writes there fail until a majority of the replicas is back."},
		{Leaderless, "is electing a leader", "are electing leaders", "Requests there wait meanwhile."},
		{UnderReplicated, "is under-replicated", "are under-replicated", fmt.Sprintf("Still serving, but with fewer than %d replicas up to date.", p.replicationFactor)},
	} {
		a := Alert{Health: kind.health}
		for _, s := range p.ranges {
			if s.health == kind.health {
				a.Count++
				if s.ID != 0 && len(a.Examples) < maxExamples {
					a.Examples = append(a.Examples, s.ID)
				}
			}
		}
		subject := humanize.Comma(int64(a.Count)) + " range"
		if a.Count > 1 {
			subject += "s"
		}
		if p.system.health == kind.health {
			subject += " and the system range"
			if a.Count == 0 {
				subject = "The system range"
			}
			a.Count++
			a.Examples = append(a.Examples, kv.SystemRange)
		}
		a.Text = subject + " " + kind.many + ". " + kind.hint
		if a.Count == 1 {
			a.Text = subject + " " + kind.one + ". " + kind.hint
		}
		if a.Count > 0 {
			alerts = append(alerts, a)
		}
	}
	return alerts
}
