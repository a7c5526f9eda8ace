package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/shardd/shardd/internal/demo"
	"github.com/shardd/shardd/router"
)

// How often the demo shows a frame, on a terminal and elsewhere.
const (
	redrawInterval = 500 * time.Millisecond
	plainInterval  = 2 * time.Second
)

func printFrame(f demo.Frame) error {
	_, err := fmt.Println(summary(f))
	return err
}

func summary(f demo.Frame) string {
	led := map[router.NodeID]int{}
	for _, r := range f.Ranges {
		if r.Leader != 0 {
			led[r.Leader]++
		}
	}
	line := fmt.Sprintf("%4.1fs  %s writes  %s/s  %s  leaders:", f.Elapsed.Seconds(),
		humanize.Comma(int64(f.Writes)), humanize.Comma(int64(f.Rate)), counted(len(f.Ranges), "range"))
	for _, node := range slices.Sorted(maps.Keys(led)) {
		line += fmt.Sprintf(" n%d=%d", node, led[node])
	}
	return line
}

// Terminal controls. With wrapping off, a line takes one row however narrow the window.
const (
	cursorUp   = "\x1b[%dA"
	eraseBelow = "\r\x1b[J"
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
)

// screen draws each frame over the last one.
type screen struct{ rows int }

func (s *screen) draw(f demo.Frame) error {
	_, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || height == 0 {
		height = 24
	}
	text, err := renderFrame(f, height-1)
	if err != nil {
		return err
	}
	up := ""
	if s.rows > 0 {
		up = fmt.Sprintf(cursorUp, s.rows)
	}
	s.rows = strings.Count(text, "\n")
	_, err = fmt.Print(up + eraseBelow + wrapOff + text + wrapOn)
	return err
}

// renderFrame leaves out the ranges that do not fit in the given rows, since what has
// scrolled away cannot be drawn over.
func renderFrame(f demo.Frame, rows int) (string, error) {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", summary(f))
	shown := f.Ranges
	if room := rows - 3; len(shown) > room {
		shown = shown[:max(room-1, 0)]
	}
	t := newTable(&b, append(rangeHeader(), "WRITES/S")...)
	for _, r := range shown {
		if err := t.row(append(rangeCells(r.RangeInfo), humanize.Comma(int64(r.Rate)))...); err != nil {
			return "", err
		}
	}
	err := t.flush()
	if hidden := len(f.Ranges) - len(shown); hidden > 0 {
		fmt.Fprintf(&b, "and %d more\n", hidden)
	}
	return b.String(), err
}
