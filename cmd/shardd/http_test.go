//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/bench"
	"github.com/shardd/shardd/internal/monitor/dashboard"
)

func (n *node) get(path string) (status int, body []byte) {
	n.t.Helper()
	response, err := http.Get(n.url() + path)
	must(n.t, err)
	body, err = io.ReadAll(response.Body)
	must(n.t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, body
}

func (n *node) view(query string) (v dashboard.View) {
	n.t.Helper()
	_, body := n.get(dashboard.ViewPath + query)
	must(n.t, json.Unmarshal(body, &v))
	return v
}

func TestProfilesAreServedOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t}
	for want, n := range map[int]*node{http.StatusNotFound: c.add(), http.StatusOK: c.add("--pprof")} {
		n.start()
		if got, _ := n.get("/debug/pprof/heap"); got != want {
			t.Errorf("with %v: %d", n.flags, got)
		}
	}
}

func TestEveryNodeTellsWhatHappenedAndWhy(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	told := func(n *node, lines ...string) {
		t.Helper()
		eventually(t, fmt.Sprintf("the dashboard says %q", lines), func() bool {
			feed := fmt.Sprint(n.view("").Events)
			for _, line := range lines {
				if count := strings.Count(feed, line); count > 1 {
					t.Fatalf("%q is told %d times in %s", line, count, feed)
				} else if count == 0 {
					return false
				}
			}
			return true
		})
	}
	c.run("transfer", "a", "3").succeeds()
	c.run("split", "m").succeeds()
	c.run("merge", "m").succeeds()
	c.run("transfer", "a", "2").succeeds()
	for _, n := range c.nodes {
		told(n, "Node 3 joined", `Range 2 split at "m", making range 3 asked for by a user`, "Range 2 absorbed range 3 asked for by a user",
			"handed the lead of range 2 to node 3 asked for by a user", "handed the lead of range 2 to node 2 asked for by a user")
	}

	// A node counts its events afresh after a restart, and an open page must not miss them.
	watcher, restarted := c.nodes[0], c.nodes[1]
	restarted.kill()
	eventually(t, "the page shows it down", func() bool { return strings.Contains(fmt.Sprint(watcher.view("").Alerts), "under-replicated") })
	restarted.start()
	eventually(t, "it leads", func() bool { return c.run("transfer", "a", restarted.id()).wait() == exitDone })
	c.run("split", "n").succeeds()
	told(watcher, `Range 2 split at "n"`, `Range 2 split at "m"`)
}

// BenchmarkOpenDashboard reports the share of the standard workload's puts that is lost
// to a page's refreshes. The machine's speed drifts by far more, so a short stretch
// around each refresh is held against those just before and after it. Its figures are
// in docs/dashboard.md.
func BenchmarkOpenDashboard(b *testing.B) {
	for _, ranges := range []int{48, 10_000} {
		b.Run(fmt.Sprint("ranges-", ranges), func(b *testing.B) {
			c := startCluster(b, 3)
			puts := c.putForever(ranges)
			pause := time.Duration(c.nodes[0].view("").Wait) * time.Millisecond
			time.Sleep(10 * time.Second) // every range has woken by then
			stretch := func(do func()) (done, seconds float64) {
				began, before := time.Now(), puts.Load()
				do()
				time.Sleep(pause/6 - time.Since(began))
				return float64(puts.Load() - before), time.Since(began).Seconds()
			}
			var lost, squares float64
			began, before := time.Now(), puts.Load()
			for b.Loop() {
				first, firstTook := stretch(func() {})
				open, openTook := stretch(func() { c.nodes[0].get(dashboard.ViewPath + "?range=2") })
				last, lastTook := stretch(func() {})
				missing := (first+last)/(firstTook+lastTook)*openTook - open
				lost, squares = lost+missing, squares+missing*missing
				time.Sleep(pause * 2 / 3)
			}
			rate := float64(puts.Load()-before) / time.Since(began).Seconds()
			all := rate * pause.Seconds() * float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rate, "puts/s")
			b.ReportMetric(100*lost/all, "%lost")
			b.ReportMetric(100*math.Sqrt(squares-lost*lost/float64(b.N))/all, "%standard-error")
		})
	}
}

// putForever cuts the standard dataset into ranges, and counts puts to it until the test ends.
func (c *cluster) putForever(ranges int) *atomic.Int64 {
	data, db := bench.Standard(), c.dial()
	keys, err := data.Cuts(ranges)
	must(c.t, err)
	c.run("split", keys...).succeeds()
	awaitBalance(c.t, db, 3, 3)
	var (
		puts    atomic.Int64
		callers errgroup.Group
	)
	for i := range 512 {
		callers.Go(func() error {
			value, random := make([]byte, data.ValueSize), rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)})
			for c.t.Context().Err() == nil {
				_, _ = random.Read(value)
				if err := db.Put(context.Background(), fmt.Appendf(nil, "%s%09d", data.Prefix, rand.N(data.Keys)), value); err != nil {
					return err
				}
				puts.Add(1)
			}
			return nil
		})
	}
	c.t.Cleanup(func() { must(c.t, callers.Wait()) })
	return &puts
}
