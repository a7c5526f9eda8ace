package ranges

import (
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/store"
)

// Recording is the changes that one entry has made, for watchers.
type Recording struct {
	// Complete is set before the entry applies, to ask for its changes. It is cleared if they
	// cannot be listed without a scan.
	Complete bool
	Changes  kv.Changes
}

// add records a key's new version. A tombstone counts only if it deletes a value. A nil
// Recording records nothing.
func (r *Recording) add(key []byte, ver *store.Version, deletesValue bool) {
	if r == nil || !r.Complete || (ver.Tombstone && !deletesValue) {
		return
	}
	c := kv.Change{ChangeID: kv.ChangeID{TS: ver.TS, Writer: ver.Writer, Key: key}}
	switch {
	case ver.Tombstone:
	case ver.Value == nil:
		c.Value = []byte{}
	default:
		c.Value = ver.Value
	}
	r.Changes = c.Append(r.Changes)
}

// ScanChanges offers a selector the changes after some place that a view has of span. It fails
// if the view's replica does not hold all of span, or may have collected any of those changes.
func ScanChanges(v *store.View, id kv.RangeID, span kv.Span, after kv.ChangeID, selector *mvcc.ChangeSelector) error {
	m, ok := LoadMetadata(v, id)
	if !ok || m.Frozen || !m.Desc.Span.Covers(span) {
		return ErrStale
	}
	// Collection takes a tombstone at the threshold itself, so the threshold must have been passed whole.
	if after.Passed().Less(m.GCThreshold.MaxWriteTS) {
		return fmt.Errorf("%w: %v has collected changes that came after the cursor; start again from the present contents, and use a hold for long absences",
			kv.ErrTooOld, m.Desc)
	}
	selector.Scan(v, mvcc.LoadRangeTombstones(v, m.Desc.Span), span)
	return nil
}
