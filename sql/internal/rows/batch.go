package rows

import (
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/value"
)

// The size at which a batch is full.
const (
	batchRows  = 1024
	batchBytes = 4 << 20
)

// Batch gathers rows, to insert many at once.
type Batch struct {
	rows []sql.Row
	size int
}

// Add keeps a row, and reports whether that fills the batch.
func (b *Batch) Add(row sql.Row) (full bool) {
	b.rows = append(b.rows, row)
	for _, v := range row {
		switch v := v.(type) {
		case string:
			b.size += len(v)
		case []byte:
			b.size += len(v)
		case sql.JSONWrapper:
			b.size += len(value.FromEngine(value.JSONType, v).String())
		}
	}
	return len(b.rows) >= batchRows || b.size >= batchBytes
}

// Take returns the rows so far, and empties the batch.
func (b *Batch) Take() []sql.Row {
	rows := b.rows
	*b = Batch{}
	return rows
}
