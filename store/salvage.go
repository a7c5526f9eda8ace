package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/shardd/shardd/internal/base/kv"
)

// A salvage replaces a damaged directory's files with all that can be read from them:
//
//  1. It replays the files into a new data directory, salvage.tmp, which the caller repairs.
//  2. It renames salvage.tmp to salvaged. After a crash from here on, Open refuses the
//     directory, and the next salvage finishes the job.
//  3. It moves the old engine, inventory and FORMAT into damaged.N, and the new ones into
//     their places.

const (
	salvageTemp  = "salvage.tmp"
	salvageReady = "salvaged"
	asidePrefix  = "damaged."
	// salvageBatchBytes is how much a replay writes at once.
	salvageBatchBytes = 1 << 20
)

// Flaw is a damaged file, and what is lost with it.
type Flaw struct {
	// File is a path within the data directory. Cause is the rest of a sentence that begins with
	// the file's name.
	File, Cause string
	// Lossy is set if anything that the engine needs is lost.
	Lossy bool
	// Keys, if set, covers all the user keys that may have lost a write.
	Keys *kv.Span
}

// loseAny records that any key may have lost a write.
func (f *Flaw) loseAny() {
	f.Lossy = true
	f.Keys = &kv.Span{}
}

// lose records that the engine keys from first to last may have lost writes. An empty bound
// means that the bound is unknown.
func (f *Flaw) lose(first, last []byte) {
	f.Lossy = true
	users := prefixExtent(userPrefix)
	if len(last) > 0 && bytes.Compare(last, users.Lower) <= 0 {
		return
	}
	var span kv.Span
	if key, ok := userKeyOf(first); ok {
		span.Start = key
	}
	if key, ok := userKeyOf(last); ok {
		span.End = append(key, 0)
	}
	if old := f.Keys; old != nil {
		if bytes.Compare(old.Start, span.Start) < 0 {
			span.Start = old.Start
		}
		if len(old.End) == 0 || (len(span.End) > 0 && bytes.Compare(old.End, span.End) > 0) {
			span.End = old.End
		}
	}
	f.Keys = &span
}

// userKeyOf returns the user key of a version, or of the bound of an extent of them.
func userKeyOf(key []byte) ([]byte, bool) {
	if len(key) < 3 || key[0] != userPrefix || !isEscaped(key[1:PrefixLen(key)-2]) {
		return nil, false
	}
	return decodeUserKey(nil, key[:PrefixLen(key)]), true
}

// Salvage is a data directory that has been examined, and is locked. It is not safe for
// concurrent use, and does its work on the caller's goroutine.
type Salvage struct {
	// Flaws is empty if the directory is not damaged.
	Flaws []Flaw
	// Copied is what Pebble.Copied would report.
	Copied bool

	source *Pebble // never opened
	synced []syncedFile
	// interrupted is set if an earlier salvage stopped after step 2, so that only step 3
	// remains.
	interrupted bool
}

