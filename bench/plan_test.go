package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPhasesRunInAFixedOrder(t *testing.T) {
	workloads, err := ParseWorkloads("Increment, get", "put,,get")
	must(t, err)
	phases, err := Plan{Dataset: small, Workloads: workloads, Callers: []int{8, 1, 8}, Duration: time.Second}.Phases()
	must(t, err)
	const want = "[put, 8 callers put, 1 caller get, 8 callers get, 1 caller increment, 8 callers increment, 1 caller]"
	if got := fmt.Sprint(phases); got != want {
		t.Errorf("got %s", got)
	}
}

func TestImpossiblePlansAreRefused(t *testing.T) {
	for phrase, spoil := range map[string]func(*Plan){
		"no workload":       func(p *Plan) { p.Workloads = nil },
		"not a workload":    func(p *Plan) { p.Workloads = []Workload{"pot"} },
		"number of callers": func(p *Plan) { p.Callers = []int{0} },
		"number of keys":    func(p *Plan) { p.Keys = 0 },
		"prefix":            func(p *Plan) { p.Prefix = "" },
		"duration":          func(p *Plan) { p.Duration = 0 },
		"the rate":          func(p *Plan) { p.Rate = -1 },
		"smaller values":    func(p *Plan) { p.ValueSize = 1 << 30 },
		"a key for each":    func(p *Plan) { p.Keys = 3 },
		"scan needs":        func(p *Plan) { p.Keys = 99 },
	} {
		p := Plan{Dataset: small, Workloads: []Workload{CAS, Scan}, Callers: []int{4}, Duration: time.Second}
		spoil(&p)
		if _, err := p.Phases(); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}

func TestCutsDivideTheKeysEqually(t *testing.T) {
	cuts, err := Standard().Cuts(4)
	must(t, err)
	if want := []string{".bench/000250000", ".bench/000500000", ".bench/000750000"}; !slices.Equal(cuts, want) {
		t.Errorf("got %q", cuts)
	}
}
