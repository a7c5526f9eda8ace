package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
)

const (
	keyDigits = 9
	// maxKeys bounds a Driver's memory, which is four bytes a key.
	maxKeys = 100_000_000
)

// Dataset describes the keys and values that workloads use.
type Dataset struct {
	// Prefix starts every key. Nine digits follow it.
	Prefix    string
	Keys      int
	ValueSize int
}

// Standard is a million 16-byte keys with 256-byte values.
func Standard() Dataset { return Dataset{Prefix: ".bench/", Keys: 1_000_000, ValueSize: 256} }

func (d Dataset) check() error {
	switch {
	case d.Prefix == "":
		return errors.New("the key prefix cannot be empty")
	case d.Keys < 1 || d.Keys > maxKeys:
		return fmt.Errorf("the number of keys must be from 1 to %d, not %d", maxKeys, d.Keys)
	case d.ValueSize < 1:
		return fmt.Errorf("a value must be at least 1 byte, not %d", d.ValueSize)
	}
	return nil
}

// Cuts returns the keys, in order, that divide the dataset into equal ranges.
func (d Dataset) Cuts(ranges int) ([]string, error) {
	if ranges < 1 || ranges > d.Keys {
		return nil, fmt.Errorf("the number of ranges must be from 1 to the number of keys, %d, not %d", d.Keys, ranges)
	}
	cuts := make([]string, ranges-1)
	for i := range cuts {
		cuts[i] = string(d.key(nil, int(int64(i+1)*int64(d.Keys)/int64(ranges))))
	}
	return cuts, nil
}

// key writes the i'th key over buf.
func (d Dataset) key(buf []byte, i int) []byte {
	buf = append(append(buf[:0], d.Prefix...), make([]byte, keyDigits)...)
	for at := len(buf) - 1; at >= len(d.Prefix); at-- {
		buf[at] = '0' + byte(i%10)
		i /= 10
	}
	return buf
}

// counter writes the i'th counter's key over buf. It is the i'th key with a letter
// for its last digit, so counters spread over the same ranges and overwrite no value.
func (d Dataset) counter(buf []byte, i int) []byte {
	buf = d.key(buf, i)
	buf[len(buf)-1] += 'a' - '0'
	return buf
}

// scatter permutes the numbers from 0 to Keys-1, so that consecutive ones end up far apart.
func (d Dataset) scatter(n int) int {
	const prime = 2654435761 // above maxKeys, so it shares no factor with Keys
	return int(uint64(n) * prime % uint64(d.Keys))
}

// inserted writes the key of the n'th new record over buf. It falls between two loaded keys.
func (d Dataset) inserted(buf []byte, n uint32) []byte {
	return strconv.AppendUint(append(d.key(buf, d.scatter(int(n))), '+'), uint64(n), 10)
}

// value writes a version of the i'th key's value over buf. The bytes are pseudo-random and
// seeded by i and version, so they do not compress, and can be regenerated instead of stored.
func (d Dataset) value(buf []byte, i int, version uint32) []byte {
	var random rand.PCG
	random.Seed(uint64(i), uint64(version))
	buf = buf[:0]
	for len(buf) < d.ValueSize {
		buf = binary.LittleEndian.AppendUint64(buf, random.Uint64())
	}
	return buf[:d.ValueSize]
}
