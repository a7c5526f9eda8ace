package bench

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/btree"
)

// memory is a Store whose every call takes a millisecond.
type memory struct {
	mu    sync.Mutex
	pairs btree.Map[string, []byte]
	// before, if set, runs at the start of each call.
	before            func()
	puts, gets, scans int
}

func (m *memory) enter() (leave func()) {
	if m.before != nil {
		m.before()
	}
	time.Sleep(time.Millisecond)
	m.mu.Lock()
	return m.mu.Unlock
}

func (m *memory) Put(_ context.Context, key, value []byte) error {
	defer m.enter()()
	m.puts++
	m.pairs.Set(string(key), bytes.Clone(value))
	return nil
}

func (m *memory) Get(_ context.Context, key []byte) ([]byte, error) {
	defer m.enter()()
	m.gets++
	if value, ok := m.pairs.Get(string(key)); ok {
		return value, nil
	}
	return nil, errors.New("absent")
}

func (m *memory) CompareAndSwap(_ context.Context, key, old, value []byte) (bool, error) {
	defer m.enter()()
	if held, _ := m.pairs.Get(string(key)); !bytes.Equal(held, old) {
		return false, nil
	}
	m.pairs.Set(string(key), bytes.Clone(value))
	return true, nil
}

func (m *memory) Increment(_ context.Context, key []byte, delta int64) (int64, error) {
	defer m.enter()()
	m.pairs.Set(string(key), nil)
	return delta, nil
}

func (m *memory) Scan(_ context.Context, from, to []byte) (pairs int, _ error) {
	defer m.enter()()
	m.scans++
	m.pairs.Ascend(string(from), func(key string, _ []byte) bool {
		if key < string(to) {
			pairs++
		}
		return key < string(to)
	})
	return pairs, nil
}

func (m *memory) Modify(_ context.Context, keys [][]byte, change func([][]byte) error) error {
	defer m.enter()()
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i], _ = m.pairs.Get(string(key))
	}
	err := change(values)
	for i, key := range keys {
		m.pairs.Set(string(key), values[i])
	}
	return err
}

var small = Dataset{Prefix: "t/", Keys: 500, ValueSize: 20}

func loaded(t *testing.T, store Store) *Driver {
	t.Helper()
	d, err := NewDriver(store, small, nil)
	must(t, err)
	must(t, d.Load(t.Context()))
	return d
}

func run(t *testing.T, d *Driver, p Phase) Result {
	t.Helper()
	r, err := d.Run(t.Context(), p)
	must(t, err)
	return r
}

func near(got, want Millis) bool { return math.Abs(float64(got-want)) <= 0.01*float64(want) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRatesAndLatencies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := loaded(t, &memory{})
		for _, w := range []Workload{Put, Get, CAS, Scan, Increment, Bank, BankContended} {
			r := run(t, d, Phase{Workload: w, Callers: 4, Warmup: 20 * time.Millisecond, Duration: 100 * time.Millisecond})
			if r.Ops != 400 || r.Rate != 4000 || !near(r.P50, 1) || !near(r.Max, 1) || Err(r) != nil {
				t.Errorf("four callers of a millisecond each gave %+v", r)
			}
		}
	})
}

func TestAStallAtTheEndIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memory{}
		d := loaded(t, store)
		stall := time.Now().Add(50 * time.Millisecond)
		store.before = func() {
			if !time.Now().Before(stall) {
				time.Sleep(2 * time.Second)
			}
		}
		if r := run(t, d, Phase{Workload: Put, Callers: 1, Duration: 100 * time.Millisecond}); r.Ops != 50 || !near(r.Max, 2001) {
			t.Errorf("got %+v", r)
		}
	})
}

func TestWrongAnswersAreErrors(t *testing.T) {
	for w, phrase := range map[Workload]string{Get: "holds 5 bytes", CAS: "last written", Scan: "found 50 keys"} {
		synctest.Test(t, func(t *testing.T) {
			store := &memory{}
			d := loaded(t, store)
			for i, key := range store.pairs.Keys() {
				store.pairs.Set(key, []byte("wrong"))
				if w == Scan && i%2 == 0 {
					store.pairs.Delete(key)
				}
			}
			r := run(t, d, Phase{Workload: w, Callers: 1, Duration: 5 * time.Millisecond})
			if err := Err(r); r.Ops != 0 || err == nil || !strings.Contains(err.Error(), phrase) {
				t.Errorf("%s gave %+v", w, r)
			}
		})
	}
}

// stallOnce makes the first call after a delay take longer.
func (m *memory) stallOnce(after, length time.Duration) {
	at, done := time.Now().Add(after), false
	m.before = func() {
		if !done && !time.Now().Before(at) {
			done = true
			time.Sleep(length)
		}
	}
}

func TestAFixedRateChargesAStallToEveryCallItHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memory{}
		d := loaded(t, store)
		phase := Phase{Workload: Put, Callers: 1, Rate: 100, Duration: 4 * time.Second}
		if r := run(t, d, phase); r.Ops != 400 || !near(r.Max, 1) || r.Unsent != 0 {
			t.Errorf("without a stall: %+v", r)
		}

		store.stallOnce(time.Second, time.Second)
		r := run(t, d, phase)
		if !slices.Equal(r.EachSecond, []int64{100, 0, 200, 100}) || r.P99 < 950 || r.Unsent != 0 {
			t.Errorf("with a stall of a second: %+v", r)
		}

		store.stallOnce(time.Second, 5*time.Second)
		if r := run(t, d, phase); r.Ops != 100 || r.Unsent != 299 || r.P50 < 2900 {
			t.Errorf("with a stall past the end: %+v", r)
		}
	})
}

// torn writes only the first key of a transaction.
type torn struct{ *memory }

func (s torn) Modify(ctx context.Context, keys [][]byte, change func([][]byte) error) error {
	return s.memory.Modify(ctx, keys, func(values [][]byte) error {
		defer func(old []byte) { values[1] = old }(values[1])
		return change(values)
	})
}

func TestABankThatLosesMoneyFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := loaded(t, torn{&memory{}}).Run(t.Context(), Phase{Workload: BankContended, Callers: 1, Duration: time.Millisecond})
		if err == nil || !strings.Contains(err.Error(), "began with 100000") {
			t.Errorf("got %v", err)
		}
	})
}
