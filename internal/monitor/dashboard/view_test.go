package dashboard

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
)

// cut returns ranges on nodes 1 to 3, led by node 1, that begin at the open end and at each key.
func cut(keys ...string) (ranges []api.ReplicaStatus) {
	edges := slices.Concat([]string{""}, keys, []string{""})
	for i := range len(keys) + 1 {
		desc := &kv.Descriptor{
			ID: kv.RangeID(i + 2), Span: kv.Span{Start: []byte(edges[i]), End: []byte(edges[i+1])},
			Members: kv.Members{{Replica: 1, Node: 1}, {Replica: 2, Node: 2}, {Replica: 3, Node: 3}},
		}
		ranges = append(ranges, api.ReplicaStatus{Route: api.Route{Desc: desc, Leader: 1}, Leading: true})
	}
	return ranges
}

func numbered(n int) (keys []string) {
	for i := 1; i < n; i++ {
		keys = append(keys, fmt.Sprintf("%05d", i))
	}
	return keys
}

// stateOf returns the state of six nodes, of which the last three hold only the system range.
func stateOf(ranges []api.ReplicaStatus, down ...kv.NodeID) *clusterState {
	evidence := admin.Evidence{Settings: settings.Defaults, View: admin.Combine([]*admin.Report{{Replicas: ranges}})}
	system := &kv.Descriptor{ID: kv.SystemRange}
	for id := kv.NodeID(1); id <= 6; id++ {
		var n admin.NodeStatus
		n.Record.Address.Node = id
		if !slices.Contains(down, id) {
			n.Report = &admin.Report{}
		}
		if id > 3 {
			system.Members = append(system.Members, kv.Member{Replica: kv.ReplicaID(id), Node: id})
		}
		evidence.Nodes = append(evidence.Nodes, n)
	}
	evidence.View.System = api.ReplicaStatus{Route: api.Route{Desc: system, Leader: 4}, Leading: true}
	return &clusterState{Status: admin.Assess(evidence), self: 1}
}

func TestHealthIsSaidPlainly(t *testing.T) {
	type status = api.ReplicaStatus
	for _, c := range []struct {
		change func(*status)
		down   []kv.NodeID
		health admin.Health
		says   string
	}{
		{nil, nil, admin.Healthy, "Healthy, and led by node 1"},
		{nil, []kv.NodeID{3}, admin.UnderReplicated, "1 range is under-replicated"},
		{func(r *status) { r.Lagging = []kv.NodeID{2} }, nil, admin.UnderReplicated, "2 of 3 replicas"},
		{func(r *status) { r.Route.Desc.Members[2].Role = kv.Learner }, nil, admin.UnderReplicated, "2 of 3 replicas"},
		{func(r *status) { r.Leading = false }, []kv.NodeID{3}, admin.Leaderless, "is electing a leader"},
		{nil, []kv.NodeID{2, 3}, admin.NoQuorum, "too many are down (nodes 2 and 3)"},
		{func(r *status) { r.Route.Desc.Members[2].Role = kv.Incoming }, []kv.NodeID{2}, admin.NoQuorum, "1 range has no quorum"},
	} {
		ranges := cut()
		if c.change != nil {
			c.change(&ranges[0])
		}
		p := stateOf(ranges, c.down...)
		column, said := p.view(query{columns: 9}).Columns[0], fmt.Sprint(p.Problems, p.summary(p.Ranges[0]))
		if column.Health != c.health || !strings.Contains(said, c.says) || (column.Held[1].Leaders == 1) != (admin.Worse(c.health, admin.UnderReplicated) == admin.UnderReplicated) {
			t.Errorf("want %s and %q; got %+v and %s", c.health, c.says, column, said)
		}
	}
}

func TestKeysThatNobodyAnswersForHaveNoQuorum(t *testing.T) {
	for lost := range 3 {
		v := stateOf(slices.Delete(cut("a", "b"), lost, lost+1), 3).view(query{columns: 9})
		for i, c := range v.Columns {
			if len(v.Columns) != 3 || (c.Health == admin.NoQuorum) != (i == lost) || (i > 0 && c.Start != v.Columns[i-1].End) {
				t.Errorf("without range %d, column %d of %d is %+v", lost, i, len(v.Columns), c)
			}
		}
	}
	if alerts := stateOf(nil, 2, 3).Problems; alerts[0].Kind != admin.KindNoQuorum {
		t.Errorf("with no replica at all: %v", alerts)
	}
}

func TestOneTroubledRangeInTenThousandCanBeFound(t *testing.T) {
	const troubled = 7777
	ranges := cut(numbered(10_000)...)
	for i := range ranges {
		ranges[i].Load = 1
	}
	ranges[troubled].Leading, ranges[troubled].Load = false, 900
	var p *clusterState
	for now := time.Now(); p == nil || len(p.past) < int(historyLength/p.refreshInterval()); now = p.expires {
		next := stateOf(ranges)
		next.observed, next.expires = now, now.Add(next.refreshInterval())
		next.extendHistory(p, nil, nil)
		p = next
	}
	for q, clicks := (query{columns: maxColumns}), 0; ; clicks++ {
		v := p.view(q)
		if text, err := json.Marshal(v); err != nil || len(text) > 100<<10 || clicks > 2 {
			t.Fatalf("after %d clicks the view has %d bytes (%v)", clicks, len(text), err)
		}
		c := v.Columns[slices.IndexFunc(v.Columns, func(c Column) bool { return c.Health != admin.Healthy })]
		if !slices.ContainsFunc(v.Samples[0].Heat, func(h [3]float64) bool { return h[0] == c.Left && h[2] == 900 }) {
			t.Errorf("after %d clicks the heat map has no hot spot at %v", clicks, c.Left)
		}
		q.first, q.count = c.First, c.Count
		if c.Range == ranges[troubled].Route.Desc.ID {
			break
		}
	}
}

