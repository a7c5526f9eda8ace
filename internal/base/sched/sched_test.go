package sched

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSignalKeepsOneNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Real{}.NewSignal()
		s.Notify()
		s.Notify()
		start := time.Now()
		if !s.Wait(t.Context(), time.Hour) || s.Wait(t.Context(), time.Second) || time.Since(start) != time.Second {
			t.Errorf("two notices did not end exactly one wait; %v passed", time.Since(start))
		}
	})
}

func TestQueueHandsOverAllThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		q := NewQueue[int](Real{})
		q.Push(1, 10)
		q.Push(2, 20)
		waiting, batch := q.Bytes(), q.Take(ctx, Forever)
		q.Push(3, 5)
		if waiting != 30 || q.Bytes() != 5 || !slices.Equal(batch, []int{1, 2}) {
			t.Fatalf("took %v, of %d bytes, and left %d", batch, waiting, q.Bytes())
		}
		q.Take(ctx, Forever)

		start := time.Now()
		if batch := q.Take(ctx, time.Second); batch != nil || time.Since(start) != time.Second {
			t.Errorf("an empty queue gave %v after %v", batch, time.Since(start))
		}
		time.AfterFunc(time.Second, cancel)
		if batch := q.Take(ctx, Forever); batch != nil {
			t.Errorf("a cancelled wait gave %v", batch)
		}
	})
}

// A lost wake-up would be a deadlock, which fails a synctest bubble.
func TestQueueKeepsEachProducersOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const producers, items = 4, 2000
		q := NewQueue[[2]int](Real{})
		for p := range producers {
			go func() {
				for i := range items {
					q.Push([2]int{p, i}, 1)
					Real{}.Yield()
				}
			}()
		}
		for next := make([]int, producers); slices.Min(next) < items; {
			for _, item := range q.Take(t.Context(), Forever) {
				if item[1] != next[item[0]] {
					t.Fatalf("got %v when expecting %v", item, next)
				}
				next[item[0]]++
			}
		}
	})
}

func TestBudgetAdmitsInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(Real{}, 10)
		events := make(chan string, 10)
		claim := func(ctx context.Context, size int) {
			go func() { events <- fmt.Sprint(size, b.Acquire(ctx, size)) }()
			synctest.Wait()
		}
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(events) > 0 {
				got = append(got, <-events)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		impatient, cancel := context.WithCancel(t.Context())
		claim(t.Context(), 15)
		claim(impatient, 99)
		claim(t.Context(), 50)
		claim(t.Context(), 1)
		expect("15 <nil>")
		cancel()
		expect("99 context canceled")
		b.Release(5)
		expect()
		b.Release(10)
		expect("50 <nil>")
		b.Release(50)
		expect("1 <nil>")
	})
}

func TestGroupWaitsForAllItsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGroup(t.Context(), Real{})
		var ended atomic.Int32
		linger := func() {
			Sleep(g.Context(), g, Forever)
			time.Sleep(time.Second)
			ended.Add(1)
		}
		g.Go(func() { g.Go(linger) })
		go g.Run(func() { linger(); linger() })
		synctest.Wait()
		first := errors.New("first")
		g.Cancel(first)
		g.Cancel(errors.New("second"))
		g.Run(func() { t.Error("a task ran after the group had ended") })
		g.Wait()
		if cause := context.Cause(g.Context()); ended.Load() != 3 || !errors.Is(cause, first) {
			t.Errorf("Wait returned after %d of 3 steps, with cause %v", ended.Load(), cause)
		}
	})
}

func TestEach(t *testing.T) {
	for _, c := range []struct {
		n, failFrom, calls, rounds int
		want                       string
	}{
		{0, 99, 0, 0, "<nil>"},
		{1, 0, 1, 1, "call 0"},
		{10, 99, 10, 4, "<nil>"},
		{50, 3, 6, 2, "call 3"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			start := time.Now()
			err := Each(Real{}, c.n, 3, func(i int) error {
				calls.Add(1)
				time.Sleep(time.Second - time.Duration(i)) // in each round, the lowest call ends last
				if i >= c.failFrom {
					return fmt.Errorf("call %d", i)
				}
				return nil
			})
			rounds := int(time.Since(start).Round(time.Second) / time.Second)
			if fmt.Sprint(err) != c.want || int(calls.Load()) != c.calls || rounds != c.rounds {
				t.Errorf("%+v: got %v after %d calls in %d rounds", c, err, calls.Load(), rounds)
			}
		})
	}
}

func TestAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		slow := func(resolve func(int)) { time.AfterFunc(2*time.Second, func() { resolve(7) }) }
		if got, err := Await(ctx, Real{}, slow); got != 7 || err != nil {
			t.Errorf("in time: got %d, %v", got, err)
		}
		if got, err := Await(ctx, Real{}, slow); got != 0 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("too late: got %d, %v", got, err)
		}
	})
}
