package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/monitor/dashboard"
	"github.com/shardd/shardd/internal/tools/demo"
	"github.com/shardd/shardd/router"
)

const (
	textWidth = 78
	// plainInterval is how often the summary is printed when the output is not a terminal.
	plainInterval = 2 * time.Second
	// eventsPerFrame keeps a burst from pushing the story off the screen.
	eventsPerFrame = 3
)

// Terminal controls. With wrapping off, a line takes one row however narrow the window.
const (
	eraseFooter = "\x1b[3A\r\x1b[J"
	wrapOff     = "\x1b[?7l"
	wrapOn      = "\x1b[?7h"
	bold        = "\x1b[1m%s\x1b[22m"
	coloured    = "\x1b[97;48;5;%dm%s\x1b[m"
)

// nodeColours is the terminal colours closest to the dashboard's colours for nodes.
var nodeColours = []int{26, 29, 97, 162, 64, 60, 136, 31, 166, 54, 22, 94, 18, 89, 240, 100}

// narrator prints the demo's frames, one at a time. On a terminal it redraws a footer of three
// rows below the text, and otherwise it prints a summary every plainInterval.
type narrator struct {
	out              io.Writer
	terminal, colour bool
	footerShown      bool
	summarized       time.Duration
	// waiting is why the story waited at the last frame, if it did.
	waiting string
}

func newNarrator() *narrator {
	terminal := isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
	return &narrator{out: os.Stdout, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == "", summarized: -plainInterval}
}

func (n *narrator) show(f demo.Frame) error {
	var b strings.Builder
	if n.footerShown {
		b.WriteString(eraseFooter)
	}
	for i, e := range f.Events {
		if i == eventsPerFrame {
			fmt.Fprintf(&b, "  - and %d more\n", len(f.Events)-i)
			break
		}
		fmt.Fprintf(&b, "  - %s (%s)\n", e.Text, e.Reason)
	}
	if c := f.Chapter; c != nil {
		title := c.Title
		if c.Number > 0 {
			title += fmt.Sprintf(" (%d of %d)", c.Number, c.Of)
		}
		if n.terminal {
			title = fmt.Sprintf(bold, title)
		}
		fmt.Fprintf(&b, "\n== %s\n%s\n", title, wrap(c.Text, textWidth))
	}
	if f.Waiting != "" && f.Waiting != n.waiting {
		fmt.Fprintf(&b, "\n%s\n", f.Waiting)
	}
	n.waiting = f.Waiting
	n.footerShown = n.terminal
	if n.terminal {
		fmt.Fprintf(&b, "\n%s%s\n%s\n%s", wrapOff, n.strip(f.View), summary(f), wrapOn)
	} else if f.Elapsed-n.summarized >= plainInterval {
		n.summarized = f.Elapsed
		fmt.Fprintln(&b, summary(f))
	}
	_, err := io.WriteString(n.out, b.String())
	return err
}

func wrap(text string, width int) string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}

// strip draws the keyspace, with each range's leader.
func (n *narrator) strip(v *dashboard.View) string {
	var b strings.Builder
	used := 0
	for _, c := range v.Columns {
		width := int(math.Round((c.Left+c.Width)*textWidth)) - used
		if width < 2 {
			continue
		}
		used += width
		var leader router.NodeID
		label := "?"
		for node, held := range c.Held {
			if held.Leaders > 0 && node > leader {
				leader = node
				label = fmt.Sprint("n", node)
			}
		}
		if len(label) >= width {
			label = ""
		}
		text := fmt.Sprintf("%-*s", width-1, strings.Repeat(" ", (width-1-len(label))/2)+label)
		if n.colour && leader != 0 {
			b.WriteString(fmt.Sprintf(coloured, nodeColours[int(leader-1)%len(nodeColours)], text) + " ")
		} else {
			b.WriteString(text + "|")
		}
	}
	return b.String()
}

func summary(f demo.Frame) string {
	rate := 0.0
	if samples := f.View.Samples; len(samples) > 0 {
		rate = samples[len(samples)-1].Writes.Rate
	}
	line := fmt.Sprintf("%3.0fs  %s writes  %s/s  %s  leaders:", f.Elapsed.Seconds(),
		humanize.Comma(int64(f.Writes)), humanize.Comma(int64(rate)), counted(f.View.Ranges, "range"))
	for _, node := range f.View.Nodes {
		if node.Up {
			line += fmt.Sprintf(" n%d=%d", node.ID, node.Leaders)
		} else {
			line += fmt.Sprintf(" n%d=%s", node.ID, node.State)
		}
	}
	return line
}
