package server

import (
	"cmp"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/value"
)

// spoolBytes is how much of a result is held before it is streamed, if it may be.
const spoolBytes = 1 << 20

// spool holds a result back while its statement may yet be run again. It is used on the
// statement's goroutine, and does not touch a result again once it has sent it.
type spool struct {
	send      func(*sqltypes.Result) error
	mayStream func() (bool, error)

	schema sql.Schema
	// charsets is what each column's text must be converted to, if anything.
	charsets []sql.CharacterSetID
	held     *sqltypes.Result
	size     int
	hold     memory.Hold
	streamed bool
}

func (s *spool) OK(result types.OkResult) {
	s.held = &sqltypes.Result{RowsAffected: result.RowsAffected, InsertID: result.InsertID}
	if result.Info != nil {
		s.held.Info = result.Info.String()
	}
}

func (s *spool) Columns(ctx *sql.Context, schema sql.Schema) {
	s.schema, s.charsets = schema, make([]sql.CharacterSetID, len(schema))
	for i, column := range schema {
		s.charsets[i] = resultCharset(ctx.Session, column.Type)
	}
	s.held, s.size = &sqltypes.Result{Fields: fields(ctx, schema)}, 0
}

func (s *spool) Row(ctx *sql.Context, row []value.Value) error {
	before := s.size
	values := make([]sqltypes.Value, len(s.schema))
	for i, column := range s.schema {
		if row[i].IsNull() {
			continue
		}
		text := []byte(row[i].String())
		values[i] = sqltypes.MakeTrusted(column.Type.Type(), encode(text, s.charsets[i]))
		s.size += len(text)
	}
	s.size += 32 * len(values)
	s.held.Rows = append(s.held.Rows, values)
	if s.size < spoolBytes {
		return nil
	}
	if stream, err := s.mayStream(); !stream {
		return cmp.Or(err, s.hold.Grow(ctx, s.size-before))
	}
	s.streamed = true
	return s.flush()
}

func (s *spool) flush() error {
	held := s.held
	s.held, s.size = &sqltypes.Result{Fields: held.Fields}, 0
	return s.send(held)
}
