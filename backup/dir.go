package backup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Dir is a Store in a directory, which is created when the first file is written. Only its
// owner can read what is created.
type Dir string

func (d Dir) String() string { return filepath.Clean(string(d)) }

func (d Dir) path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// Put implements Store.
func (d Dir) Put(_ context.Context, name string, data []byte) error {
	path := d.path(name)
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return cmp.Or(err, f.Sync(), f.Close(), syncDir(filepath.Dir(path)))
}

// makeDir is [os.MkdirAll], and makes what it creates durable.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // it cannot sync a directory
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}

// Get implements Store.
func (d Dir) Get(_ context.Context, name string) ([]byte, error) { return os.ReadFile(d.path(name)) }

// Delete implements Store. A backup's directory goes with its last file.
func (d Dir) Delete(_ context.Context, name string) error {
	path := d.path(name)
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = syncDir(filepath.Dir(path))
	}
	_ = os.Remove(filepath.Dir(path)) // it fails unless the directory is empty
	return err
}

// List implements Store. It looks only into directories that are named as backups are.
func (d Dir) List(context.Context) (objects []Object, err error) {
	backups, err := readDirIfExists(string(d))
	if err != nil {
		return nil, err
	}
	for _, backup := range backups {
		if !idPattern.MatchString(backup.Name()) {
			continue
		}
		files, err := readDirIfExists(d.path(backup.Name()))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			name := backup.Name() + "/" + file.Name()
			info, err := os.Stat(d.path(name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return nil, err
			}
			objects = append(objects, Object{Name: name, Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return objects, nil
}

func readDirIfExists(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}
