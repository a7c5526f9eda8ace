package bench

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// extended is a memory with the calls of Extended. Each PutAndCount adds step to its counter.
type extended struct {
	*memory
	step int
}

func (e extended) PutAll(_ context.Context, keys, _ [][]byte) error {
	defer e.enter()()
	e.puts += len(keys)
	return nil
}

func (e extended) PutAndCount(_ context.Context, _, _, counter []byte) error {
	defer e.enter()()
	held, _ := e.pairs.Get(string(counter))
	n, err := strconv.Atoi(string(held))
	e.pairs.Set(string(counter), []byte(strconv.Itoa(n+e.step)))
	return err
}

func TestPutManyWritesItsPairsInEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := extended{memory: &memory{}}
		r := run(t, loaded(t, store), Phase{Workload: PutMany, Callers: 1, Duration: 3 * time.Millisecond})
		if written := store.puts - small.Keys; r.Ops != 3 || written != 3*PutManyPairs {
			t.Errorf("%d calls wrote %d pairs", r.Ops, written)
		}
	})
}

func TestTalliesAreAudited(t *testing.T) {
	for w, counters := range map[Workload]int{Tally: 4, TallyShared: 1} {
		synctest.Test(t, func(t *testing.T) {
			phase := Phase{Workload: w, Callers: 4, Duration: 10 * time.Millisecond}
			store := extended{&memory{}, 1}
			run(t, loaded(t, store), phase)
			if got := store.pairs.Len() - small.Keys; got != counters {
				t.Errorf("%s used %d counters, want %d", w, got, counters)
			}
			for phrase, wrong := range map[string]Store{"hold 0": extended{&memory{}, 0}, "hold 80": extended{&memory{}, 2}, "only shardd": &memory{}} {
				if _, err := loaded(t, wrong).Run(t.Context(), phase); err == nil || !strings.Contains(err.Error(), phrase) {
					t.Errorf("%s: got %v, want an error with %q", w, err, phrase)
				}
			}
		})
	}
}
