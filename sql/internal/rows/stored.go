package rows

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
)

// Stored is a row as its table holds it. Its index entries follow from that alone.
type Stored struct {
	ID, data []byte
	// Row must not be edited.
	Row sql.Row
}

func load(ctx context.Context, table *catalog.Table, id, data []byte) (Stored, error) {
	row, err := Decode(ctx, table, data)
	return Stored{id, data, row}, err
}

// Equals reports whether storing a row in the place of this one would change nothing.
func (s Stored) Equals(ctx context.Context, table *catalog.Table, row sql.Row) (bool, error) {
	held, _, err := codec.CutRevision(s.data)
	if err != nil {
		return false, err
	}
	encoded, err := codec.EncodeRow(ctx, table.Schema.Schema, row)
	return bytes.Equal(encoded, held), err
}

// An UPDATE or a DELETE has the engine select handles, each of which is a Stored as bytes.
// A table has them, in a last column, if TargetSuffix is added to its name. Both names
// are too long to be those of a user's table or column.
const (
	TargetSuffix = " as a statement changes it, with a last column for the handles of its rows"
	HandleColumn = "the handle by which a statement that changes this row is to find it again"
)

// TargetSchema returns a table's columns, and that of its handles.
func TargetSchema(table *catalog.Table) sql.PrimaryKeySchema {
	handle := &sql.Column{Name: HandleColumn, Type: types.LongBlob, Source: table.Name, DatabaseSource: table.Database}
	return sql.PrimaryKeySchema{Schema: append(slices.Clip(table.Schema.Schema), handle), PkOrdinals: table.Schema.PkOrdinals}
}

// WithHandle returns the row as one of TargetSchema.
func (s Stored) WithHandle() sql.Row {
	return append(s.Row, slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(s.ID))), s.ID, s.data))
}

// Open returns the row that a handle is of.
func Open(ctx context.Context, table *catalog.Table, handle []byte) (Stored, error) {
	size, rest := binary.BigEndian.Uint32(handle), handle[4:]
	return load(ctx, table, rest[:size], rest[size:])
}
