package store

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// comparer orders keys bytewise, and shows Pebble where a version's timestamp
// begins so that Bloom filters work on user keys. Its name is stored.
//
// Split needs a key's first byte, so tables cannot be given synthetic prefixes,
// and pebble.CheckComparer, which asks for that, does not pass.
var comparer = &pebble.Comparer{
	Name:                 "shardd.v1",
	Compare:              bytes.Compare,
	Equal:                bytes.Equal,
	ComparePointSuffixes: bytes.Compare,
	CompareRangeSuffixes: bytes.Compare,
	AbbreviatedKey:       pebble.DefaultComparer.AbbreviatedKey,
	FormatKey:            pebble.DefaultComparer.FormatKey,
	Split:                PrefixLen,
	ImmediateSuccessor:   appendSuccessor,
	Separator:            appendSeparator,
	// Only a table's last index key is a successor, so a short one would save nothing.
	Successor: func(dst, a []byte) []byte { return append(dst, a...) },
}

// appendSeparator appends a short index key for the block that ends with a, where the next begins
// with b. Whole keys would make the index of long keys as large as their data.
func appendSeparator(dst, a, b []byte) []byte {
	shortened := pebble.DefaultComparer.Separator(dst, a, b)
	if key := shortened[len(dst):]; PrefixLen(key) < len(key) { // it would pass for a version
		return append(dst, a...)
	}
	return shortened
}

// blobBytes is the least size of a value that goes to a blob file.
const blobBytes = 128

// engineSetup is all that is needed to start the Pebble library on a directory.
type engineSetup struct {
	config  Options
	strict  *strictFS
	dir     directory
	lock    *pebble.Lock // nil until the directory has been locked
	monitor *damageMonitor
}

func newEngineSetup(path string, o Options) engineSetup {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	strict := &strictFS{FS: cmp.Or(o.FS, vfs.Default)}
	dir := directory{strict, path}
	return engineSetup{config: o, strict: strict, dir: dir, monitor: newDamageMonitor(dir, o.Logger)}
}

func (s *engineSetup) pebbleOptions(fs vfs.FS) *pebble.Options {
	cache := cmp.Or(s.config.CacheBytes, DefaultCacheBytes)
	log := s.config.Logger
	options := &pebble.Options{
		FS:                 blobGuardFS{fs},
		Lock:               s.lock,
		MaxOpenFiles:       s.config.MaxOpenFiles,
		Comparer:           comparer,
		FormatMajorVersion: pebble.FormatValueSeparation,
		Logger:             pebbleLogger{log},
		CacheSize:          cache,
		// An insert's cost is mostly CPU cache misses, which grow with the memtable's size. But
		// each flush adds blob files, and a compaction's cost for a key grows with their number.
		// Pebble takes the memtables' memory out of the block cache.
		MemTableSize: uint64(min(max(cache/16, 4<<20), 32<<20)),
		// A write stall stops every Raft group at once, so allow many memtables before stalling.
		MemTableStopWritesThreshold: 8,
		L0CompactionThreshold:       16,
		L0StopWritesThreshold:       stopSublevels,
		// Pebble counts a level's blob values in its size, so the level's tables are far smaller.
		LBaseMaxBytes: 256 << 20,
		// A compaction that rewrites values takes many seconds, and level 0 must drain
		// meanwhile.
		CompactionConcurrencyRange: func() (int, int) { return 1, max(3, runtime.GOMAXPROCS(0)/2) },
		// Space under a range deletion comes back only after a flush.
		FlushDelayDeleteRange: 30 * time.Second,
	}
	options.TargetFileSizes[0] = 8 << 20
	// Compactions triggered by reads or by tombstone density repeatedly merge one small table
	// into many, so both are off. Writes trigger enough compactions, and the reclaimer handles
	// an idle engine.
	options.Experimental.ReadSamplingMultiplier = -1
	options.Experimental.TombstoneDenseCompactionThreshold = -1
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	// Large values stay in the blob file that a flush wrote, and compactions move only their
	// keys. Values are rewritten once enough of a blob file is garbage, or once a table refers
	// to too many blob files.
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: blobBytes, MaxBlobReferenceDepth: 2000, RewriteMinimumAge: time.Minute, TargetGarbageRatio: 0.3}
	}
	// Raft entries and locks are short-lived and would fill blob files with garbage, so their
	// values stay in the tables.
	options.Experimental.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(bytes.Compare,
		pebble.KeyRange{Start: []byte{0}, End: []byte{userPrefix}}, pebble.SpanPolicy{ValueStoragePolicy: pebble.ValueStorageLowReadLatency})
	options.Experimental.ShortAttributeExtractor = func(_ []byte, _ int, value []byte) (pebble.ShortAttribute, error) {
		return pebble.ShortAttribute(Flags(value)), nil
	}
	options.EventListener = &pebble.EventListener{
		WriteStallBegin: func(stall pebble.WriteStallBeginInfo) {
			log.Warn("writes wait for the engine to catch up", "reason", stall.Reason)
		},
		BackgroundError: s.monitor.background,
		FlushEnd: func(flush pebble.FlushInfo) {
			if flush.Err != nil && !s.strict.armed.Load() {
				exitIfDamaged(s.monitor.observe(flush.Err))
			}
		},
		// The default handler ends the process. That is not needed, since the operation that met
		// the corruption also gets the error.
		DataCorruption: func(pebble.DataCorruptionInfo) {},
	}
	options.EnsureDefaults()
	return options
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return: Pebble would report a failed sync as a success.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok && outOfDescriptors(err) {
			cause = err
		}
	}
	fatal(cause)
}
