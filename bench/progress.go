package bench

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Progress tells the user how a benchmark is going. A nil one says nothing.
type Progress struct {
	W io.Writer
	// Terminal makes it rewrite one line in place, instead of printing a new one every few
	// seconds.
	Terminal bool
	// Label starts each line.
	Label string
}

// watch prints status periodically from a goroutine of its own, and once more when stop is
// called.
func (p *Progress) watch(status func() string) (stop func()) {
	if p == nil {
		return func() {}
	}
	interval := 5 * time.Second
	erase := ""
	end := "\n"
	if p.Terminal {
		interval = 500 * time.Millisecond
		erase = "\r\x1b[K"
		end = ""
	}
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-time.After(interval):
				fmt.Fprint(p.W, erase, p.Label, status(), end)
			case <-stopped:
				fmt.Fprint(p.W, erase, p.Label, status(), "\n")
				return
			}
		}
	})
	return func() {
		close(stopped)
		watcher.Wait()
	}
}
