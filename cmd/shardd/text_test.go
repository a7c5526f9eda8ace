package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/monitor/dashboard"
	"github.com/shardd/shardd/internal/tools/demo"
	"github.com/shardd/shardd/router"
)

func TestInputAsPeopleTypeIt(t *testing.T) {
	// Zero stands for a refusal.
	for text, want := range map[string]sizeFlag{"64mb": 64e6, " 64 MiB": 64 << 20, "1.5GB": 15e8, "4096": 4096, "0": 0, "-1mb": 0, "10EiB": 0, "": 0} {
		var got sizeFlag
		if err := got.Set(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("size %q: %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]time.Duration{"5": 5 * time.Second, "0.5": time.Second / 2, "1m 30S": 90 * time.Second, "-1s": 0, "inf": 0, "": 0} {
		var got durationFlag
		if err := got.Set(text); time.Duration(got) != want || (err == nil) != (want != 0) {
			t.Errorf("duration %q: %v, %v", text, &got, err)
		}
	}
	for text, want := range map[string]router.NodeID{"2": 2, "n2": 2, "N12": 12, " node 2": 2, "node-2": 2, "0": 0, "n": 0, "-2": 0, "nn2": 0} {
		if got, err := parseNode(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("node %q: %d, %v", text, got, err)
		}
	}
}

func TestCellsCannotBeMisread(t *testing.T) {
	for text, want := range map[string]string{
		"two words": `two words`, "日本": `日本`, "": openEnd, openEnd: `"(max)"`, `"a"`: `"\"a\""`,
		"a ": `"a "`, "a  b": `"a  b"`, "a\u202eb": `"a\u202eb"`, "\xc3": `"\xc3"`,
	} {
		if got := cellOr([]byte(text), openEnd); got != want {
			t.Errorf("%q is shown as %s, want %s", text, got, want)
		}
	}
}

func TestUnknownOutcomeHasItsOwnStatus(t *testing.T) {
	if got := exitStatus(fmt.Errorf("splitting: %w", router.ErrUnknownOutcome)); got != 3 {
		t.Errorf("status %d", got)
	}
}

func TestDemoFooterIsDrawnOverWhole(t *testing.T) {
	for _, ranges := range []int{1, 7, 80} {
		view := &dashboard.View{Ranges: ranges}
		for i := range ranges {
			width := 1 / float64(ranges)
			view.Columns = append(view.Columns, dashboard.Column{Left: float64(i) * width, Width: width, Held: map[router.NodeID]dashboard.Holding{12: {Leaders: 1}}})
		}
		var out strings.Builder
		n := &narrator{out: &out, terminal: true}
		if strip := n.strip(view); len(strip) > textWidth || len(strip) < textWidth-1 {
			t.Errorf("%d ranges are drawn as %q", ranges, strip)
		}
		err := errors.Join(n.show(demo.Frame{View: view}), n.show(demo.Frame{View: view}))
		if first, _, erased := strings.Cut(out.String(), eraseFooter); err != nil || !erased || strings.Count(first, "\n") != 3 {
			t.Errorf("two frames are %q (%v)", &out, err)
		}
	}
}
