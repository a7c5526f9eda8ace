package query

import (
	"iter"
	"unsafe"

	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/value"
)

// entryBytes is about what a slice, a map or a struct takes to hold one more thing.
const entryBytes = 64

// buffer accounts for what one operator holds. Past the frontend's budget it fails the statement.
type buffer struct{ memory.Hold }

func (b *buffer) charge(env *value.Env, bytes int) {
	env.Fail(b.Grow(env.Context(), entryBytes+bytes))
}

// savedRows keeps the rows of a subquery or a shared table.
type savedRows struct {
	rows [][]value.Value
	// final is set once the rows are complete, unless they can differ between runs.
	final  bool
	buffer buffer
}

// get returns the rows that run yields. It runs that again only if they depend on something.
func (s *savedRows) get(env *value.Env, depends uses, run func() iter.Seq[[]value.Value]) [][]value.Value {
	if s.final {
		return s.rows
	}
	s.buffer.Release()
	var all [][]value.Value
	for row := range run() {
		s.buffer.charge(env, rowBytes(row))
		if env.Err() != nil {
			break
		}
		all = append(all, row)
	}
	s.rows, s.final = all, depends.constant() && env.Err() == nil
	return all
}

func (s *savedRows) reset() { *s = savedRows{} }

func rowBytes(row []value.Value) (bytes int) {
	for _, v := range row {
		bytes += int(unsafe.Sizeof(v))
		switch kind := v.Kind(); {
		case kind.Textual():
			bytes += len(v.String())
		case kind == value.KindDecimal:
			bytes += entryBytes
		case kind == value.KindJSON:
			bytes += documentBytes(v.Root())
		}
	}
	return bytes
}

func documentBytes(j *value.JSON) int {
	bytes := entryBytes + rowBytes([]value.Value{j.Scalar}) + keyBytes(j.Keys)
	for _, item := range j.Items {
		bytes += documentBytes(item)
	}
	return bytes
}

func keyBytes(keys []string) (bytes int) {
	for _, key := range keys {
		bytes += int(unsafe.Sizeof(key)) + len(key)
	}
	return bytes
}

func (r sourceRow) bytes() int {
	bytes := int(unsafe.Sizeof(r)) + rowBytes(r.values)
	for _, stored := range r.stored {
		bytes += entryBytes / 2
		switch v := stored.(type) {
		case string:
			bytes += len(v)
		case []byte:
			bytes += len(v)
		case value.Document:
			bytes += documentBytes(v.Root)
		}
	}
	return bytes
}

func sourceRowsBytes(saved []sourceRow) (bytes int) {
	for _, row := range saved {
		bytes += row.bytes()
	}
	return bytes
}

func (s snapshot) bytes() int { return sourceRowsBytes(s.rows) + rowBytes(s.group.aggregates) }
