package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
)

// A replay reads all that a damaged directory still holds and repeats it as writes, oldest
// first: the tables from the bottom level up, and then the write-ahead logs. It reads each file
// separately, since a merging iterator could not get past a bad block in one file without
// skipping the keys of the other files.

// sink takes a replay's writes.
type sink interface {
	Setter
	Delete(key []byte)
	Clear(Extent)
}

// replay is one pass over a damaged directory. It runs on the salvage's goroutine.
type replay struct {
	dir     directory
	options sstable.ReaderOptions
	sink    sink
	// synced is the directory's inventory, if that can be read.
	synced []syncedFile
	// flaws is what has been found wrong so far, once for each file.
	flaws []Flaw
	// err is the first failure that says nothing about the files, such as lack of permission.
	err error
}

// recordFlaw records that a file has a fault, and returns the file's Flaw. An error that is not
// damage goes to r.err instead.
func (r *replay) recordFlaw(file string, err error) *Flaw {
	if errors.Is(err, syscall.EIO) { // a salvage has no better way to read a bad sector
		err = damagef(file, "cannot be read (%v)", err)
	}
	found, ok := errors.AsType[damage](asDamage(file, err))
	if !ok {
		r.err = err
		return &Flaw{}
	}
	i := slices.IndexFunc(r.flaws, func(f Flaw) bool { return f.File == found.file })
	if i < 0 {
		i = len(r.flaws)
		r.flaws = append(r.flaws, Flaw{File: found.file, Cause: found.cause})
	}
	return &r.flaws[i]
}

func (r *replay) run() error {
	names, err := r.dir.fs.List(r.dir.join(engineDir))
	if err != nil {
		return err
	}
	for _, f := range r.synced {
		names = append(names, f.name)
		if err := r.dir.verify(f); err != nil {
			r.recordFlaw(engineFile(f.name), err)
		}
	}
	slices.SortFunc(names, byNumber)
	m, err := r.loadManifest(names)
	if err != nil {
		return err
	}
	r.tables(m.db)
	for _, name := range m.logs {
		r.log(name)
	}
	return errors.Join(r.err, m.db.Close())
}

// intact reports whether the file prefix+name has the synced length and checksum that the
// inventory records for name. A file that the inventory does not list counts as intact.
func (r *replay) intact(prefix, name string) bool {
	i := slices.IndexFunc(r.synced, func(f syncedFile) bool { return f.name == name })
	return i < 0 || r.dir.verify(syncedFile{prefix + name, r.synced[i].length, r.synced[i].checksum}) == nil
}

func (r *replay) loadManifest(names []string) (manifest, error) {
	name := currentManifest(names)
	prefixes := []string{"", sparePrefix}
	if !r.intact("", name) && r.intact(sparePrefix, name) {
		slices.Reverse(prefixes)
	}
	for _, prefix := range prefixes {
		contents, err := r.dir.readFile(engineFile(prefix + name))
		var m manifest
		if err == nil {
			m, err = loadManifest(contents, names)
		}
		if err != nil {
			r.recordFlaw(engineFile(prefix+name), err)
			continue
		}
		if !r.intact(prefix, name) {
			r.recordFlaw(engineFile(name), errIncomplete).loseAny()
		}
		return m, nil
	}
	return manifest{}, errors.Join(r.err,
		fmt.Errorf("data directory %s cannot be salvaged: no copy of its MANIFEST can be read, and nothing else says which files hold what", r.dir.path))
}

var errIncomplete = errors.New("a part is missing")

// tables replays the tables of an engine's version.
func (r *replay) tables(db *pebble.DB) {
	version := db.DebugCurrentVersion()
	blobs := newBlobFiles(r.dir, version.BlobFiles.Lookup)
	for _, level := range slices.Backward(version.Levels[:]) {
		for t := range level.All() { // level 0 is in order of age
			fetcher, values := sstable.LoadValBlobContext(&version.BlobFiles, blobs, &t.BlobReferences)
			bounds := t.UserKeyBounds()
			table := tableReplay{
				replay: r, name: engineFile(t.TableBacking.DiskFileNum.String() + tableSuffix),
				smallest: bounds.Start, largest: bounds.End.Key, values: values,
				blobFile: func(value pebble.LazyValue) string { return blobs.name(value.Fetcher.BlobFileID) },
			}
			table.run()
			_ = fetcher.Close()
		}
	}
}

// log replays a write-ahead log.
func (r *replay) log(name string) {
	file := engineFile(name)
	data, err := r.dir.readFile(file)
	if err != nil {
		r.recordFlaw(file, err).loseAny()
	}
	if !r.intact("", name) {
		r.recordFlaw(file, errIncomplete).loseAny()
	}
	for batch, afterGap := range logRecords(data, uint32(fileNumber(name))) {
		if afterGap && r.synced != nil && r.intact("", name) {
			return // a torn tail: crash recovery must keep only a prefix of the log
		}
		if afterGap {
			r.recordFlaw(file, errIncomplete).loseAny()
		}
		if err := r.batch(batch); err != nil {
			r.recordFlaw(file, err).loseAny()
		}
	}
}

