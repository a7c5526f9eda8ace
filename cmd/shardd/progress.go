package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

// progressLine tells standard error how far long work has got. On a terminal it rewrites one
// line. Otherwise it prints a line every few seconds, and so nothing for short work. It is
// used by one goroutine at a time.
type progressLine struct {
	terminal bool
	last     time.Time
	shown    bool
}

func newProgressLine() *progressLine {
	return &progressLine{terminal: isTerminal(os.Stderr), last: time.Now()}
}

// update takes the counts so far. A total of zero is not known.
func (p *progressLine) update(stage string, keys, bytes, totalBytes int64) {
	interval, format := 5*time.Second, "%s\n"
	if p.terminal {
		interval, format = 200*time.Millisecond, "\r%s\x1b[K"
	}
	if time.Since(p.last) < interval {
		return
	}
	p.last = time.Now()
	p.shown = true
	text := fmt.Sprintf("%s: %s", stage, amount(keys, bytes))
	if totalBytes > 0 {
		text += fmt.Sprintf(", %d%%", min(100, 100*bytes/totalBytes))
	}
	fmt.Fprintf(os.Stderr, format, text)
}

// clear makes room for the result.
func (p *progressLine) clear() {
	if p.terminal && p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// amount renders keys and their size, as in "1,024 keys, 2.0 MiB".
func amount(keys, bytes int64) string {
	return counted(int(keys), "key") + ", " + humanize.IBytes(uint64(bytes))
}
