package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/demo"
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

func TestFrameFitsTheScreen(t *testing.T) {
	frame := demo.Frame{Ranges: make([]demo.Range, 16)}
	for rows, ending := range map[int]string{19: " 0\n", 18: "and 2 more\n", 5: "and 15 more\n"} {
		text, err := renderFrame(frame, rows)
		if err != nil || strings.Count(text, "\n") != rows || !strings.HasSuffix(text, ending) {
			t.Errorf("in %d rows (%v):\n%s", rows, err, text)
		}
	}
}
