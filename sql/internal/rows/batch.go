package rows

import (
	"context"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// The size at which a batch is full.
const (
	batchRows  = 1024
	batchBytes = 4 << 20
)

// Batch gathers rows, to insert many at once.
type Batch struct {
	Insert func(context.Context, ...sql.Row) error
	rows   []sql.Row
	size   int
}

// Add keeps a copy of a row, and flushes the batch if that fills it.
func (b *Batch) Add(ctx context.Context, row sql.Row) error {
	b.rows = append(b.rows, row.Copy())
	for _, v := range row {
		switch v := v.(type) {
		case string:
			b.size += len(v)
		case []byte:
			b.size += len(v)
		case sql.JSONWrapper:
			text, _ := types.MarshallJson(ctx, v) // Insert reports the error
			b.size += len(text)
		}
	}
	if len(b.rows) < batchRows && b.size < batchBytes {
		return nil
	}
	return b.Flush(ctx)
}

// Flush inserts the rows so far.
func (b *Batch) Flush(ctx context.Context) error {
	rows := b.rows
	if b.rows, b.size = nil, 0; len(rows) == 0 {
		return nil
	}
	return b.Insert(ctx, rows...)
}
