package admin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

func replica(id kv.RangeID, generation kv.Generation, start, end string) api.ReplicaStatus {
	span := kv.Span{Start: []byte(start), End: []byte(end)}
	return api.ReplicaStatus{Route: api.Route{Desc: &kv.Descriptor{ID: id, Generation: generation, Span: span}}}
}

func TestCombineKeepsTheNewestRangeForEachKey(t *testing.T) {
	type replicas = []api.ReplicaStatus
	system := replica(kv.SystemRange, 1, "", "")
	for name, c := range map[string]struct {
		replicas replicas
		holders  string // of "a", "m" and "z"
		missing  string
	}{
		"a replica lags behind a split":              {replicas{system, replica(2, 1, "", ""), replica(2, 2, "", "m"), replica(3, 2, "m", "")}, "233", ""},
		"only the right half has reported the split": {replicas{system, replica(2, 1, "", ""), replica(3, 2, "m", "")}, "-33", `[min, "m")`},
		"a stale replica outlives a merge":           {replicas{system, replica(2, 3, "", ""), replica(3, 2, "m", "")}, "222", ""},
		"a stale replica starts at a newer cut":      {replicas{system, replica(2, 4, "", "m"), replica(3, 2, "m", ""), replica(4, 4, "m", "")}, "244", ""},
		"a gap in the middle":                        {replicas{system, replica(2, 2, "", "b"), replica(4, 3, "n", "")}, "2-4", `["b", "n")`},
		"a gap at the end":                           {replicas{system, replica(2, 2, "", "m")}, "2--", `["m", max)`},
		"no user range":                              {replicas{system}, "---", "[min, max)"},
		"no system range":                            {replicas{replica(2, 1, "", "")}, "222", "system range"},
	} {
		for range 2 {
			slices.Reverse(c.replicas)
			view, holders := Combine([]*Report{nil, {Replicas: c.replicas}}), ""
			for _, key := range []string{"a", "m", "z"} {
				if r := view.At([]byte(key)); r != nil {
					holders += fmt.Sprint(r.Route.Desc.ID)
				} else {
					holders += "-"
				}
			}
			err := view.Complete()
			if holders != c.holders || (err == nil) != (c.missing == "") || !strings.Contains(fmt.Sprint(err), c.missing) {
				t.Errorf("%s: got %s and %v; want %s, missing %s", name, holders, err, c.holders, c.missing)
			}
		}
	}
}

func TestBestReportWins(t *testing.T) {
	report := func(generation kv.Generation, term kv.Term, leading bool, applied kv.Index) *Report {
		r := replica(2, generation, "", "")
		r.Route.Term, r.Leading, r.Applied = term, leading, applied
		return &Report{Replicas: []api.ReplicaStatus{r}}
	}
	rising := []*Report{report(1, 5, false, 8), report(1, 5, false, 9), report(1, 5, true, 7), report(1, 6, false, 6), report(2, 0, false, 5)}
	for i, best := range rising {
		for _, worse := range rising[:i] {
			for _, reports := range [][]*Report{{best, worse}, {worse, best}} {
				if got := Combine(reports).Ranges[0]; got.Applied != best.Replicas[0].Applied {
					t.Errorf("%+v beat %+v", got, best.Replicas[0])
				}
			}
		}
	}
}
