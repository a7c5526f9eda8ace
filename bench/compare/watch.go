package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/bench"
)

// drainTimeout is how long watchers may take, after the last put, to get all changes.
const drainTimeout = time.Minute

// watchable is a client that can watch keys.
type watchable interface {
	// watch calls begun once it will miss no write, and then changed with each new value, until ctx ends.
	watch(ctx context.Context, from, to []byte, begun func(), changed func(value []byte)) error
}

func (s shardd) watch(ctx context.Context, from, to []byte, begun func(), changed func([]byte)) error {
	for event, err := range s.Watch(ctx, from, to) {
		if err != nil {
			return err
		}
		begun()
		for _, change := range event.Changes {
			changed(change.Value)
		}
	}
	return nil
}

func (e etcd) watch(ctx context.Context, from, to []byte, begun func(), changed func([]byte)) error {
	for response := range e.client.Watch(ctx, string(from), clientv3.WithRange(string(to)), clientv3.WithCreatedNotify()) {
		if err := response.Err(); err != nil {
			return err
		}
		begun()
		for _, event := range response.Events {
			changed(event.Kv.Value)
		}
	}
	return ctx.Err()
}

// delivery is what some watchers got of a phase's puts, those of its warm-up too.
type delivery struct {
	// Rate counts from the first put to the last change.
	Rate float64 `json:"changes_per_second"`
	// A lag runs from the start of a put to its change, and so includes the put itself.
	LagP50 bench.Millis `json:"lag_p50_ms"`
	LagP99 bench.Millis `json:"lag_p99_ms"`
	LagMax bench.Millis `json:"lag_max_ms"`
}

// audience is the watchers of one phase. As a store, it writes the time into each value.
type audience struct {
	bench.Store
	began           time.Time
	puts, delivered atomic.Int64

	mu   sync.Mutex
	lags *hdrhistogram.Histogram // in microseconds
}

func (a *audience) Put(ctx context.Context, key, value []byte) error {
	binary.BigEndian.PutUint64(value, uint64(time.Since(a.began)))
	a.puts.Add(1)
	return a.Store.Put(ctx, key, value)
}

func (a *audience) changed(value []byte) {
	lag := time.Since(a.began) - time.Duration(binary.BigEndian.Uint64(value))
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.lags.RecordValue(min(lag.Microseconds(), a.lags.HighestTrackableValue())) // it is within bounds
	a.delivered.Add(1)
}

// watchedSpans divides a dataset's keys among n spans, no two of which touch.
func watchedSpans(data bench.Dataset, n int) (spans [][2][]byte, err error) {
	cuts, err := data.Cuts(n)
	start := []byte(data.Prefix)
	for _, cut := range append(cuts, data.Prefix+"~") {
		end := append([]byte(cut), 0xff)
		end[len(cut)-1]--
		spans = append(spans, [2][]byte{start, end})
		start = []byte(cut)
	}
	return spans, err
}

// runWatched runs a phase of puts while watchers share all keys, and fails unless each put is delivered once.
func (r *rig) runWatched(ctx context.Context, t trial) (s sample, err error) {
	spans, err := watchedSpans(t.dataset(), t.Watchers)
	if err != nil {
		return s, err
	}
	a := &audience{Store: r.db, began: time.Now(), lags: hdrhistogram.New(1, time.Hour.Microseconds(), 3)}
	driver, err := bench.NewDriver(a, t.dataset(), r.progress)
	if err != nil {
		return s, err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	watchers, watching := errgroup.WithContext(watching)
	var starting sync.WaitGroup
	for _, span := range spans {
		starting.Add(1)
		begun := sync.OnceFunc(starting.Done)
		watchers.Go(func() error {
			defer begun()
			return r.db.(watchable).watch(watching, span[0], span[1], begun, a.changed)
		})
	}
	starting.Wait()

	began := time.Now()
	s.Result, err = driver.Run(watching, t.Phase)
	for limit := time.Now().Add(drainTimeout); a.delivered.Load() < a.puts.Load() && watching.Err() == nil && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	seconds := time.Since(began).Seconds()
	stop()
	if failure := watchers.Wait(); failure != nil && !errors.Is(failure, context.Canceled) {
		return s, fmt.Errorf("a watcher failed: %w", failure)
	}
	if err == nil && s.Errors == 0 && a.delivered.Load() != a.puts.Load() {
		err = fmt.Errorf("watchers got %d changes of %d puts", a.delivered.Load(), a.puts.Load())
	}
	lag := func(percent float64) bench.Millis { return bench.Millis(a.lags.ValueAtQuantile(percent)) / 1000 }
	s.Delivery = delivery{Rate: float64(a.delivered.Load()) / seconds, LagP50: lag(50), LagP99: lag(99), LagMax: lag(100)}
	return s, err
}

// watchRows measures one watcher of everything against none, and a thousand against etcd's.
func (s scale) watchRows() []row {
	plain := s.standard(bench.Put, standardCallers)
	one, many := plain, plain
	one.Watchers = 1
	many.Watchers = min(1000, s.keys)
	return []row{
		{"watch", "Puts with a watcher of everything", []trial{one, plain}, all(ratio(1, "none", 0.75), lagsUnder(time.Second))},
		{"watchers", "A thousand watchers of separate spans", []trial{many, many.onEtcd()}, deliversAsFast},
	}
}

func lagsUnder(limit time.Duration) judge {
	return func(m []measurement) []finding {
		p99 := m[0].median(func(s sample) float64 { return float64(s.Delivery.LagP99) })
		most := m[0].median(func(s sample) float64 { return float64(s.Delivery.LagMax) })
		return []finding{{fmt.Sprintf("a lag of %.0f ms at p99, and at most %.0f", p99, most), fmt.Sprint("under ", limit), most < float64(limit.Milliseconds())}}
	}
}

func deliversAsFast(m []measurement) []finding {
	both := func(figure func(delivery) float64) (ours, theirs float64) {
		of := func(s sample) float64 { return figure(s.Delivery) }
		return m[0].median(of), m[1].median(of)
	}
	ours, theirs := both(func(d delivery) float64 { return d.Rate })
	ourP50, theirP50 := both(func(d delivery) float64 { return float64(d.LagP50) })
	ourP99, theirP99 := both(func(d delivery) float64 { return float64(d.LagP99) })
	return []finding{
		{fmt.Sprintf("%.2fx etcd: %s against %s changes a second", ours/theirs, bench.FormatRate(ours), bench.FormatRate(theirs)), "1x", ours >= theirs},
		{Figure: fmt.Sprintf("a lag of %.0f ms at p50 and %.0f at p99, against %.0f and %.0f", ourP50, ourP99, theirP50, theirP99)},
	}
}
