package nonblocking

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// reader takes a line each time that wait returns.
type reader struct {
	wait  func()
	lines []string
}

func (r *reader) Write(line []byte) (int, error) {
	r.wait()
	_, rest, _ := strings.Cut(strings.TrimSpace(string(line)), " msg=")
	r.lines = append(r.lines, rest)
	return len(line), nil
}

func newLog(wait func()) (*slog.Logger, *Handler, *reader) {
	r := &reader{wait: wait}
	h := NewHandler(slog.NewTextHandler(r, nil))
	return slog.New(h), h, r
}

func TestDroppedLinesAreCountedInTheirPlace(t *testing.T) {
	for _, more := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			turns := make(chan struct{})
			log, h, r := newLog(func() { <-turns })
			log.Info("stuck")
			synctest.Wait()
			want := []string{"stuck"}
			for i := range queueRecords + 7 {
				log.With("node", 1).Info("line", "i", i)
				want = append(want, fmt.Sprint("line node=1 i=", i))
			}
			want = append(want[:1+queueRecords], `"log lines were dropped, because the log was not being read fast enough" lines=7`)
			if more {
				turns <- struct{}{}
				synctest.Wait()
				log.Info("more")
				want = append(want, "more")
			}
			close(turns)
			h.Flush()
			if strings.Join(r.lines, "\n") != strings.Join(want, "\n") {
				t.Errorf("%d lines end with %q, want %d that end with %q", len(r.lines), r.lines[len(r.lines)-3:], len(want), want[len(want)-3:])
			}
		})
	}
}

func TestFlushWaitsOnlyForAReaderThatReads(t *testing.T) {
	for perLine, want := range map[time.Duration]time.Duration{
		100 * time.Millisecond: 2 * time.Second, // all 20 lines
		900 * time.Millisecond: flushTimeout,
		time.Hour:              stallTimeout,
	} {
		synctest.Test(t, func(t *testing.T) {
			log, h, _ := newLog(func() { time.Sleep(perLine) })
			began := time.Now()
			for range 20 {
				log.Info("line")
			}
			h.Flush()
			if waited := time.Since(began); waited != want {
				t.Errorf("at %v a line, logging and flushing took %v, want %v", perLine, waited, want)
			}
			time.Sleep(21 * perLine)
		})
	}
}

func TestAQueuedRecordKeepsItsValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, h, r := newLog(func() { time.Sleep(time.Millisecond) })
		nodes := []int{1, 2}
		log.Info("first")
		log.Info("second", "nodes", nodes, slog.Group("g", "nodes", &nodes))
		nodes[0] = 9
		h.Flush()
		if want := `second nodes="[1 2]" g.nodes="&[1 2]"`; r.lines[1] != want {
			t.Errorf("logged %s, want %s", r.lines[1], want)
		}
	})
}
