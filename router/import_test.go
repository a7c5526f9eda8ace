package router_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/router"
)

// numbered yields a pair for each number, in one buffer. Its value ends in the pair's position.
func numbered(numbers []int, valueBytes int) iter.Seq2[router.KeyValue, error] {
	return func(yield func(router.KeyValue, error) bool) {
		var pair router.KeyValue
		for position, n := range numbers {
			pair.Key = fmt.Appendf(pair.Key[:0], "k%06d", n)
			pair.Value = fmt.Appendf(pair.Value[:0], "%0*d", valueBytes, position)
			if !yield(pair, nil) {
				return
			}
		}
	}
}

func TestImportKeepsTheLastValueOfEachKeyInAnyOrder(t *testing.T) {
	t.Parallel()
	const keys, valueBytes = 2500, 4000 // several parts, most of them in the temporary file
	ascending, random := make([]int, keys), rand.New(rand.NewPCG(1, 1))
	for i := range ascending {
		ascending[i] = i
	}
	for name, order := range map[string][]int{"ascending": ascending, "repeated": append(random.Perm(keys), random.Perm(keys)[:keys/2]...)} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			s.must(s.db.SetSetting(s.ctx, "range-max-size", "4MiB"))
			s.put("k000001=old")
			var rangesAtFirst []router.RangeInfo
			s.must(s.db.Import(s.ctx, numbered(order, valueBytes), router.ImportProgress(func(int64, int64) {
				if rangesAtFirst == nil {
					rangesAtFirst, _ = s.db.Ranges(s.ctx)
				}
			})))
			if len(rangesAtFirst) < 5 {
				t.Errorf("the writes began in %d ranges", len(rangesAtFirst))
			}
			want := map[string][]byte{}
			for pair, err := range numbered(order, valueBytes) {
				s.must(err)
				want[string(pair.Key)] = bytes.Clone(pair.Value)
			}
			for pair, err := range s.db.Scan(s.ctx, nil, nil) {
				s.must(err)
				if !bytes.Equal(pair.Value, want[string(pair.Key)]) {
					t.Fatalf("key %s has the value of position %s", pair.Key, bytes.TrimLeft(pair.Value, "0"))
				}
				delete(want, string(pair.Key))
			}
			if len(want) > 0 {
				t.Errorf("%d keys are missing", len(want))
			}
		})
	}
}

func TestImportWritesNothingOfBadInput(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.put("k000001=old")
	errInput := errors.New("the input broke off")
	endingIn := func(last router.KeyValue, err error) iter.Seq2[router.KeyValue, error] {
		return func(yield func(router.KeyValue, error) bool) {
			numbered([]int{1, 2, 3, 4, 5, 6}, 1<<20-1<<16)(yield)
			yield(last, err)
		}
	}
	s.fails(s.db.Import(s.ctx, endingIn(router.KeyValue{}, errInput)), errInput)
	s.fails(s.db.Import(s.ctx, endingIn(router.KeyValue{}, nil)), router.ErrInvalid)
	s.must(s.db.Import(s.ctx, numbered(nil, 0)))
	s.holds("k000001=old")

	copied := open(t)
	s.put("empty=")
	s.must(copied.db.Import(s.ctx, s.db.Scan(s.ctx, nil, nil)))
	copied.holds("empty= k000001=old")
}
