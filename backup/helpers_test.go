package backup_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/router"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails expects an error of a kind, whose text has each of the phrases.
func fails(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("%q lacks %q", err, phrase)
		}
	}
}

// cluster is an embedded store, with calls that fail the test on an error.
type cluster struct {
	t  *testing.T
	db *router.DB
}

func open(t *testing.T, cuts ...string) cluster {
	db, err := shardd.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	for _, cut := range cuts {
		must(t, db.Split(t.Context(), []byte(cut)))
	}
	return cluster{t, db}
}

// put writes each key=value in turn.
func (c cluster) put(pairs string) {
	c.t.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		must(c.t, c.db.Put(c.t.Context(), []byte(key), []byte(value)))
	}
}

func (c cluster) clear() {
	c.t.Helper()
	must(c.t, c.db.DeleteRange(c.t.Context(), nil, nil))
}

// contents returns all pairs as put takes them.
func (c cluster) contents() string {
	c.t.Helper()
	var pairs []string
	for pair, err := range c.db.Scan(c.t.Context(), nil, nil) {
		must(c.t, err)
		pairs = append(pairs, fmt.Sprintf("%s=%s", pair.Key, pair.Value))
	}
	return strings.Join(pairs, " ")
}

func (c cluster) holds(want string) {
	c.t.Helper()
	if got := c.contents(); got != want {
		c.t.Fatalf("the cluster holds %d bytes\n%.2000q, want %d\n%.2000q", len(got), got, len(want), want)
	}
}

var (
	full        = backup.CreateOptions{}.WithFileBytes(1)
	incremental = backup.CreateOptions{Incremental: true}.WithFileBytes(1)
)

func (c cluster) backUp(store backup.Store, options backup.CreateOptions) backup.Info {
	c.t.Helper()
	info, err := backup.Create(c.t.Context(), c.db, store, options)
	must(c.t, err)
	return info
}

func (c cluster) restore(store backup.Store, id string) error {
	_, err := backup.Restore(c.t.Context(), c.db, store, backup.RestoreOptions{ID: id})
	return err
}

// memory is a store whose calls a test can fail.
type memory struct {
	mu       sync.Mutex
	files    map[string][]byte
	modified map[string]time.Time
	now      time.Time
	// before, if set, is asked about each call, and its error is the call's.
	before func(call, name string) error
}

func newMemory() *memory {
	return &memory{files: map[string][]byte{}, modified: map[string]time.Time{}}
}

func (m *memory) String() string { return "memory" }

func (m *memory) names() []string { return slices.Sorted(maps.Keys(m.files)) }

func (m *memory) call(call, name string, do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.before != nil {
		if err := m.before(call, name); err != nil {
			return err
		}
	}
	return do()
}

func (m *memory) Put(_ context.Context, name string, data []byte) error {
	return m.call("put", name, func() error {
		m.files[name], m.modified[name] = slices.Clone(data), m.now
		return nil
	})
}

func (m *memory) Get(_ context.Context, name string) (data []byte, err error) {
	err = m.call("get", name, func() error {
		data = m.files[name]
		if data == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return data, err
}

func (m *memory) Delete(_ context.Context, name string) error {
	return m.call("delete", name, func() error {
		delete(m.files, name)
		return nil
	})
}

func (m *memory) List(context.Context) (objects []backup.Object, err error) {
	err = m.call("list", "", func() error {
		for name, data := range m.files {
			objects = append(objects, backup.Object{Name: name, Size: int64(len(data)), Modified: m.modified[name]})
		}
		return nil
	})
	return objects, err
}
