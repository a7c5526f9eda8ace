package store

import (
	"fmt"
	"maps"
	"slices"
)

// Ingestion replaces several extents at once with data too large for a batch. A crash leaves all
// of them old or all of them new. One goroutine uses it at a time.
type Ingestion struct {
	engine Engine
	tables []Table
}

// NewIngestion returns an empty ingestion. The caller must Discard it.
func NewIngestion(e Engine) *Ingestion { return &Ingestion{engine: e} }

// Replace stages the new contents of an extent. It calls fill, which must set the keys in
// ascending order.
func (in *Ingestion) Replace(e Extent, fill func(set func(key, value []byte) error) error) error {
	table, err := in.engine.NewTable(e)
	if err != nil {
		return err
	}
	in.tables = append(in.tables, table)
	mustBeWellFormed := isNodeExtent(e)
	err = fill(func(key, value []byte) error {
		if !e.Contains(key) {
			return fmt.Errorf("key %q is outside the extent being replaced", key)
		}
		if mustBeWellFormed && !wellFormed(key) {
			return fmt.Errorf("key %q is malformed", key)
		}
		return table.Set(key, value)
	})
	if err != nil {
		return err
	}
	return table.Finish()
}

// ReplaceWith stages a few records as the contents of an extent.
func (in *Ingestion) ReplaceWith(e Extent, records Records) error {
	return in.Replace(e, func(set func(key, value []byte) error) error {
		for _, key := range slices.Sorted(maps.Keys(records)) {
			if err := set([]byte(key), records[key]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Commit installs what was staged, durably.
func (in *Ingestion) Commit() error {
	// Sync first, or a crash could keep the ingested tables and lose earlier batches that they
	// depend on.
	if err := in.engine.NewBatch().Commit(true); err != nil {
		return err
	}
	return in.engine.Ingest(in.tables)
}

// Discard frees the staged files.
func (in *Ingestion) Discard() {
	for _, t := range in.tables {
		t.Discard()
	}
	in.tables = nil
}

// Records collects a few keys, in any order, for ReplaceWith.
type Records map[string][]byte

// Set implements Setter.
func (r Records) Set(key, head, tail []byte) { r[string(key)] = slices.Concat(head, tail) }
