package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FormatVersion is the version of everything under a data directory.
const FormatVersion = 1

const (
	formatFile = "FORMAT"
	formatTemp = "FORMAT.tmp"
	formatLine = "shardd data format %d\n"
	engineDir  = "engine"
	stagingDir = "staging"
)

// Why a directory cannot be opened. In each case it is left as it was.
var (
	ErrForeign = errors.New("not a shardd data directory")
	ErrNewer   = errors.New("written by a newer shardd")
	ErrInUse   = errors.New("in use by another shardd")
)

// claim makes sure that dir is a data directory that this build can read,
// and makes it one if it is empty or missing.
func claim(fs vfs.FS, dir string) error {
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot create data directory: %w", err)
	}
	names, err := fs.List(dir)
	if err != nil {
		return fmt.Errorf("cannot read data directory: %w", err)
	}
	if slices.Contains(names, formatFile) {
		return checkFormat(fs, dir)
	}
	slices.Sort(names)
	for _, name := range names {
		if name != formatTemp && name != "lost+found" {
			return fmt.Errorf("%s is %w: it holds %q and no %s file; choose an empty or new directory",
				dir, ErrForeign, name, formatFile)
		}
	}
	if err := writeFormat(fs, dir); err != nil {
		return fmt.Errorf("cannot prepare data directory: %w", err)
	}
	return nil
}

func checkFormat(fs vfs.FS, dir string) error {
	f, err := fs.Open(fs.PathJoin(dir, formatFile))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	var version int
	if _, err := fmt.Fscanf(io.LimitReader(f, 64), formatLine, &version); err != nil || version < 1 {
		return fmt.Errorf("%s is %w: its %s file is not ours; choose an empty or new directory", dir, ErrForeign, formatFile)
	}
	if version > FormatVersion {
		return fmt.Errorf("%s was %w: it has data format %d and this build reads up to %d; upgrade shardd",
			dir, ErrNewer, version, FormatVersion)
	}
	return nil
}

func writeFormat(fs vfs.FS, dir string) error {
	temp := fs.PathJoin(dir, formatTemp)
	f, err := fs.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, formatLine, FormatVersion)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := fs.Rename(temp, fs.PathJoin(dir, formatFile)); err != nil {
		return err
	}
	return syncUpward(fs, dir)
}

// syncUpward syncs dir and the directories above it, any of which may be new.
// One that we may not read is not one that we made.
func syncUpward(fs vfs.FS, dir string) error {
	d, err := fs.OpenDir(dir)
	if errors.Is(err, os.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	if parent := fs.PathDir(dir); parent != dir {
		return syncUpward(fs, parent)
	}
	return nil
}
