package query

import (
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/value"
)

// reader finds the rows of one table of a join, for each row of the tables before it.
//
// It starts with lookups, and turns to a hash table once they have cost as much as making that
// does. So a wrong estimate of their number costs at most twice the better choice.
type reader struct {
	source *source
	lookup access
	// wanted, unless zero, is how many rows a limit is expected to need of one run.
	wanted int
	// hash is nil if the rows cannot be kept, or need not be.
	hash *hashTable
	// lookupBudget is what lookups may cost before the hash table is made, and spent what they have.
	lookupBudget, spent float64
	// opened, unless nil, is the cursors that a lookupBatch has made for the next run.
	opened *[]*rows.Cursor
	// These are for EXPLAIN.
	restriction    *restriction
	rowsRead, runs int
}

func (r *reader) reset() {
	r.spent, r.rowsRead, r.runs = 0, 0, 0
	if r.hash != nil {
		r.hash.reset()
	}
}

// alwaysHashed reports whether it never makes a lookup.
func (r *reader) alwaysHashed() bool { return r.hash != nil && !r.hash.optional }

// startsHashed reports whether the plan is to make the hash table at once.
func (r *reader) startsHashed() bool { return r.hash != nil && r.lookupBudget == 0 }

// firstAccess returns how the table is read at first.
func (r *reader) firstAccess() access {
	if r.startsHashed() {
		return r.hash.access
	}
	return r.lookup
}

// batches reports whether its lookups may be made ahead of their turn.
func (r *reader) batches() bool {
	return r.source.table != nil && r.source.table.readsAhead() && r.lookup.narrows() && !r.alwaysHashed()
}

// hashed reports whether the rows are in the hash table, which it makes if that is due.
func (r *reader) hashed(env *value.Env) bool {
	return r.hash != nil && r.spent >= r.lookupBudget && r.hash.fill(env, r.read)
}

// each makes the rows for the current rows of the earlier tables current in turn. It returns
// false if it was stopped.
func (r *reader) each(env *value.Env, yield func() bool) bool {
	r.runs++
	if r.opened == nil && r.hashed(env) {
		return r.hash.each(env, yield)
	}
	if r.opened == nil {
		r.spent += r.lookup.costAlone()
	} else {
		r.spent += r.lookup.cost
	}
	return r.read(env, r.lookup, yield)
}

// read makes the rows of an access current in turn. It returns false if it was stopped.
func (r *reader) read(env *value.Env, a access, yield func() bool) bool {
	s, going := r.source, true
	take := func(row sourceRow) bool {
		s.row = row
		r.rowsRead++
		going = yield()
		return going
	}
	switch {
	case s.table == nil:
		s.derived.rows(env)(func(row []value.Value) bool {
			if s.temporary && !fitsTemporaryTable(env, row) {
				return false
			}
			return take(sourceRow{values: row})
		})
	case r.opened != nil:
		s.table.read(env, a, *r.opened, take)
	default:
		cursors := s.table.open(env, a)
		for _, c := range cursors {
			c.Expect(r.wanted)
		}
		s.table.read(env, a, cursors, take)
	}
	return going && env.Err() == nil
}

// hashTable keeps the rows of a table, which it reads once.
type hashTable struct {
	source *source
	access access
	// filters need only the table. They are tried before a row is kept.
	filters []*expr
	// Without keys, all rows are in one bucket.
	keys []hashKey
	// optional is set if lookups can do its work, should it not fit in memory.
	optional bool

	buckets  map[string][]sourceRow
	tooLarge bool
	held     buffer
}

// hashKey is an equality. A row is kept under its key, and found by the probe, which needs other tables.
type hashKey struct {
	key, probe *expr
	comparison value.Comparison
}

func (h *hashTable) reset() { h.buckets, h.tooLarge, h.held = nil, false, buffer{} }

// fill reads the rows, unless that has been tried, and reports whether they are kept.
func (h *hashTable) fill(env *value.Env, read func(*value.Env, access, func() bool) bool) bool {
	if h.buckets != nil || h.tooLarge {
		return !h.tooLarge
	}
	h.buckets = map[string][]sourceRow{}
	read(env, h.access, func() bool {
		if !allHold(env, h.filters) {
			return !stopped(env)
		}
		key, ok := h.bucketOf(env, func(k hashKey) *expr { return k.key })
		if !ok {
			return !stopped(env)
		}
		if err := h.held.Grow(env.Context(), entryBytes+len(key)+h.source.row.bytes()); err != nil && h.optional {
			h.held.Release()
			h.buckets, h.tooLarge = nil, true
			return false
		} else if err != nil {
			env.Fail(err)
		}
		h.buckets[key] = append(h.buckets[key], h.source.row)
		return !stopped(env)
	})
	return !h.tooLarge
}

// bucketOf evaluates one side of each equality. It fails if one is NULL, which equals nothing.
func (h *hashTable) bucketOf(env *value.Env, side func(hashKey) *expr) (_ string, ok bool) {
	var room [64]byte
	key := room[:0]
	for _, k := range h.keys {
		v := side(k).eval(env)
		if v.IsNull() {
			return "", false
		}
		key = k.comparison.AppendKey(env, key, v)
	}
	return string(key), true
}

// each makes the rows that the probes find current in turn. It returns false if it was stopped.
func (h *hashTable) each(env *value.Env, yield func() bool) bool {
	if len(h.buckets) == 0 {
		return env.Err() == nil
	}
	key, ok := h.bucketOf(env, func(k hashKey) *expr { return k.probe })
	if !ok {
		return env.Err() == nil
	}
	for _, row := range h.buckets[key] {
		h.source.row = row
		if !yield() {
			return false
		}
	}
	return env.Err() == nil
}
