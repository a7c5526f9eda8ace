package query

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// rowKey returns what is the same for rows that are not distinct. For rows of one value, it
// sorts as they do.
func rowKey(env *value.Env, row []value.Value) string {
	var room [64]byte
	key := room[:0]
	for _, v := range row {
		key = value.AppendKey(key, v.Shown())
	}
	return string(key)
}

// rowCounts is a multiset of rows.
type rowCounts struct {
	counts map[string]int
	buffer *buffer
}

// add returns how many rows like this one there are now.
func (c *rowCounts) add(env *value.Env, row []value.Value) int {
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	key := rowKey(env, row)
	c.counts[key]++
	if c.counts[key] == 1 {
		c.buffer.charge(env, len(key))
	}
	return c.counts[key]
}

// sortKey is an element of an ORDER BY.
type sortKey struct {
	*expr
	descending bool
	// item, unless -1, is the position of the item that it stands for, which is evaluated only once.
	item int
}

func usesOfKeys(keys []sortKey) (all uses) {
	for _, key := range keys {
		all = append(all, key.uses...)
	}
	return all
}

// sortValues returns the keys of the current row, whose items are given.
func sortValues(env *value.Env, keys []sortKey, items []value.Value) []string {
	encoded := make([]string, len(keys))
	for i, key := range keys {
		if key.item >= 0 {
			encoded[i] = rowKey(env, items[key.item:key.item+1])
		} else {
			encoded[i] = rowKey(env, []value.Value{key.eval(env)})
		}
	}
	return encoded
}

// sorter sorts stably. It holds at most about twice as many entries as are wanted.
type sorter[Payload any] struct {
	keys    []sortKey
	wanted  uint64
	entries []sortEntry[Payload]
	added   int
	// buffer must be the sorter's own, unless all entries are wanted.
	buffer *buffer
}

type sortEntry[Payload any] struct {
	keys           []string
	arrival, bytes int
	payload        Payload
}

func (s *sorter[Payload]) add(env *value.Env, payload Payload, payloadBytes int, keys []string) {
	const slack = 16
	entry := sortEntry[Payload]{keys, s.added, payloadBytes + keyBytes(keys) + entryBytes, payload}
	s.buffer.charge(env, entry.bytes)
	s.entries = append(s.entries, entry)
	s.added++
	if len(s.entries) > slack && uint64(len(s.entries)/2) > s.wanted {
		s.buffer.Release()
		for _, kept := range s.sort() {
			s.buffer.charge(env, kept.bytes)
		}
	}
}

// sort returns the first entries, as many as are wanted.
func (s *sorter[Payload]) sort() []sortEntry[Payload] {
	slices.SortFunc(s.entries, func(a, b sortEntry[Payload]) int {
		for i, key := range s.keys {
			if order := strings.Compare(a.keys[i], b.keys[i]); order != 0 && key.descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return a.arrival - b.arrival
	})
	s.entries = slices.Delete(s.entries, int(min(uint64(len(s.entries)), s.wanted)), len(s.entries))
	return s.entries
}

// limit is a LIMIT clause.
type limit struct{ offset, count uint64 }

var noLimit = limit{count: math.MaxUint64}

func limitOf(clause *ast.Limit) (l limit, err error) {
	if clause == nil {
		return noLimit, nil
	}
	if l.count, err = countOf(clause.Rowcount); err != nil || clause.Offset == nil {
		return l, err
	}
	l.offset, err = countOf(clause.Offset)
	return l, err
}

// countOf returns the value of what must be an unsigned integer. A parameter may be the text of one.
func countOf(count ast.Expr) (uint64, error) {
	argument, isParameter := tree.MarkedParameter(count)
	if isParameter {
		count = argument
	}
	if literal, ok := count.(*ast.SQLVal); ok && (literal.Type == ast.IntVal || isParameter && literal.Type == ast.StrVal) {
		if n, err := strconv.ParseUint(string(literal.Val), 10, 64); err == nil {
			return n, nil
		}
	}
	if isParameter {
		return 0, supported.Refusal(fmt.Sprintf("the parameter %.80s, which is not an unsigned integer, as a count of rows", ast.String(count)))
	}
	return 0, sqlerr.Syntax.New(ast.String(count) + " is not an unsigned integer")
}

// end returns how many rows are needed to fill the limit.
func (l limit) end() uint64 { return l.offset + min(l.count, math.MaxUint64-l.offset) }

func (l limit) apply(rows iter.Seq[[]value.Value]) iter.Seq[[]value.Value] { return limited(l, rows) }

func limited[Row any](l limit, rows iter.Seq[Row]) iter.Seq[Row] {
	if l == noLimit {
		return rows
	}
	return func(yield func(Row) bool) {
		if l.count == 0 {
			return
		}
		var seen uint64
		for row := range rows {
			seen++
			if seen > l.offset && !yield(row) || seen == l.end() {
				return
			}
		}
	}
}

// applyCounting is apply that reads all rows, and leaves their number for FOUND_ROWS.
func (l limit) applyCounting(env *value.Env, rows iter.Seq[[]value.Value]) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		var seen uint64
		for row := range rows {
			seen++
			if seen > l.offset && seen <= l.end() && !yield(row) {
				return
			}
		}
		env.Context().GetLastQueryInfo().FoundRows.Store(int64(seen))
	}
}
