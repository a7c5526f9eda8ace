package placement

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// viewOf returns a view with a node for each letter: L is live, o down, x dead,
// d draining and s stopping.
func viewOf(letters string, zones ...string) *View {
	v := newView(len(letters), zones...)
	for i, letter := range letters {
		n := &v.Nodes[i]
		n.Health = map[rune]Health{'o': Down, 'x': Dead}[letter]
		n.Draining, n.Stopping = letter == 'd', letter == 's'
	}
	return v
}

func TestRepairAndSpread(t *testing.T) {
	for _, tc := range []struct {
		name, nodes, zones string
		replicas           int
		voters             ids // the first leads
		reconfiguring      bool
		want               ids // nil for no relocation
	}{
		{name: "two nodes keep one voter", nodes: "LL", replicas: 3, voters: ids{1}},
		{name: "three nodes get three at once", nodes: "LLL", replicas: 3, voters: ids{1}, want: ids{1, 2, 3}},
		{name: "no stop at two", nodes: "LLo", replicas: 3, voters: ids{1}},
		{name: "three on the way to five", nodes: "LLLLo", replicas: 5, voters: ids{1}, want: ids{1, 2, 3}},
		{name: "dead with no spare", nodes: "LLx", replicas: 3, voters: ids{1, 2, 3}},
		{name: "stopping is no spare", nodes: "LLxs", replicas: 3, voters: ids{1, 2, 3}},
		{name: "dead", nodes: "LLxL", replicas: 3, voters: ids{1, 2, 3}, want: ids{1, 2, 4}},
		{name: "unlisted is dead", nodes: "LLL", replicas: 3, voters: ids{1, 2, 9}, want: ids{1, 2, 3}},
		{name: "down stays", nodes: "LLoL", replicas: 3, voters: ids{1, 2, 3}},
		{name: "dead before draining", nodes: "LdxL", replicas: 3, voters: ids{1, 2, 3}, want: ids{1, 2, 4}},
		{name: "draining beside down", nodes: "LdoL", replicas: 3, voters: ids{1, 2, 3}, want: ids{1, 3, 4}},
		{name: "only voter drains", nodes: "dL", replicas: 3, voters: ids{1}, want: ids{2}},
		{name: "no quorum", nodes: "LxxLL", replicas: 3, voters: ids{1, 2, 3}},
		{name: "shrink keeps the leader", nodes: "LLL", replicas: 1, voters: ids{3, 1, 2}, want: ids{3}},
		{name: "shrink keeps the live", nodes: "LooLd", replicas: 3, voters: ids{1, 2, 3, 4, 5}, want: ids{1, 4, 5}},
		{name: "shrink keeps zones", nodes: "LLLLL", zones: "aaabc", replicas: 3, voters: ids{2, 1, 3, 4, 5}, want: ids{2, 4, 5}},
		{name: "abandoned move", nodes: "LLLL", replicas: 3, voters: ids{1, 2, 3}, reconfiguring: true, want: ids{1, 2, 3}},
		{name: "repair finds a new zone", nodes: "LLxLL", zones: "abcac", replicas: 3, voters: ids{1, 2, 3}, want: ids{1, 2, 5}},
		{name: "spread", nodes: "LLLL", zones: "aabc", replicas: 3, voters: ids{1, 2, 3}, want: ids{1, 3, 4}},
		{name: "spread five evenly", nodes: "LLLLLL", zones: "aaabcc", replicas: 5, voters: ids{1, 2, 3, 4, 5}, want: ids{1, 3, 4, 5, 6}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v := viewOf(tc.nodes, strings.Split(tc.zones, "")...)
			v.Replicas = tc.replicas
			v.System = Range{ID: kv.SystemRange, Voters: slices.Sorted(slices.Values(tc.voters)), Leader: tc.voters[0], Reconfiguring: tc.reconfiguring}
			var got ids
			for _, m := range newWorld(t, v, 1).plan() {
				got = m.Voters
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("relocated to %v, want %v", got, tc.want)
			}
		})
	}
}

