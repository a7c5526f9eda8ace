package codec

import (
	"encoding/binary"
	"errors"
)

// revisionMark starts no element of a tuple. A stored row that starts with it has a varint
// next, which is the revision of its table. Any other is of revision zero.
const revisionMark = 0xff

// WithRevision returns what is stored for an encoded row that is written under a revision of its table.
func WithRevision(row []byte, revision uint64) []byte {
	if revision == 0 {
		return row
	}
	stored := append(make([]byte, 0, 1+binary.MaxVarintLen64+len(row)), revisionMark)
	return append(binary.AppendUvarint(stored, revision), row...)
}

// CutRevision is the reverse of WithRevision.
func CutRevision(stored []byte) (row []byte, revision uint64, err error) {
	if len(stored) == 0 || stored[0] != revisionMark {
		return stored, 0, nil
	}
	revision, size := binary.Uvarint(stored[1:])
	if size <= 0 {
		return nil, 0, errors.New("the revision of a stored row is unreadable")
	}
	return stored[1+size:], revision, nil
}
