package backup

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/base/kv"
)

// chain is a backup, then its base, and so on to a full backup.
type chain []*manifest

// piece is a span whose keys one data file lists.
type piece struct {
	span kv.Span
	file *dataFile
	// from is the chain that begins with the file's backup.
	from chain
}

// pieces divides a span among the newest files that cover its keys, in key order.
func (c chain) pieces(span kv.Span) (pieces []piece) {
	if len(c) == 0 || span.Empty() {
		return nil
	}
	files := c[0].Files
	first := sort.Search(len(files), func(i int) bool { return len(files[i].End) == 0 || bytes.Compare(span.Start, files[i].End) < 0 })
	for _, f := range files[first:] {
		if f.span().Empty() {
			continue
		}
		if !f.span().Overlaps(span) {
			break
		}
		if bytes.Compare(span.Start, f.Start) < 0 {
			pieces = append(pieces, c[1:].pieces(kv.Span{Start: span.Start, End: f.Start})...)
		}
		pieces = append(pieces, piece{span: f.span().Intersect(span), file: f, from: c})
		if len(f.End) == 0 {
			return pieces
		}
		span.Start = f.End
	}
	return append(pieces, c[1:].pieces(span)...)
}

// read returns the piece's entries, each with its value. However long the chain, it holds
// only those and one other file at a time.
func (p piece) read(ctx context.Context, store Store) ([]entry, error) {
	var entries []entry
	err := readEntries(ctx, store, p.from[0], p.file, func(e entry) {
		if p.span.Contains(e.key) {
			entries = append(entries, e)
		}
	})
	if err != nil {
		return nil, err
	}
	var wanted []*entry
	for i := range entries {
		if entries[i].value == nil {
			wanted = append(wanted, &entries[i])
		}
	}
	// A key whose value was unchanged in one backup has had it since the backup before, so
	// the first value that is found for it is the right one.
	for _, base := range p.from[1:] {
		if len(wanted) == 0 {
			break
		}
		if err := fillValues(ctx, store, base, wanted); err != nil {
			return nil, err
		}
		wanted = slices.DeleteFunc(wanted, func(e *entry) bool { return e.value != nil })
	}
	if len(wanted) > 0 {
		return nil, damaged(store, p.from[0].nameOf(p.file), fmt.Sprintf("lists key %s, whose value no earlier backup has", kv.Quote(wanted[0].key)))
	}
	return entries, nil
}

// fillValues gives entries, which are in key order, the values that one backup's own files have for them.
func fillValues(ctx context.Context, store Store, m *manifest, wanted []*entry) error {
	hull := kv.Span{Start: wanted[0].key, End: kv.After(wanted[len(wanted)-1].key)}
	for _, p := range (chain{m}).pieces(hull) {
		if p.file.Values == 0 {
			continue
		}
		err := readEntries(ctx, store, m, p.file, func(e entry) {
			for len(wanted) > 0 && bytes.Compare(wanted[0].key, e.key) < 0 {
				wanted = wanted[1:]
			}
			if len(wanted) > 0 && bytes.Equal(wanted[0].key, e.key) {
				wanted[0].value = bytes.Clone(e.value)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
