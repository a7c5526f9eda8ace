package replica

import (
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
)

func TestMaxTimestampNeverFalls(t *testing.T) {
	var ts timestamps
	ts.observe(10)
	ts.initialize(kv.OracleTS(5).Timestamp())
	ts.allocate(3)
	ts.observe(7)
	want := kv.OracleTS(10).Timestamp()
	want.Logical += 3
	if ts.max != want {
		t.Errorf("max is %v, want %v", ts.max, want)
	}
	ts.observe(11)
	if want := kv.OracleTS(11).Timestamp(); ts.max != want {
		t.Errorf("after a later read, max is %v, want %v", ts.max, want)
	}
}

func TestASplitInheritsOnlyAnInitializedTimestamp(t *testing.T) {
	var ts timestamps
	above := kv.OracleTS(10).Timestamp()
	for _, step := range []struct {
		name string
		do   func()
		want kv.Timestamp
	}{
		{"a read before the oracle has answered", func() { ts.observe(3) }, kv.Timestamp{}},
		{"the oracle's answer", func() { ts.initialize(above) }, above},
		{"a merge", ts.invalidate, kv.Timestamp{}},
	} {
		step.do()
		if got := ts.inheritance(); got != step.want {
			t.Errorf("after %s, a split inherits %v, want %v", step.name, got, step.want)
		}
	}
}

// heldOracle answers when the test says so.
type heldOracle struct{ answer func(kv.OracleTS, error) }

func (o *heldOracle) request(done func(kv.OracleTS, error)) { o.answer = done }

func TestAnAgeMarkCoversOnlyLaterReads(t *testing.T) {
	var marks ageMarks
	var oracle heldOracle
	written := kv.OracleTS(4).Timestamp()
	marks.writtenBefore(5)
	if !marks.needRefresh(written) {
		t.Error("a read of unmarked writes asks for no mark")
	}
	marks.request(oracle.request, written, func(ranges.AgeMark, error) {})
	oracle.answer(10, nil)
	if early, late := marks.writtenBefore(9), marks.writtenBefore(11); early != (kv.Timestamp{}) || late != written {
		t.Errorf("a mark at 10 gives %v to a read at 9, and %v to one at 11", early, late)
	}
	if marks.needRefresh(written) {
		t.Error("a mark is asked for though nothing has been written")
	}
}

func TestAnAgeMarkFromBeforeAMergeIsDropped(t *testing.T) {
	var marks ageMarks
	var oracle heldOracle
	marks.request(oracle.request, kv.OracleTS(4).Timestamp(), func(ranges.AgeMark, error) { t.Error("the mark was delivered") })
	marks.reset()
	oracle.answer(10, nil)
	if got := marks.writtenBefore(11); got != (kv.Timestamp{}) {
		t.Errorf("the mark still vouches for %v", got)
	}
}
