package router_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/shardd/shardd/router"
)

type manyScanner interface {
	ScanMany(ctx context.Context, spans []router.Span, opts ...router.ScanOption) ([][]router.KeyValue, error)
}

// scanMany returns the keys of spans that are written as "from-to", with a bar between spans.
func scanMany(s store, from manyScanner, written string, opts ...router.ScanOption) string {
	var spans []router.Span
	for span := range strings.FieldsSeq(written) {
		start, end, _ := strings.Cut(span, "-")
		spans = append(spans, router.Span{From: []byte(start), To: []byte(end)})
	}
	found, err := from.ScanMany(s.ctx, spans, opts...)
	s.must(err)
	keys := make([]string, len(found))
	for i, pairs := range found {
		for _, pair := range pairs {
			keys[i] += string(pair.Key)
		}
	}
	return strings.Join(keys, "|")
}

func TestScanMany(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=1 b=1 c=1 d=1 e=1")
		snapshot, err := s.db.Snapshot(s.ctx)
		s.must(err)
		defer snapshot.Close()
		tx := s.begin()
		for _, from := range []manyScanner{s.db, snapshot, tx} {
			s.equal(scanMany(s, from, "a-e d- x-y b-b b-c", router.Limit(3)), "abc|de|||b")
			s.equal(scanMany(s, from, "a-e -b", router.Limit(2), router.Reverse()), "dc|a")
			_, err := from.ScanMany(s.ctx, []router.Span{{}})
			s.fails(err, router.ErrInvalid, "Limit")
		}
		s.must(tx.Delete([]byte("a")))
		s.must(tx.Delete([]byte("b")))
		s.set(tx, "x=1")
		s.equal(scanMany(s, tx, "a-e x-y", router.Limit(2)), "cd|x")
		s.must(tx.Commit(s.ctx))
	})
}

func TestScanManyConflictsOnlyWithItsSpans(t *testing.T) {
	inBothLayouts(t, func(s store) {
		for key, conflicts := range map[string]bool{"a0": true, "b0": false, "c": true, "c1": false} {
			s.must(s.db.DeleteRange(s.ctx, nil, nil))
			s.put("c0=1 c2=1")
			tx := s.begin()
			s.equal(scanMany(s, tx, "a-b c-d", router.Limit(1)), "|c0")
			s.put(key + "=2")
			s.set(tx, "z=1")
			if err := tx.Commit(s.ctx); conflicts {
				s.fails(err, router.ErrConflict, fmt.Sprintf("%q", key))
			} else {
				s.must(err)
			}
		}
	})
}
