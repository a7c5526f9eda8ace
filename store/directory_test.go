package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func fill(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !d.IsDir() {
			data, err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir { // an open engine has deleted it meanwhile
			return nil
		}
		found[path] = string(data)
		return err
	}))
	return found
}

// refused checks that opening dir under a name fails by that name and changes nothing.
func refused(t *testing.T, dir, name string, want error) {
	t.Helper()
	before := contents(t, dir)
	p, err := Open(name, testOptions(nil))
	if err == nil {
		_ = p.Close()
	}
	if !errors.Is(err, want) || !strings.Contains(err.Error(), name) {
		t.Errorf("opening %s: got %v, want %q and the directory's name", name, err, want)
	}
	if !maps.Equal(contents(t, dir), before) {
		t.Errorf("opening %s changed it", name)
	}
}

func TestOthersDirectoriesAreRefused(t *testing.T) {
	for _, c := range []struct {
		file, text string
		want       error
	}{
		{"notes.txt", "mine", ErrForeign},
		{formatFile, "", ErrForeign},
		{formatFile, "otherdb data format 1\n", ErrForeign},
		{formatFile, "shardd data format 0\n", ErrForeign},
		{formatFile, "shardd data format 999\n", ErrNewer},
	} {
		dir := fill(t, map[string]string{c.file: c.text})
		refused(t, dir, dir, c.want)
	}
}

func TestUnusedDirectoriesAreInitialized(t *testing.T) {
	for _, dir := range []string{
		filepath.Join(t.TempDir(), "not", "there"),
		fill(t, map[string]string{formatTemp: "shardd da", "lost+found": ""}),
	} {
		for range 2 {
			p, err := Open(dir, testOptions(nil))
			must(t, err)
			must(t, p.Close())
		}
	}
}

func TestDirectoryInUseIsRefusedUnderAnyName(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	t.Chdir(filepath.Dir(dir))
	p, err := Open(dir, testOptions(nil))
	must(t, err)
	defer func() { must(t, p.Close()) }()
	table, err := p.NewTable(SystemExtent())
	must(t, err)
	defer table.Discard()
	for _, name := range []string{dir, filepath.Base(dir), link} {
		refused(t, dir, name, ErrInUse)
	}
}
