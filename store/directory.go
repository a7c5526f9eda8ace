package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// FormatVersion is the version of everything under a data directory.
const FormatVersion = 2

const (
	formatFile    = "FORMAT"
	formatTemp    = "FORMAT.tmp"
	formatLine    = "shardd data format %d\n"
	inventoryFile = "INVENTORY"
	inventoryTemp = "INVENTORY.tmp"
	engineDir     = "engine"
	stagingDir    = "staging"
)

// Pebble's names for its files.
const (
	tableSuffix    = ".sst"
	blobSuffix     = ".blob"
	logSuffix      = ".log"
	manifestPrefix = "MANIFEST-"
	manifestMarker = "marker.manifest."
)

// These errors say why a directory cannot be opened. In each case it is left unchanged.
var (
	ErrForeign = errors.New("not a shardd data directory")
	ErrNewer   = errors.New("written by a newer shardd")
	ErrInUse   = errors.New("in use by another shardd")
)

// A new data directory is created in this order: FORMAT.tmp, the inventory, an empty engine, and
// last FORMAT, by renaming FORMAT.tmp. If FORMAT exists, all the other parts must exist too. If
// only FORMAT.tmp exists, the first start was interrupted and can be resumed.

// directory performs file operations in a data directory. It holds no mutable state, so any
// goroutine may use it.
type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(name string) string { return d.fs.PathJoin(d.path, name) }

// engineFile returns the name within a data directory of one of the engine's files.
func engineFile(name string) string { return engineDir + "/" + name }

func (d directory) has(name string) (bool, error) {
	_, err := d.fs.Stat(d.join(name))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// unfinished is the format version of a directory whose first start has not yet written FORMAT.
const unfinished = 0

// initialize writes FORMAT.tmp and creates the engine's subdirectory, if the directory is empty
// or missing. It leaves any other directory alone.
func (d directory) initialize() error {
	if err := d.create(); err != nil {
		return fmt.Errorf("cannot create data directory: %w", err)
	}
	names, err := d.fs.List(d.path)
	if err != nil {
		return fmt.Errorf("cannot read data directory: %w", err)
	}
	if slices.ContainsFunc(names, func(name string) bool { return name != formatTemp && name != "lost+found" }) {
		return nil
	}
	err = d.stageFormat()
	if err == nil {
		err = d.fs.MkdirAll(d.join(engineDir), 0o700)
	}
	if err := cmp.Or(err, d.sync()); err != nil {
		return fmt.Errorf("cannot prepare data directory: %w", err)
	}
	return nil
}

// create makes the directory and its missing ancestors. It syncs the directories that gain
// an entry and no others, which may be on file systems that cannot be synced.
func (d directory) create() error {
	if _, err := d.fs.Stat(d.path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	parent := d.parent()
	if parent.path != d.path {
		if err := parent.create(); err != nil {
			return err
		}
	}
	if err := d.fs.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	err := parent.sync()
	if errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // the parent is unreadable, or its file system cannot sync directories
	}
	return err
}

func (d directory) parent() directory { return directory{d.fs, d.fs.PathDir(d.join("."))} }

// format returns the directory's format, if it is a data directory that this build can read.
func (d directory) format() (version int, err error) {
	names, err := d.fs.List(d.path)
	if err != nil {
		return 0, fmt.Errorf("cannot read data directory: %w", err)
	}
	if !slices.Contains(names, formatFile) {
		return unfinished, d.checkUnfinished(names)
	}
	f, err := d.fs.Open(d.join(formatFile))
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, 64))
	if err != nil {
		return 0, err
	}
	_, err = fmt.Sscanf(string(text), formatLine, &version)
	parsed := err == nil && version >= 1
	switch {
	case parsed && version <= FormatVersion:
		return version, nil
	case parsed && !d.hasCurrentInventory():
		return 0, fmt.Errorf("%s was %w: it has data format %d and this build reads up to %d; upgrade shardd",
			d.path, ErrNewer, version, FormatVersion)
	case d.holdsOurFiles():
		return 0, damagef(formatFile, "reads %q", text)
	default:
		return 0, fmt.Errorf("%s is %w: its %s file is not ours; choose an empty or new directory", d.path, ErrForeign, formatFile)
	}
}

// checkUnfinished checks that a directory without FORMAT is empty, or holds only what an
// interrupted first start leaves behind.
func (d directory) checkUnfinished(names []string) error {
	if slices.Contains(names, formatTemp) {
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.Contains([]string{formatTemp, inventoryFile, inventoryTemp, engineDir, stagingDir, "lost+found"}, name)
		})
	} else if d.holdsOurFiles() {
		return missing(formatFile)
	}
	if len(names) > 0 {
		return fmt.Errorf("%s is %w: it holds %q and no %s file; choose an empty or new directory",
			d.path, ErrForeign, slices.Min(names), formatFile)
	}
	return nil
}

// hasCurrentInventory reports whether the inventory has this build's format. If so, a higher
// version in FORMAT is corruption, and not the work of a newer build.
func (d directory) hasCurrentInventory() bool {
	inv, err := d.readInventory()
	return err == nil && inv.format == FormatVersion
}

// holdsOurFiles recognizes a data directory without the help of FORMAT.
func (d directory) holdsOurFiles() bool {
	// Errors are ignored: a file that cannot be examined counts as absent.
	inventoried, _ := d.has(inventoryFile)
	names, _ := d.fs.List(d.join(engineDir))
	return inventoried || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, manifestMarker) })
}

// lock takes the directory's file lock. If resolve is set, it first makes the path absolute and
// resolves symbolic links. The operating system's lock excludes only other processes, and Pebble
// detects a second user in this process by comparing paths.
func (d directory) lock(resolve bool) (*pebble.Lock, error) {
	path := d.join(engineDir)
	_, err := d.fs.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, missing(engineDir)
	}
	if err == nil && resolve {
		path, err = filepath.Abs(path)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock data directory: %w", err)
	}
	lock, err := pebble.LockDirectory(path, d.fs)
	if pathErr := new(os.PathError); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("cannot lock data directory: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("data directory %s is %w; stop that one, or choose another directory (%w)", d.path, ErrInUse, err)
	}
	return lock, nil
}

// stageFormat durably writes FORMAT.tmp, which is later renamed to FORMAT.
func (d directory) stageFormat() error {
	f, err := d.fs.Create(d.join(formatTemp), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, formatLine, FormatVersion)
	return cmp.Or(errors.Join(err, f.Sync(), f.Close()), d.sync())
}

func (d directory) writeFormat() error {
	if err := d.stageFormat(); err != nil {
		return err
	}
	return d.rename(formatTemp, formatFile)
}

// rename renames a file and syncs the directory.
func (d directory) rename(from, to string) error {
	if err := d.fs.Rename(d.join(from), d.join(to)); err != nil {
		return err
	}
	return d.sync()
}

func (d directory) sync() error {
	f, err := d.fs.OpenDir(d.path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (d directory) readFile(name string) ([]byte, error) {
	f, err := d.fs.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(f)
}

// move durably moves a file to another directory, if it is there.
func (d directory) move(name string, to directory) error {
	if there, err := d.has(name); !there {
		return err
	}
	if err := d.fs.Rename(d.join(name), to.join(name)); err != nil {
		return err
	}
	return cmp.Or(to.sync(), d.sync())
}

// openReadable opens a table or a blob file for Pebble's readers.
func (d directory) openReadable(name string) (objstorage.Readable, error) {
	f, err := d.fs.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	r, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return r, nil
}
