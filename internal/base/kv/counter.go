package kv

import (
	"fmt"
	"strconv"
)

// A counter is an int64 that is stored as decimal text. A key without a value counts as zero.

func parseCounter(key, value []byte) (int64, error) {
	if value == nil {
		return 0, nil
	}
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: cannot increment key %s: its value is not a 64-bit decimal integer", ErrInvalid, Quote(key))
	}
	return n, nil
}

// AddToCounter returns the value that key has once delta has been added to it.
func AddToCounter(key, value []byte, delta int64) ([]byte, error) {
	old, err := parseCounter(key, value)
	if err != nil {
		return nil, err
	}
	total := old + delta
	if (total > old) != (delta > 0) {
		return nil, fmt.Errorf("%w: adding %d to key %s would overflow 64 bits", ErrInvalid, delta, Quote(key))
	}
	return strconv.AppendInt(nil, total, 10), nil
}