func TestAnyWindowAndAnyPastFillTheWidth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	some := func() *clusterState {
		keep := rng.Float64()
		ranges := cut(slices.DeleteFunc(numbered(60), func(string) bool { return rng.Float64() > keep })...)
		for i := range ranges {
			ranges[i].Load, ranges[i].Bytes = 1+rng.Float64()*100, rng.Int64N(3)<<rng.IntN(40)
		}
		return stateOf(ranges)
	}
	near := func(a, b float64) bool { return math.Abs(a-b) < 0.001 }
	for range 2000 {
		p, q := some(), query{first: rng.IntN(70), count: rng.IntN(70), columns: 2 + rng.IntN(40)}
		q.leastWidth = rng.Float64() / float64(q.columns)
		v := p.view(q)
		next, edge := v.First, 0.0
		for _, c := range v.Columns {
			if c.First != next || c.Count == 0 || !near(c.Left, edge) || c.Width < max(0.49/float64(q.columns), q.leastWidth-0.001) {
				t.Fatalf("%+v: after range %d and %v comes %+v", q, next, edge, c)
			}
			next, edge = next+c.Count, c.Left+c.Width
		}
		past, heated := some(), 0.0
		past.extendHistory(nil, nil, nil)
		for _, cell := range heat(past.past[0].loads, v.Columns) {
			if !near(cell[0], heated) {
				t.Fatalf("%+v: after %v comes the heat %v", q, heated, cell)
			}
			heated = cell[1]
		}
		if next != v.First+v.Count || !near(edge, 1) || !near(heated, 1) {
			t.Fatalf("%+v: the columns end at range %d and %v, and the heat at %v", q, next, edge, heated)
		}
	}
}

func TestThroughputSurvivesRestartsAndSilence(t *testing.T) {
	said := func(incarnation kv.Incarnation, fast, slow uint64) answer {
		a := answer{report: &admin.Report{}}
		a.Next.Incarnation, a.Traffic.Writes.Served.Counts[4], a.Traffic.Writes.Served.Counts[8] = incarnation, fast, slow
		return a
	}
	last, p := stateOf(cut()), stateOf(cut())
	last.observed = time.Now()
	last.expires, p.observed = last.observed.Add(time.Second), last.observed.Add(2*time.Second)
	p.extendHistory(last,
		map[kv.NodeID]answer{1: said(1, 100, 100), 2: said(1, 5000, 0), 3: {}},
		map[kv.NodeID]answer{1: said(1, 296, 104), 2: said(2, 7, 0), 3: said(1, 9000, 0)})
	// Bucket 4 is from 1 to 2 ms, and bucket 8 from 16 to 32.
	if got := p.view(query{columns: 2}).Samples[0].Writes; got.Rate != 100 || math.Abs(got.P50-1.5) > 0.02 || got.P99 != 24 {
		t.Errorf("got %+v", got)
	}
}

func TestQueries(t *testing.T) {
	for typed, want := range map[string]string{"a b": "a b", " a": " a", `"\xff\x00"`: "\xff\x00", ` "\xff" `: "\xff", "'a'": "'a'", "": ""} {
		if q, err := parseQuery(url.Values{"key": {typed}}); string(q.key) != want || q.keyError != "" || err != nil {
			t.Errorf("the key %s: %+v, %v", typed, q, err)
		}
	}
	for _, typed := range []string{`"\xff\x01`, ` "\xff\x01`, `\xff\x01"`, `"\xf"`, `"a"b"`, `""`, "\u201ca\u201d", "\"\xff\""} {
		if q, _ := parseQuery(url.Values{"key": {typed}}); q.key != nil || q.keyError == "" {
			t.Errorf("the malformed key %s: %+v", typed, q)
		}
	}
	for _, name := range []string{"first", "count", "columns", "range"} {
		for _, bad := range []string{"-1", "x", "99999999999999999999"} {
			if _, err := parseQuery(url.Values{name: {bad}}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%s: %v", name, bad, err)
			}
		}
	}
}

func TestFeedTellsEachOutageOnceAndKeepsIt(t *testing.T) {
	var events []api.Event
	add := func(kind api.EventKind, id kv.RangeID) {
		events = append(events, api.Event{Kind: kind, Range: id, Node: 2, At: time.Duration(len(events)+1) * time.Second})
	}
	for _, kind := range []api.EventKind{api.EventJoin, api.EventDown, api.EventBack} { // it is slow to start
		add(kind, 0)
	}
	for range 10 {
		add(api.EventElection, 2)
	}
	for _, kind := range []api.EventKind{api.EventDown, api.EventDown, api.EventDead, api.EventDown, api.EventBack, api.EventBack, api.EventDown} {
		add(kind, 0)
	}
	for range 3 * maxEvents {
		add(api.EventElection, 2)
	}
	p := stateOf(cut(), 3)
	p.began, p.observed = time.Unix(1000, 0), time.Unix(1001, 0)
	f := feed(nil).with(events).reconciled(p).reconciled(p)
	var told []string
	for _, e := range slices.Backward(f) {
		if e.Range == 0 {
			told = append(told, e.Text)
		}
	}
	slices.Sort(told[min(5, len(told)):])
	want := []string{"Node 2 joined", "Node 2 is down", "Node 2 is dead", "Node 2 is back", "Node 2 is down", "Node 2 is back", "Node 3 is down"}
	if !slices.Equal(told, want) || len(f) != maxEvents+len(want) {
		t.Errorf("among %d events, the feed tells %q", len(f), told)
	}
}