func wantRanges(t *testing.T, moves []Move, kind Kind, want ...kv.RangeID) {
	t.Helper()
	var got []kv.RangeID
	for _, m := range moves {
		if m.Kind == kind {
			got = append(got, m.Range)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("moves of kind %d are for ranges %v, want %v", kind, got, want)
	}
}

func TestRepairTakesTheMostEndangeredFirst(t *testing.T) {
	v := viewOf("LLdxL")
	addRanges(v, 1, 1, 2, 3)
	addRanges(v, 1, 1, 2, 4)
	addRanges(v, 1, 1)
	v.MaxMoves = 3
	wantRanges(t, Plan(v), Relocate, kv.SystemRange, 4, 3)
}

func TestLeadersLeaveAStoppingNode(t *testing.T) {
	v := viewOf("sLL")
	addRanges(v, 4, 1, 2, 3)
	v.Ranges[0].UserChoseLeader = true
	v.Ranges[1].Busy = true
	v.Ranges[2].Lagging = ids{2, 3}
	wantRanges(t, newWorld(t, v, 1).plan(), Transfer, kv.SystemRange, 2, 3, 5)
}

func TestLeadersLeaveASlowNodeAndReplicasStay(t *testing.T) {
	v := viewOf("LLLL")
	addRanges(v, 1, 1, 2, 3)
	addRanges(v, 3, 2, 3, 4)
	v.Nodes[0].Slow = true
	v.Ranges[0].UserChoseLeader, v.MaxMoves = true, 0
	for _, m := range Plan(v) {
		if m.Kind != Transfer || m.Leader == 1 {
			t.Errorf("with node 1 slow, the plan has %+v", m)
		}
	}
	v.Ranges = v.Ranges[:1]
	wantRanges(t, Plan(v), Transfer, kv.SystemRange, 2)
}

func TestOutliers(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		live []Pace
		want []bool
	}{
		"one lags":             {[]Pace{{Lag: ms}, {Lag: 400 * ms}, {Lag: 2 * ms}}, []bool{false, true, false}},
		"too little to matter": {[]Pace{{}, {Lag: 40 * ms}, {}}, []bool{false, false, false}},
		"all lag":              {[]Pace{{Lag: 150 * ms}, {Lag: 400 * ms}, {Lag: 90 * ms}}, []bool{false, false, false}},
		"most lag":             {[]Pace{{Lag: 300 * ms}, {Lag: 400 * ms}, {}}, []bool{false, false, false}},
		"slow stays so":        {[]Pace{{Lag: 150 * ms}, {Lag: 400 * ms, Slow: true}, {Lag: 90 * ms}}, []bool{false, true, false}},
		"only a minority":      {[]Pace{{Slow: true}, {Lag: 400 * ms}, {}}, []bool{false, false, false}},
		"beside one down":      {[]Pace{{Lag: 400 * ms}, {}}, []bool{true, false}},
		"alone":                {[]Pace{{Lag: 400 * ms}}, []bool{false}},
	} {
		if got := Outliers(tc.live, 3, 50*ms); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestMerge(t *testing.T) {
	coldView := func(ranges int) *View {
		v := newView(4)
		v.MergeBelow, v.MaxMoves = 100, 0
		addRanges(v, ranges, 1, 2, 3)
		for i := range v.Ranges {
			v.Ranges[i].Cold = true
		}
		return v
	}
	v := coldView(5)
	wantRanges(t, Plan(v), Merge, 2, 4)
	v.Ranges[1].Manual = true
	wantRanges(t, Plan(v), Merge, 3, 5)
	v.Ranges[4].Bytes = 100
	wantRanges(t, Plan(v), Merge, 3)

	v = coldView(2)
	v.Ranges[1].Voters = ids{1, 2, 4}
	wantRanges(t, Plan(v), Merge)
	v.MaxMoves = 1
	wantRanges(t, Plan(v), Merge, 2)

	if moves := newWorld(t, coldView(100), 1).plan(); moves[maxMerges-1].Kind != Merge {
		t.Errorf("fewer than %d merges among 100 cold ranges", maxMerges)
	}
}

func TestCanDrain(t *testing.T) {
	for _, tc := range []struct {
		nodes string
		node  kv.NodeID
		want  string // part of the error; empty for none
	}{
		{"LLLL", 1, ""},
		{"LLLo", 1, ""},
		{"dLLL", 1, ""},
		{"LLxL", 3, ""},
		{"LL", 1, ""},
		{"LLLxx", 4, ""},
		{"L", 1, "add 1 node first"},
		{"LLL", 1, "ranges need 3 replicas, and it would leave only 2 nodes"},
		{"LLx", 3, "add 1 node first, or lower the replication factor from 3 to 1"},
		{"LLdx", 1, "add 2 nodes first"},
		{"LLL", 7, "node 7 is not in the cluster"},
	} {
		err := CanDrain(viewOf(tc.nodes), tc.node)
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("node %d of %s: got %v, want %q", tc.node, tc.nodes, err, tc.want)
		}
	}
}
