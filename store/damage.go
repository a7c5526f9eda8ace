package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
)

// ErrDamaged says that a data directory no longer holds all that was written to it.
// Such a directory does not open again until it has been salvaged.
var ErrDamaged = errors.New("damaged")

// damage is the error for a corrupt or missing file. The file is a path within the data
// directory.
type damage struct{ file, cause string }

func (d damage) Error() string { return d.file + " " + d.cause }

func damagef(file, format string, args ...any) error {
	return damage{file, fmt.Sprintf(format, args...)}
}

func missing(file string) error { return damage{file, "is missing"} }

// explain adds advice for the operator to an error, if it is damage or a lack of descriptors.
func explain(d directory, err error) error {
	if found, ok := errors.AsType[damage](err); ok {
		return fmt.Errorf("data directory %s is %w: %w; its files are left as they are; "+
			"if the cluster has other copies, start the node with an empty directory, and its replicas are rebuilt; "+
			"if it has none, shardd salvage --dir %[1]s shows what can be saved", d.path, ErrDamaged, found)
	}
	if outOfDescriptors(err) && !errors.Is(err, errDescriptorLimit) {
		return fmt.Errorf("%w; %w", err, errDescriptorLimit)
	}
	return err
}

// asDamage classifies a failure to read a file that must exist. Every failure is damage, except
// a cancellation or an error of the operating system, which say nothing about the file's
// contents.
func asDamage(file string, err error) error {
	_, known := errors.AsType[damage](err)
	_, refused := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil || known:
		return err
	case errors.Is(err, os.ErrNotExist) && file != engineDir:
		return missing(file)
	case refused && !errors.Is(err, os.ErrNotExist) || errors.Is(err, context.Canceled):
		return err
	default:
		// A reader that was opened outside the engine gives its file the number zero.
		return damagef(file, "cannot be read (%s)", strings.TrimPrefix(err.Error(), "pebble: file 000000: "))
	}
}

// blobNumber extracts the file's number from Pebble's error for a bad block. For a blob file,
// Pebble gives it only in the text.
var blobNumber = regexp.MustCompile(`pebble: file (\d+)`)

// asCorruption converts an error of a running engine to damage if it reports corruption, and
// returns any other error unchanged.
func asCorruption(err error) error {
	if !pebble.IsCorruptionError(err) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return asDamage(engineFile(filepath.Base(info.Path)), info.Details)
	}
	if number := blobNumber.FindStringSubmatch(err.Error()); number != nil {
		return asDamage(engineFile(number[1]+blobSuffix), err)
	}
	return asDamage(engineDir, err)
}

// DamagedFiles describes each file that has been found damaged and would make the next Open
// refuse the directory. Overwriting a file's keys does not take it off the list: only its
// deletion by the engine does. DamagedFiles must not be called after Close.
func (p *Pebble) DamagedFiles() (descriptions []string, err error) {
	p.reopening.RLock()
	defer p.reopening.RUnlock()
	if p.reopenErr != nil {
		return nil, p.reopenErr
	}
	for _, found := range p.monitor.all() {
		exists, err := p.dir.has(found.file)
		if err != nil {
			return nil, err
		}
		// A file that is gone is still damage if the engine needs it.
		if exists || slices.ContainsFunc(liveFiles(p.db), func(f liveFile) bool { return f.name == found.file }) {
			descriptions = append(descriptions, found.Error())
		}
	}
	return descriptions, nil
}

// damageMonitor sees every error of an open engine, and records any damage in the inventory so
// that the next Open refuses the directory. Readers, Pebble's background goroutines and the
// scrubber call it concurrently.
type damageMonitor struct {
	dir directory
	log *slog.Logger
	// failed is cancelled when background work, such as a compaction, has found damage.
	failed context.Context
	fail   context.CancelCauseFunc

	mu       sync.Mutex
	found    []damage
	recorder *recorder // nil while the engine is read-only
}

func newDamageMonitor(dir directory, log *slog.Logger) *damageMonitor {
	m := &damageMonitor{dir: dir, log: log}
	m.failed, m.fail = context.WithCancelCause(context.Background())
	return m
}

func (m *damageMonitor) recordIn(r *recorder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recorder = r
}

// first returns the first damage that was found, if any.
func (m *damageMonitor) first() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.found) == 0 {
		return nil
	}
	return m.found[0]
}

// all returns the damage that has been found, one for each file.
func (m *damageMonitor) all() []damage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.found)
}

// observe returns the error that a caller should see in place of err. It first records any
// damage, durably unless the engine is read-only.
func (m *damageMonitor) observe(err error) error {
	if err == nil {
		return nil
	}
	err = asCorruption(err)
	if found, ok := errors.AsType[damage](err); ok {
		m.mark(found)
	}
	return explain(m.dir, err)
}

func (m *damageMonitor) mark(found damage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(m.found, func(d damage) bool { return d.file == found.file }) {
		return
	}
	m.found = append(m.found, found)
	m.log.Error("a file is damaged, and the node will not start again with it; replace the node", "dir", m.dir.path, "cause", found)
	if m.recorder == nil {
		return
	}
	if err := m.recorder.updateDurably(func(inv *inventory) { inv.damages = slices.Clone(m.found) }); err != nil {
		m.log.Error("cannot mark the data directory as damaged", "cause", err)
	}
}

// background is observe for an error that has no caller.
func (m *damageMonitor) background(err error) {
	err = m.observe(err)
	if errors.Is(err, ErrDamaged) {
		m.fail(err)
		return
	}
	m.log.Error("the engine's background work failed, and will be tried again", "cause", err)
}
