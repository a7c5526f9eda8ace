package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
	pb "github.com/shardd/shardd/proto/shardd/v1"
)

// figure returns the number after a name, on a page of the node's HTTP port.
func (n *node) figure(path, name string) float64 {
	response, err := http.Get(n.url() + path)
	must(n.t, err)
	page, err := io.ReadAll(response.Body)
	must(n.t, err)
	must(n.t, response.Body.Close())
	value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(string(page))[1], 64)
	must(n.t, err)
	return value
}

// BenchmarkWatchOfManyRanges watches all of many ranges while one is written, and reports the most
// replicas that any node has had awake.
func BenchmarkWatchOfManyRanges(b *testing.B) {
	c := startDefaultCluster(b)
	c.run("split", cuts(*scaleRanges)...).succeeds()
	db := c.dialDefault()
	awaitBalance(b, db, 3, 3)
	awake := func() (most float64) {
		for _, n := range c.nodes {
			most = max(most, n.figure("/metrics", "shardd_replicas_awake"))
		}
		return most
	}
	quietSince := time.Now()
	eventuallyInMinutes(b, "placement has come to rest", func() bool {
		if awake() > 0 {
			quietSince = time.Now()
		}
		return time.Since(quietSince) > 10*time.Second
	})

	next, stop := iter.Pull2(db.Watch(b.Context(), nil, nil))
	defer stop()
	takeChange := func() bool {
		event, err, _ := next()
		must(b, err)
		return len(event.Changes) > 0
	}
	takeChange()
	most := awake()
	for b.Loop() {
		must(b, db.Put(b.Context(), []byte("0"), nil))
		for !takeChange() {
		}
		b.StopTimer()
		most = max(most, awake())
		b.StartTimer()
	}
	b.ReportMetric(most, "awake/node")
	if most > 1 {
		b.Errorf("%v replicas of a node were awake, and one range was written", most)
	}
}

// BenchmarkStoppedWatcher reports how much more live heap a node has while it takes 400 MB, with a
// consumer that has stopped than with none. The consumer uses the public API, so that its router
// is in the node too.
func BenchmarkStoppedWatcher(b *testing.B) {
	const rounds, putsPerRound, valueBytes, limitMB = 100, 1000, 4000, 64
	c := &cluster{t: b}
	n := c.add("--api", "127.0.0.1:0", "--pprof")
	n.start()
	db, value := c.dial(), make([]byte, valueBytes)
	peakMB := func() (peak float64) {
		for range rounds {
			must(b, sched.Each(sched.Real{}, putsPerRound, 64, func(i int) error { return db.Put(b.Context(), fmt.Append(nil, i), value) }))
			peak = max(peak, n.figure("/debug/pprof/heap?gc=1&debug=1", "# HeapAlloc =")/1e6)
		}
		return peak
	}
	var extra float64
	for b.Loop() {
		alone := peakMB()
		ctx, cancel := context.WithCancel(b.Context())
		events, err := n.dialAPI().Watch(ctx, &pb.WatchRequest{})
		must(b, err)
		if !events.Receive() {
			b.Fatal(events.Err())
		}
		extra = max(extra, peakMB()-alone)
		cancel()
	}
	b.ReportMetric(extra, "extra-MB")
	if extra > limitMB {
		b.Errorf("a stopped consumer cost the node %.0f MB, and the limit is %d", extra, limitMB)
	}
}
