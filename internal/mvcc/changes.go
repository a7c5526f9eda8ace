package mvcc

import (
	"bytes"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// ChangeSelector picks the first changes of an interval that fit in a page, from changes that
// are offered in any order. It holds about two pages, however many there are.
type ChangeSelector struct {
	after      kv.ChangeID
	through    kv.Timestamp
	pageBytes  int
	atLeastOne bool

	kept      []kv.Change
	keptBytes int
	// next is the first change that is known not to fit. Its timestamp is zero until there is one.
	next kv.ChangeID
}

// NewChangeSelector returns a selector for the changes in (after, through]. With atLeastOne,
// the first is kept even if it is larger than a page.
func NewChangeSelector(after kv.ChangeID, through kv.Timestamp, pageBytes int, atLeastOne bool) *ChangeSelector {
	return &ChangeSelector{after: after, through: through, pageBytes: pageBytes, atLeastOne: atLeastOne}
}

// mayWant reports whether a change at a timestamp could belong in the page.
func (s *ChangeSelector) mayWant(ts kv.Timestamp) bool {
	return s.after.Passed().Less(ts) && !s.through.Less(ts) && (s.next.TS.IsZero() || !s.next.TS.Less(ts))
}

// Offer copies a change, if it may belong in the page.
func (s *ChangeSelector) Offer(c kv.Change) {
	if !s.mayWant(c.TS) || c.Compare(&s.after) <= 0 || (!s.next.TS.IsZero() && c.Compare(&s.next) >= 0) {
		return
	}
	c.Key = bytes.Clone(c.Key)
	c.Value = bytes.Clone(c.Value)
	s.kept = append(s.kept, c)
	s.keptBytes += c.Size()
	if s.keptBytes > 2*s.pageBytes {
		s.trim()
	}
}

// trim sorts the kept changes, and drops those that do not fit.
func (s *ChangeSelector) trim() {
	slices.SortFunc(s.kept, func(a, b kv.Change) int { return a.Compare(&b.ChangeID) })
	s.keptBytes = 0
	for i := range s.kept {
		size := s.kept[i].Size()
		if s.keptBytes+size > s.pageBytes && (i > 0 || !s.atLeastOne) {
			s.next = s.kept[i].ChangeID
			s.kept = slices.Delete(s.kept, i, len(s.kept))
			return
		}
		s.keptBytes += size
	}
}

// Page returns the selected changes, in order, and the first that was left out, if any was.
func (s *ChangeSelector) Page() (page kv.Changes, next kv.ChangeID) {
	s.trim()
	page = make(kv.Changes, 0, s.keptBytes)
	for i := range s.kept {
		page = s.kept[i].Append(page)
	}
	return page, s.next
}

// Scan offers the changes that the stored versions of span stand for. It reads the keys of all
// of them, but only the values that may be wanted.
//
// A tombstone counts only if it deletes a value, and a range tombstone counts once for each value
// that it deletes. So each value accounts for its own writing, and for its deletion.
func (s *ChangeSelector) Scan(v *store.View, tombstones RangeTombstones, span kv.Span) {
	var (
		current []byte
		// newer is the next newer version of the current key. Its Writer is set if it may be wanted.
		newer store.Version
	)
	for key, info := range v.VersionInfos(span) {
		if !bytes.Equal(key, current) {
			current = append(current[:0], key...)
			newer = store.Version{TS: kv.MaxTimestamp}
		}
		ver := store.Version{TS: info.TS, Tombstone: info.Tombstone}
		if s.mayWant(ver.TS) {
			ver = v.Current()
		}
		if !ver.Tombstone {
			s.Offer(kv.Change{ChangeID: kv.ChangeID{TS: ver.TS, Writer: ver.Writer, Key: key}, Value: ver.Value})
			if deletedAt := tombstones.firstOver(key, ver.TS, newer.TS); !deletedAt.IsZero() {
				s.Offer(kv.Change{ChangeID: kv.ChangeID{TS: deletedAt, Key: key}})
			} else if newer.Tombstone {
				s.Offer(kv.Change{ChangeID: kv.ChangeID{TS: newer.TS, Writer: newer.Writer, Key: key}})
			}
		}
		newer = ver
	}
}

// firstOver returns the timestamp of the oldest tombstone over key in (after, through], or zero.
func (ts RangeTombstones) firstOver(key []byte, after, through kv.Timestamp) (first kv.Timestamp) {
	for at := ts.DeletedAt(key, through); after.Less(at); at = ts.DeletedAt(key, at.Prev()) {
		first = at
	}
	return first
}