// Examine reads all of a data directory, changes nothing, and says what a salvage would lose.
func Examine(dir string, o Options) (*Salvage, error) {
	s := &Salvage{source: newPebble(dir, o)}
	if err := s.examine(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close unlocks the directory.
func (s *Salvage) Close() error { return s.source.Close() }

// Lossy reports whether the salvaged directory would lack anything that was written.
func (s *Salvage) Lossy() bool {
	return slices.ContainsFunc(s.Flaws, func(f Flaw) bool { return f.Lossy })
}

func (s *Salvage) examine() (err error) {
	d := s.source.dir
	r := s.newReplay(readOnlyBatch{})
	if err := checkSalvage(d); err != nil {
		r.recordFlaw(salvageReady, err)
		s.Flaws = r.flaws
		s.interrupted = true
		return r.err
	}
	format, err := d.format()
	if err == nil && format == unfinished {
		return fmt.Errorf("%s holds no data", d.path)
	}
	if _, damaged := errors.AsType[damage](err); damaged {
		r.recordFlaw(formatFile, err)
	} else if err != nil {
		return err
	}
	s.source.lock, err = d.lock(s.source.config.FS == nil)
	if _, damaged := errors.AsType[damage](err); damaged {
		return fmt.Errorf("data directory %s cannot be salvaged: %w", d.path, err)
	} else if err != nil {
		return err
	}
	s.readInventory(r, format)
	r.synced = s.synced
	if err := r.run(); err != nil {
		return err
	}
	if len(r.flaws) == 0 { // opening Pebble may find damage that the replay did not
		s.source.format = format
		if err := cmp.Or(s.source.openReadOnly(), s.source.closeEngine()); err != nil {
			r.recordFlaw(engineDir, err).loseAny()
		}
	}
	s.Flaws = r.flaws
	return r.err
}

func (s *Salvage) readInventory(r *replay, format int) {
	inv, err := s.source.dir.inventoryOf(format)
	if err != nil { // without the inventory, nothing shows whether the logs are complete
		r.recordFlaw(inventoryFile, err).loseAny()
		return
	}
	s.synced = inv.files
	s.Copied = inv.copied
	for _, found := range inv.damages {
		if err := s.source.dir.check(inventory{damages: []damage{found}}); err != nil {
			r.recordFlaw(found.file, err)
		}
	}
}

func (s *Salvage) newReplay(to sink) *replay {
	d := s.source.dir
	return &replay{dir: d, options: s.source.pebbleOptions(d.fs).MakeReaderOptions(), sink: to, synced: s.synced}
}

// Run carries out the salvage, and returns where the old files now are. If it is lossy, it
// calls repair, which must make the new engine's contents fit to be served.
func (s *Salvage) Run(repair func(Engine) error) (aside string, err error) {
	d := s.source.dir
	if !s.interrupted {
		if err := s.rebuild(repair); err != nil {
			return "", errors.Join(err, d.fs.RemoveAll(d.join(salvageTemp)))
		}
		if err := d.rename(salvageTemp, salvageReady); err != nil {
			return "", err
		}
	}
	return installSalvaged(d)
}

func (s *Salvage) rebuild(repair func(Engine) error) (err error) {
	d := s.source.dir
	o := s.source.config
	if err := d.fs.RemoveAll(d.join(salvageTemp)); err != nil {
		return err
	}
	o.ReadOnly = false
	target, err := Open(d.join(salvageTemp), o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	writer := &batchingSink{engine: target, batch: target.newUncheckedBatch()}
	r := s.newReplay(writer)
	err = r.run()
	if err := cmp.Or(writer.batch.Commit(true), writer.err, err); err != nil {
		return err
	}
	if s.Lossy() {
		return repair(target)
	}
	if slices.ContainsFunc(r.flaws, func(f Flaw) bool { return f.Lossy }) {
		return fmt.Errorf("more of %s is unreadable than when it was examined; run the salvage again", d.path)
	}
	return target.recorder.updateDurably(func(inv *inventory) { inv.copied = s.Copied })
}

// checkSalvage refuses a directory in which an interrupted salvage may have replaced only some
// of the files.
func checkSalvage(d directory) error {
	interrupted, err := d.has(salvageReady)
	if interrupted {
		return damagef(salvageReady, "is left from a salvage that must be run again to finish")
	}
	return err
}

// installSalvaged performs step 3, and returns the directory that holds the old files.
func installSalvaged(d directory) (string, error) {
	aside, err := makeAside(d)
	if err != nil {
		return "", err
	}
	ready := directory{d.fs, d.join(salvageReady)}
	for _, name := range []string{engineDir, inventoryFile, formatFile} {
		waiting, err := ready.has(name)
		if waiting {
			err = d.move(name, aside)
		}
		if err == nil {
			err = ready.move(name, d)
		}
		if err != nil {
			return "", err
		}
	}
	if err := d.fs.RemoveAll(ready.path); err != nil {
		return "", err
	}
	return aside.path, d.sync()
}

// makeAside creates the directory damaged.N, with the lowest N that is free.
func makeAside(d directory) (directory, error) {
	for n := 1; ; n++ {
		name := asidePrefix + strconv.Itoa(n)
		if taken, err := d.has(name); !taken {
			aside := directory{d.fs, d.join(name)}
			return aside, cmp.Or(err, aside.create())
		}
	}
}

// batchingSink writes to an engine in batches. Its owner must commit the last batch.
type batchingSink struct {
	engine *Pebble
	batch  Batch
	bytes  int
	err    error
}

func (b *batchingSink) Set(key, head, tail []byte) {
	b.batch.Set(key, head, tail)
	b.grow(len(key) + len(head) + len(tail))
}

func (b *batchingSink) Delete(key []byte) {
	b.batch.Delete(key)
	b.grow(len(key))
}

func (b *batchingSink) Clear(e Extent) {
	b.batch.Clear(e)
	b.grow(len(e.Lower) + len(e.Upper))
}

func (b *batchingSink) grow(bytes int) {
	b.bytes += bytes
	if b.bytes >= salvageBatchBytes {
		b.err = cmp.Or(b.err, b.batch.Commit(false))
		b.batch = b.engine.newUncheckedBatch()
		b.bytes = 0
	}
}
