package readpool

import (
	"sync/atomic"
	"time"
)

const (
	// maxRun is the most reads in a row that go to one worker.
	maxRun = 128
	// runTime is about how long a worker should take over one run of reads.
	runTime = time.Millisecond
	// smoothing is how many batches it takes for the mean time of a read to follow a change.
	smoothing = 8
)

// rotation deals reads to the workers in runs. Reads from the caches cost less than waking a
// worker, so their runs are long. Reads that wait for the disk get short runs, so that the
// waits overlap.
type rotation struct {
	// readTime is the recent mean time of a read, in nanoseconds. Workers update it without a
	// lock, since losing a sample does no harm.
	readTime atomic.Int64

	// The loop owns these: the worker whose run it is, and the reads that it has been dealt.
	worker, dealt int
}

// next runs on the loop, and returns the worker for one more read.
func (r *rotation) next() int {
	if r.dealt == maxRun || time.Duration(r.readTime.Load())*time.Duration(r.dealt) >= runTime {
		r.worker = (r.worker + 1) % workers
		r.dealt = 0
	}
	r.dealt++
	return r.worker
}

// observe runs on a worker, and takes in how long a batch of reads took.
func (r *rotation) observe(reads int, took time.Duration) {
	mean := r.readTime.Load()
	r.readTime.Store(mean + (int64(took)/int64(reads)-mean)/smoothing)
}
