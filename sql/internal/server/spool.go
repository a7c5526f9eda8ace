package server

import (
	"cmp"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/value"
)

// spoolBytes is how much of a result is held before it is streamed, if it may be.
const spoolBytes = 1 << 20

// spool holds a result back while its statement may yet be run again.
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

func (s *spool) Row(ctx *sql.Context, row sql.Row) error {
	before := s.size
	values := make([]sqltypes.Value, len(s.schema))
	for i, column := range s.schema {
		if row[i] == nil {
			continue
		}
		text, err := printed(ctx, column.Type, row[i])
		if err != nil {
			return err
		}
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

// printed returns a value as MySQL prints it. The engine has its own way with floats, and takes
// the range of a TIMESTAMP to be the same in every time zone.
func printed(ctx *sql.Context, t sql.Type, native any) ([]byte, error) {
	switch native.(type) {
	case float32, float64, time.Time, int16: // A YEAR is an int16.
		return []byte(value.FromEngine(value.TypeOf(t), native).String()), nil
	}
	v, err := t.SQL(ctx, nil, native)
	return v.Raw(), err
}

func (s *spool) flush() error {
	held := s.held
	s.held, s.size = &sqltypes.Result{Fields: held.Fields}, 0
	return s.send(held)
}
