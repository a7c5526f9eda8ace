// Package collation compares and converts text as MySQL's collations and character sets do.
//
// go-mysql-server gives each character one weight, and never pads. So it does not know that
// 'ß' equals 'ss', that a combining accent is ignored, or that most collations ignore trailing
// spaces. Text is UTF-8 here whatever its character set, but for that of Binary.
//
// Code runs on its caller's goroutine. All connections share each Collation, which is safe for
// concurrent use.
package collation

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
)

// Collation is an order of text, in one character set. There is one for each ID.
type Collation struct {
	id      sql.CollationID
	charset sql.CharacterSetID
	// levels is the weights of the Unicode Collation Algorithm, most significant first.
	levels []*table
	// rank weighs a character if there are no levels. Without either, bytes are compared.
	rank         sql.CollationSorter
	padded       bool
	upper, lower *table
}

// The collations that MySQL gives to some results, whatever the session's.
var (
	Default = Of(sql.Collation_utf8mb4_0900_ai_ci)
	Binary  = Of(sql.Collation_binary)
	// JSON is that of the text of a document.
	JSON = Of(sql.Collation_utf8mb4_bin)
	// System is that of names.
	System = Of(sql.Collation_utf8mb3_general_ci)
)

// known maps each sql.CollationID that has been used to its one *Collation.
var known sync.Map

// Of returns the collation with an ID.
func Of(id sql.CollationID) *Collation {
	if id == sql.Collation_Unspecified {
		id = sql.Collation_utf8mb4_0900_ai_ci
	}
	c, ok := known.Load(id)
	if !ok {
		c, _ = known.LoadOrStore(id, describe(id))
	}
	return c.(*Collation)
}

func describe(id sql.CollationID) *Collation {
	c := &Collation{id: id, charset: id.CharacterSet(), upper: upperGeneral, lower: lowerGeneral}
	switch id {
	case sql.Collation_utf8mb4_0900_ai_ci:
		c.levels = []*table{primary900}
	case sql.Collation_utf8mb4_0900_as_ci:
		c.levels = []*table{primary900, secondary900}
	case sql.Collation_utf8mb4_0900_as_cs:
		c.levels = []*table{primary900, secondary900, tertiary900}
	case sql.Collation_utf8mb4_unicode_520_ci:
		c.levels, c.upper, c.lower = []*table{primary520}, upper520, lower520
	case sql.Collation_utf8mb4_unicode_ci, sql.Collation_utf8mb3_unicode_ci:
		c.levels = []*table{primary400}
	default:
		if !c.Bytewise() {
			c.rank = id.Sorter()
		}
	}
	if strings.Contains(id.Name(), "_0900_") {
		c.upper, c.lower = upper900, lower900
	} else {
		c.padded = id != sql.Collation_binary
	}
	return c
}

// ID returns the engine's name for c.
func (c *Collation) ID() sql.CollationID { return c.id }

// Charset returns c's character set.
func (c *Collation) Charset() sql.CharacterSetID { return c.charset }

func (c *Collation) String() string { return c.id.Name() }

// Bytewise reports whether c is Binary, or one of those whose names end in _bin.
func (c *Collation) Bytewise() bool {
	return c.id == sql.Collation_binary || strings.HasSuffix(c.id.Name(), "_bin")
}

// Exact reports whether c compares texts just as Go compares strings.
func (c *Collation) Exact() bool {
	return c.id == sql.Collation_utf8mb4_0900_bin || c.id == sql.Collation_binary
}

// Padded reports whether the shorter of two texts is compared as if it ended in spaces.
func (c *Collation) Padded() bool { return c.padded }

// CaseSensitive reports whether c tells 'a' from 'A'.
func (c *Collation) CaseSensitive() bool { return !strings.HasSuffix(c.id.Name(), "_ci") }

// Compare returns -1, 0 or 1 as a sorts before, with or after b.
func (c *Collation) Compare(a, b string) int {
	if c.Exact() || a == b {
		return strings.Compare(a, b)
	}
	var x, y [128]byte
	return bytes.Compare(c.AppendKey(x[:0], a), c.AppendKey(y[:0], b))
}

// SameCharacter reports whether LIKE matches one character with the other.
func (c *Collation) SameCharacter(a, b rune) bool {
	switch {
	case a == b:
		return true
	case c.rank != nil:
		return c.rank(a) == c.rank(b)
	}
	var x, y [16]byte
	return c.levels != nil && !slices.ContainsFunc(c.levels, func(t *table) bool {
		return !bytes.Equal(t.appendWeights(x[:0], a), t.appendWeights(y[:0], b))
	})
}

// AppendKey appends bytes that sort as the text does. They do not mark their own end. Indexes
// store them, so they must never change.
func (c *Collation) AppendKey(key []byte, text string) []byte {
	if !c.padded {
		return c.appendWeights(key, text)
	}
	var buffer [128]byte
	var space [4]byte
	return appendPadded(key, c.appendWeights(buffer[:0], text), c.appendWeights(space[:0], " "))
}

// Expands reports whether one character may weigh as much as several, as ß does as ss.
func (c *Collation) Expands() bool { return c.levels != nil }

// AppendLeadingKey is AppendKey for only the first n primary weights of a text, if it has so
// many. The collation must be one that expands.
func (c *Collation) AppendLeadingKey(key []byte, text string, n int) []byte {
	var weights []byte
	for _, r := range text {
		weights = c.levels[0].appendWeights(weights, r)
	}
	space := c.levels[0].appendWeights(nil, ' ')
	switch size := n * len(space); {
	case len(weights) < size:
		return c.AppendKey(key, text)
	case c.padded:
		return appendPadded(key, weights[:size], space)
	default:
		return append(key, weights[:size]...)
	}
}

func (c *Collation) appendWeights(key []byte, text string) []byte {
	switch {
	case c.levels != nil:
		for i, level := range c.levels {
			if i > 0 {
				key = append(key, 0, 0)
			}
			for _, r := range text {
				key = level.appendWeights(key, r)
			}
		}
	case c.rank != nil:
		for _, r := range text {
			w := min(c.rank(r), 1<<24-1)
			key = append(key, byte(w>>16), byte(w>>8), byte(w))
		}
	default:
		key = append(key, c.Encode(text)...)
	}
	return key
}

// What follows a run of spaces, in the key of a padded collation.
const (
	thenLess = 1 + iota
	thenEnd
	thenGreater
)

// appendPadded appends weights so that they sort as if endless spaces followed. A run of
// spaces becomes one space, whether the next weight is less or greater than a space, and the
// length of the run. Before a greater weight, a longer run sorts first.
func appendPadded(key, weights, space []byte) []byte {
	for {
		run := uint32(0)
		for bytes.HasPrefix(weights, space) {
			weights = weights[len(space):]
			run++
		}
		switch {
		case len(weights) == 0:
			return append(append(key, space...), thenEnd)
		case run == 0:
		case bytes.Compare(weights, space) < 0:
			key = binary.BigEndian.AppendUint32(append(append(key, space...), thenLess), run)
		default:
			key = binary.BigEndian.AppendUint32(append(append(key, space...), thenGreater), ^run)
		}
		key = append(key, weights[:len(space)]...)
		weights = weights[len(space):]
	}
}
