package bench

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// maxLatency is the largest latency that a histogram records. Longer ones count as this.
const maxLatency = time.Hour

// recorder gathers the outcomes of a phase from the callers' goroutines. They share one locked
// histogram for each processor. One for each caller would take 180 KB apiece, and miss the CPU
// cache on every call.
type recorder struct {
	phase      Phase
	stripes    []stripe
	errors     atomic.Int64
	missed     int64
	firstError string // written only by the caller that raises errors to 1
}

type stripe struct {
	sync.Mutex
	micros *hdrhistogram.Histogram
	ops    int64
	// seconds counts ops by the second in which they were answered.
	seconds []int64
}

func newRecorder(p Phase) *recorder {
	r := &recorder{phase: p, stripes: make([]stripe, min(p.Callers, runtime.GOMAXPROCS(0)))}
	for i := range r.stripes {
		r.stripes[i].micros = newHistogram()
	}
	return r
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, maxLatency.Microseconds(), 3) }

// success records a call, given its start and end as times since the warm-up began. A call that
// is answered after the phase ends does not count in the rate. Its latency does count, or a
// stall at the end would go unseen.
func (r *recorder) success(caller int, began, ended time.Duration) {
	if ended <= r.phase.Warmup {
		return
	}
	s := &r.stripes[caller%len(r.stripes)]
	s.Lock()
	defer s.Unlock()
	_ = s.micros.RecordValue(min(ended-began, maxLatency).Microseconds()) // always in range
	if ended <= r.phase.Warmup+r.phase.Duration {
		s.ops++
		second := int((ended - r.phase.Warmup - 1) / time.Second)
		for len(s.seconds) <= second {
			s.seconds = append(s.seconds, 0)
		}
		s.seconds[second]++
	}
}

// unsent records calls that were never made, with the time that they had waited by
// now. It is called once the callers have returned.
func (r *recorder) unsent(calls int64, due, now time.Duration) {
	r.missed += calls
	_ = r.stripes[0].micros.RecordValues(min(max(now-due, 0), maxLatency).Microseconds(), calls) // always in range
}

// failure records a failed call, in the warm-up too.
func (r *recorder) failure(err error) {
	if r.errors.Add(1) == 1 {
		r.firstError = err.Error()
	}
}

func (r *recorder) counts() (ops, errors int64) {
	for i := range r.stripes {
		s := &r.stripes[i]
		s.Lock()
		ops += s.ops
		s.Unlock()
	}
	return ops, r.errors.Load()
}

// result may be called once the callers have returned.
func (r *recorder) result() Result {
	micros := newHistogram()
	each := make([]int64, r.phase.Duration/time.Second)
	for i := range r.stripes {
		micros.Merge(r.stripes[i].micros)
		for second, ops := range r.stripes[i].seconds {
			if second < len(each) {
				each[second] += ops
			}
		}
	}
	at := func(percentile float64) Millis { return Millis(micros.ValueAtPercentile(percentile)) / 1000 }
	ops, errors := r.counts()
	seconds := r.phase.Duration.Seconds()
	return Result{
		Workload: r.phase.Workload, Callers: r.phase.Callers, Offered: r.phase.Rate, Seconds: seconds,
		Ops: ops, Rate: float64(ops) / seconds, EachSecond: each, Unsent: r.missed,
		P50: at(50), P99: at(99), P999: at(99.9), Max: at(100),
		Errors: errors, FirstError: r.firstError,
	}
}
