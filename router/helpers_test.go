package router_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
)

// store is a cluster of one node, with calls that take text and fail the test on an error.
type store struct {
	*testing.T
	ctx context.Context
	db  *router.DB
	// multiRange is set if keys with different first letters are in different ranges.
	multiRange bool
}

func open(t *testing.T, cuts ...string) store {
	db, err := shardd.Open(t.Context(), t.TempDir())
	s := store{t, t.Context(), db, len(cuts) > 0}
	s.must(err)
	t.Cleanup(func() { s.must(db.Close()) })
	for _, cut := range cuts {
		s.must(db.Split(s.ctx, []byte(cut)))
	}
	return s
}

// inBothLayouts runs a test of keys from a to e within one range, and across ranges.
func inBothLayouts(t *testing.T, test func(store)) {
	t.Parallel()
	t.Run("one range", func(t *testing.T) { test(open(t)) })
	t.Run("across ranges", func(t *testing.T) { test(open(t, "b", "c", "d", "e")) })
}

func (s store) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// fails expects an error of a kind, whose text has each of the phrases.
func (s store) fails(err, kind error, phrases ...string) {
	s.Helper()
	if !errors.Is(err, kind) {
		s.Fatalf("got %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			s.Errorf("%q lacks %q", err, phrase)
		}
	}
}

func (s store) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("got %q, want %q", got, want)
	}
}

// put makes a plain write of each key=value in turn.
func (s store) put(pairs string) {
	s.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		s.must(s.db.Put(s.ctx, []byte(key), []byte(value)))
	}
}

func (s store) set(tx *router.Txn, pairs string) {
	s.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		s.must(tx.Put([]byte(key), []byte(value)))
	}
}

func (s store) begin() *router.Txn {
	tx, err := s.db.Begin(s.ctx)
	s.must(err)
	s.Cleanup(func() { s.must(tx.Rollback()) })
	return tx
}

// source is a DB, a transaction or a snapshot.
type source interface {
	GetMany(context.Context, [][]byte) ([][]byte, error)
	Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]
}

// getter is a transaction or a snapshot.
type getter interface {
	Get(context.Context, []byte) ([]byte, error)
}

func getFrom(ctx context.Context, from source, key []byte) ([]byte, error) {
	if db, ok := from.(*router.DB); ok { // its Get takes options too
		return db.Get(ctx, key)
	}
	return from.(getter).Get(ctx, key)
}

const absent = "absent"

func (s store) get(from source, key string) string {
	s.Helper()
	value, err := getFrom(s.ctx, from, []byte(key))
	if errors.Is(err, router.ErrNotFound) {
		return absent
	}
	s.must(err)
	return string(value)
}

// scan returns pairs as put takes them.
func (s store) scan(in source, from, to string, opts ...router.ScanOption) string {
	s.Helper()
	var pairs []string
	for pair, err := range in.Scan(s.ctx, []byte(from), []byte(to), opts...) {
		s.must(err)
		pairs = append(pairs, string(pair.Key)+"="+string(pair.Value))
	}
	return strings.Join(pairs, " ")
}

// holds checks all that is stored.
func (s store) holds(pairs string) {
	s.Helper()
	s.equal(s.scan(s.db, "", ""), pairs)
}
