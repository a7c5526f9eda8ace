package dashboard

import (
	"math"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/kv"
)

const maxColumns = 80

// View is all that the page draws. Keys in it are quoted text.
type View struct {
	Cluster string    `json:"cluster"`
	Self    kv.NodeID `json:"self"`
	// Wait is how many milliseconds from now the next view can differ.
	Wait int64 `json:"wait"`
	// Horizon is how many seconds the samples go back at most.
	Horizon float64 `json:"horizon"`
	// Ranges is the total number of ranges, of which UnknownSpans each stand for any number.
	// The columns show Count of them, starting at index First in key order.
	Ranges       int `json:"ranges"`
	UnknownSpans int `json:"unknownSpans"`
	First        int `json:"first"`
	Count        int `json:"count"`
	// Health is the worst of any range, and Verdict that of shardd status.
	Health   admin.Health    `json:"health"`
	Verdict  admin.Verdict   `json:"verdict"`
	Alerts   []admin.Problem `json:"alerts,omitempty"`
	Nodes    []Node          `json:"nodes"`
	Columns  []Column        `json:"columns"`
	Samples  []Sample        `json:"samples"`
	Events   []Event         `json:"events,omitempty"`
	Activity Activity        `json:"activity"`
	Detail   *Detail         `json:"detail,omitempty"`
	// KeyError says why the key that was typed could not be looked up.
	KeyError string `json:"keyError,omitempty"`
}

// Node is a row of the grid, and of the table of nodes.
type Node struct {
	ID    kv.NodeID       `json:"id"`
	Addr  string          `json:"addr"`
	Zone  string          `json:"zone"`
	State admin.NodeState `json:"state"`
	Up    bool            `json:"up"`
	// Replicas and Leaders count all user ranges.
	Replicas int `json:"replicas"`
	Leaders  int `json:"leaders"`

	// The rest is zero if the node is down.
	Full      bool      `json:"full"`
	Version   string    `json:"version"`
	Uptime    string    `json:"uptime"`
	FreeBytes int64     `json:"freeBytes"`
	Clients   int       `json:"clients"`
	Expiry    time.Time `json:"expiry,omitzero"`
}

func newNode(n admin.NodeStatus) Node {
	d := &n.Diagnostics
	return Node{
		ID: n.ID(), Addr: n.Record.Address.Addr, Zone: n.Record.Zone, State: n.Condition(), Up: n.Up(), Replicas: n.Replicas, Leaders: n.Leaders,
		Full: n.Up() && n.Report.Full, Version: d.Build, Uptime: admin.Duration(d.Uptime), FreeBytes: d.FreeBytes, Clients: d.Clients,
		Expiry: n.CertificateExpiry(),
	}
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
	Health admin.Health          `json:"health"`
	Bytes  int64                 `json:"bytes"`
	Load   float64               `json:"load"`
	Held   map[kv.NodeID]Holding `json:"held"`

	span kv.Span
}

func (p *clusterState) view(q query) View {
	v := View{
		Cluster: p.Cluster.String(), Self: p.self, Wait: max(time.Until(p.expires), 0).Milliseconds() + 1, Horizon: historyLength.Seconds(),
		Ranges: len(p.Ranges), Count: len(p.Ranges), Events: p.events, KeyError: q.keyError,
		Health: p.System.Health, Verdict: p.Verdict(), Alerts: admin.Abridge(p.Problems), Activity: newActivity(p.Status),
	}
	_, v.UnknownSpans = p.Count()
	for _, n := range p.Nodes {
		v.Nodes = append(v.Nodes, newNode(n))
	}
	for _, r := range p.Ranges {
		v.Health = admin.Worse(v.Health, r.Health)
	}
	if q.count > 0 && q.count < v.Ranges {
		v.First = min(q.first, v.Ranges-q.count)
		v.Count = q.count
	}
	v.Columns = p.columns(v.First, v.Count, min(q.columns, v.Count), q.leastWidth)
	v.Samples = p.samples(v.Columns)
	return v
}

// columns groups count ranges into n columns. Half of the total width is shared by size, so that
// a split does not shift the other columns much, and half evenly, so that an empty range is
// visible. More is shared evenly if a column would be narrower than leastWidth.
func (p *clusterState) columns(first, count, n int, leastWidth float64) []Column {
	columns := make([]Column, n)
	total := 0.0
	for i := range columns {
		from, to := first+i*count/n, first+(i+1)*count/n
		ranges := p.Ranges[from:to]
		c := Column{First: from, Count: len(ranges), Health: admin.Healthy, Held: holdings(ranges)}
		c.span = kv.Span{Start: ranges[0].Span.Start, End: ranges[len(ranges)-1].Span.End}
		c.Start, c.End = bounds(c.span, kv.Quote)
		if c.Count == 1 {
			c.Range = ranges[0].ID
		}
		for _, s := range ranges {
			c.Health = admin.Worse(c.Health, s.Health)
			c.Bytes += max(s.Bytes, 0)
			c.Load += math.Round(s.Load)
		}
		columns[i] = c
		total += float64(c.Bytes + 1)
	}
	left, even := 0.0, min(max(0.5, leastWidth*float64(n)), 1)
	for i := range columns {
		width := (1-even)*float64(columns[i].Bytes+1)/total + even/float64(n)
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
