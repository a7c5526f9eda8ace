package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// Data that nobody reads could become corrupt on one replica after another, unnoticed until the
// last copy is needed. The scrubber prevents that by slowly and repeatedly verifying the
// checksums of all tables and blob files.

const (
	// scrubDelay is the wait before the first pass, which lets a restarted node catch up.
	scrubDelay = 5 * time.Minute
	// scrubRest is the time from the end of one pass to the start of the next.
	scrubRest           = 6 * time.Hour
	scrubBytesPerSecond = 4 << 20
	// scrubBurst is how much is read between pauses.
	scrubBurst = 256 << 10
)

// scrubber is the state of the scrubbing goroutine, which alone uses it.
type scrubber struct {
	db      *pebble.DB
	dir     directory
	options sstable.ReaderOptions
	// sincePause is how many bytes have been read since the last pause.
	sincePause int
}

func startScrubber(db *pebble.DB, dir directory, options sstable.ReaderOptions, m *damageMonitor) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &scrubber{db: db, dir: dir, options: options}
	var running sync.WaitGroup
	running.Go(func() {
		for rest := scrubDelay; sleep(ctx, rest) == nil; rest = scrubRest {
			s.pass(ctx, m.background)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// pass verifies every live file, oldest first. It does not pin the files, so it reports an error
// only for a file that the engine has not deleted meanwhile.
func (s *scrubber) pass(ctx context.Context, report func(error)) {
	files := liveFiles(s.db)
	slices.SortFunc(files, func(a, b liveFile) int { return strings.Compare(a.name, b.name) })
	for _, f := range files {
		err := asDamage(f.name, s.verify(ctx, f.name))
		if ctx.Err() != nil {
			return
		}
		if err != nil && slices.Contains(files, f) {
			// One new list accounts for all the files that have been deleted so far.
			files = liveFiles(s.db)
			if slices.Contains(files, f) {
				report(err)
			}
		}
	}
}

func (s *scrubber) verify(ctx context.Context, name string) error {
	file, err := s.dir.openReadable(name)
	if err != nil {
		return err
	}
	paced := pacedReadable{file, func(bytes int) error { return s.pace(ctx, bytes) }}
	if strings.HasSuffix(name, blobSuffix) {
		return verifyBlobFile(paced)
	}
	return verifyTable(paced, s.options)
}

func (s *scrubber) pace(ctx context.Context, bytes int) error {
	s.sincePause += bytes
	if s.sincePause < scrubBurst {
		return nil
	}
	pause := time.Duration(s.sincePause) * time.Second / scrubBytesPerSecond
	s.sincePause = 0
	return sleep(ctx, pause)
}

// pacedReadable calls pace before each read.
type pacedReadable struct {
	objstorage.Readable
	pace func(bytes int) error
}

func (r pacedReadable) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if err := r.pace(len(p)); err != nil {
		return err
	}
	return r.Readable.ReadAt(ctx, p, offset)
}
