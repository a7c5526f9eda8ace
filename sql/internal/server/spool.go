package server

import (
	"bytes"
	"math"
	"strconv"

	"github.com/dolthub/vitess/go/sqltypes"
)

// spoolBytes is how much of a result is held before it has to be streamed.
const spoolBytes = 1 << 20

// sink takes the parts of a result.
type sink = func(*sqltypes.Result) error

// spool holds a result back while its statement may yet fail or be run again. Once
// rows have been sent, the protocol library can report an error only by hanging up.
type spool struct {
	send      sink
	mayStream func() (bool, error)
	held      []*sqltypes.Result
	size      int
}

// take copies part of a result, whose bytes the engine will use again.
func (s *spool) take(r *sqltypes.Result) error {
	size := 0
	for _, row := range r.Rows {
		for _, v := range row {
			size += v.Len()
		}
		s.size += 32 * len(row)
	}
	data := make([]byte, 0, size)
	for _, row := range r.Rows {
		for i, v := range row {
			if !v.IsNull() {
				start := len(data)
				data = appendValue(data, v)
				row[i] = sqltypes.MakeTrusted(v.Type(), data[start:])
			}
		}
	}
	if s.held, s.size = append(s.held, r), s.size+size; s.size < spoolBytes {
		return nil
	}
	if stream, err := s.mayStream(); !stream {
		return err
	}
	return s.flush()
}

// appendValue spells out, as MySQL does, a float that the engine gives as 1e+06.
func appendValue(data []byte, v sqltypes.Value) []byte {
	if v.IsFloat() && bytes.Contains(v.Raw(), []byte("e+")) {
		if f, err := strconv.ParseFloat(string(v.Raw()), 64); err == nil && math.Abs(f) < 1e15 {
			return strconv.AppendFloat(data, f, 'f', -1, 64)
		}
	}
	return append(data, v.Raw()...)
}

func (s *spool) flush() error {
	held := s.held
	s.held = nil
	for _, r := range held {
		if err := s.send(r); err != nil {
			return err
		}
	}
	return nil
}
