package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble does not export its MANIFEST reader. A salvage therefore copies the MANIFEST to an
// in-memory file system, beside empty files with the names of the logs, and opens Pebble there
// to learn which files the MANIFEST needs. All of this runs on the salvage's goroutine.

// manifest is the loaded MANIFEST of a damaged directory.
type manifest struct {
	// db has no data. Its version describes the directory's tables and blob files.
	db *pebble.DB
	// logs is the write-ahead logs that have not been flushed, in order.
	logs []string
}

// fileNumber returns the number in the name of one of Pebble's files.
func fileNumber(name string) uint64 {
	number, _ := strconv.ParseUint(strings.TrimFunc(name, func(r rune) bool { return r < '0' || r > '9' }), 10, 64)
	return number
}

func byNumber(a, b string) int { return cmp.Compare(fileNumber(a), fileNumber(b)) }

// currentManifest returns the name of the newest MANIFEST that a marker file points to or, if
// there is no marker, of the newest MANIFEST. The names are those of the engine's files, and may
// include files that are missing.
func currentManifest(names []string) string {
	var marked, all []string
	for _, name := range names {
		if i := strings.Index(name, manifestPrefix); i >= 0 {
			all = append(all, name[i:])
			if strings.HasPrefix(name, manifestMarker) {
				marked = append(marked, name[i:])
			}
		}
	}
	if len(marked) > 0 {
		all = marked
	}
	if len(all) == 0 {
		return ""
	}
	return slices.MaxFunc(all, byNumber)
}

// loadManifest loads as much of a MANIFEST's contents as is valid.
func loadManifest(contents []byte, names []string) (manifest, error) {
	fs := &logSpyFS{FS: vfs.NewMem()}
	setup := newEngineSetup("", Options{FS: fs, CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	options := setup.pebbleOptions(fs)
	options.ReadOnly = true
	options.DisableConsistencyCheck = true
	const name = manifestPrefix + "000001"
	files := map[string][]byte{
		name:                              contents,
		manifestMarker + "000001." + name: nil,
		fmt.Sprintf("marker.format-version.000001.%03d", options.FormatMajorVersion): nil,
	}
	for _, name := range names {
		if strings.HasSuffix(name, logSuffix) {
			files[name] = nil
		}
	}
	for name, contents := range files {
		f, err := fs.Create(name, vfs.WriteCategoryUnspecified)
		if err != nil {
			return manifest{}, err
		}
		_, err = f.Write(slices.Clone(contents))
		if err := errors.Join(err, f.Close()); err != nil {
			return manifest{}, err
		}
	}
	db, err := pebble.Open("", options)
	return manifest{db, fs.opened}, err
}

// logSpyFS notes which logs are opened.
type logSpyFS struct {
	vfs.FS
	opened []string
}

func (fs *logSpyFS) Open(path string, opts ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasSuffix(path, logSuffix) {
		fs.opened = append(fs.opened, fs.PathBase(path))
	}
	return fs.FS.Open(path, opts...)
}