func (r *replay) batch(batch []byte) error {
	for reader := batchrepr.Read(batch); ; {
		kind, key, value, ok, err := reader.Next()
		if !ok {
			return err
		}
		if kind == pebble.InternalKeyKindIngestSST {
			number, _ := binary.Uvarint(key)
			table := tableReplay{replay: r, name: engineFile(fmt.Sprintf("%06d%s", number, tableSuffix))}
			table.run()
			continue
		}
		r.write(kind, key, value)
	}
}

// write passes one write to the sink. It ignores the kinds that a Batch never makes.
func (r *replay) write(kind pebble.InternalKeyKind, key, value []byte) {
	switch kind {
	case pebble.InternalKeyKindSet, pebble.InternalKeyKindSetWithDelete:
		r.sink.Set(key, value, nil)
	case pebble.InternalKeyKindDelete:
		r.sink.Delete(key)
	case pebble.InternalKeyKindRangeDelete:
		r.sink.Clear(Extent{key, value})
	default:
	}
}

// tableReplay replays one table. The engine takes no Pebble snapshots, so a table has each
// key once, and its own range deletions hide only what is in older tables.
type tableReplay struct {
	*replay
	name string
	// smallest and largest bound its keys. They are nil if that is not known.
	smallest, largest []byte
	values            sstable.TableBlobContext
	blobFile          func(pebble.LazyValue) string
}

func (t *tableReplay) run() {
	readable, err := t.dir.openReadable(t.name)
	var table *sstable.Reader
	if err == nil {
		table, err = openTable(readable, t.options)
	}
	if err != nil {
		t.recordFlaw(t.name, err).lose(t.smallest, t.largest)
		return
	}
	defer func() { _ = table.Close() }()
	if err := t.rangeDeletions(table); err != nil {
		t.recordFlaw(t.name, err).lose(t.smallest, t.largest)
	}
	// An iterator cannot pass a bad block, so the keys after it are reached from the end.
	before, err := t.points(table, false, t.smallest)
	if err != nil {
		after, _ := t.points(table, true, t.largest)
		t.recordFlaw(t.name, err).lose(before, after)
	}
}

func (t *tableReplay) rangeDeletions(table *sstable.Reader) error {
	it, err := table.NewRawRangeDelIter(context.Background(), sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if err != nil || it == nil {
		return err
	}
	defer it.Close()
	span, err := it.First()
	for ; span != nil; span, err = it.Next() {
		t.sink.Clear(Extent{span.Start, span.End})
	}
	return err
}

// points replays point keys from one end of the table, and returns the last key that it reached.
func (t *tableReplay) points(table *sstable.Reader, backward bool, from []byte) (reached []byte, err error) {
	reached = bytes.Clone(from)
	it, err := table.NewIter(sstable.NoTransforms, nil, nil, t.values)
	if err != nil {
		return reached, err
	}
	first, next := it.First, it.Next
	if backward {
		first, next = it.Last, it.Prev
	}
	for pair := first(); pair != nil; pair = next() {
		reached = append(reached[:0], pair.K.UserKey...)
		value, _, err := pair.Value(nil)
		switch {
		case err == nil:
			t.write(pair.Kind(), reached, value)
		case pair.V.IsBlobValueHandle():
			t.recordFlaw(t.blobFile(pair.LazyValue()), err).lose(reached, reached)
		default:
			t.recordFlaw(t.name, err).lose(reached, reached)
		}
	}
	return reached, cmp.Or(it.Error(), it.Close())
}

// blobFiles is a blob.ReaderProvider. It has type parameters only because Pebble does not
// export the types of a blob file's ID and number.
type blobFiles[ID any, Number fmt.Stringer] struct {
	dir    directory
	lookup func(ID) (Number, bool)
}

func newBlobFiles[ID any, Number fmt.Stringer](dir directory, lookup func(ID) (Number, bool)) blobFiles[ID, Number] {
	return blobFiles[ID, Number]{dir, lookup}
}

func (b blobFiles[ID, Number]) name(id ID) string {
	number, _ := b.lookup(id)
	return engineFile(number.String() + blobSuffix)
}

func (b blobFiles[ID, Number]) GetValueReader(_ context.Context, number Number) (blob.ValueReader, func(), error) {
	readable, err := b.dir.openReadable(engineFile(number.String() + blobSuffix))
	if err != nil {
		return nil, nil, err
	}
	file, err := openBlobFile(readable)
	if err != nil {
		return nil, nil, err
	}
	return file, func() { _ = file.Close() }, nil
}
