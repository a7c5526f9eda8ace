package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
)

// runWithFixedRanges runs a script with no splits or merges but those that it asks for.
func runWithFixedRanges(t *testing.T, runs, nodes int, f script) {
	t.Helper()
	set := settings.Defaults
	set.AutoSplit = false
	set.AutoMerge = false
	set.History = time.Second
	runSeeds(t, runs, Options{Settings: &set}, nodes, f)
}

// limitFreeSpace leaves a disk so much free space, and waits until its node must know.
func (s *simulation) limitFreeSpace(m *machine, free int64) {
	m.disk.capacity = m.disk.used() + free
	s.driver.sleep(2 * time.Second)
}

var filling = bytes.Repeat([]byte("x"), 1000)

// The filling lies between the keys of the workload, in two ranges.
func fillKey(i int) []byte { return fmt.Appendf(nil, "%c/%04d", "df"[i%2], i) }

func (s *simulation) fill(ctx context.Context, db *router.DB, from, to int) (next int, err error) {
	for next = from; next < to; next++ {
		if err := db.Put(ctx, fillKey(next), filling); err != nil {
			return next, err
		}
		s.driver.sleep(20 * time.Millisecond)
	}
	return next, nil
}

func (s *simulation) emptyAndCheck(ctx context.Context, db *router.DB) error {
	if err := errors.Join(db.DeleteRange(ctx, []byte("d/"), []byte("d0")), db.DeleteRange(ctx, []byte("f/"), []byte("f0"))); err != nil {
		return err
	}
	if !s.within(recoveryTimeout, func() bool {
		return !slices.ContainsFunc(s.machines, func(m *machine) bool { return m.disk.capacity > 0 && m.disk.capacity-m.disk.used() < 2*diskReserve })
	}) {
		return errors.New("deleting has not freed the disks")
	}
	s.driver.sleep(time.Second)
	return s.checkFinalState(ctx, db)
}

func TestOneFullNodeDoesNotStopTheRest(t *testing.T) {
	runWithFixedRanges(t, 4, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
		if err := db.Split(ctx, []byte("f")); err != nil {
			return err
		}
		full := pick(s.w, s.machines...)
		s.limitFreeSpace(full, 3*diskReserve)
		if _, err := s.fill(ctx, db, 0, 600); err != nil { // several times what it can hold
			return err
		}
		if s.w.logged["the disk is nearly full, and takes no new data; delete keys, free space or add nodes"] == 0 {
			return errors.New("no node warned of its disk")
		}
		return s.emptyAndCheck(ctx, db)
	})
}

func TestFullNodeCatchesUpWhenItsRangeNeedsIt(t *testing.T) {
	runWithFixedRanges(t, 3, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
		full, lost := s.machines[0], s.machines[1]
		s.limitFreeSpace(full, diskReserve*7/8)
		if _, err := s.fill(ctx, db, 0, 4); err != nil {
			return err
		}
		lost.crash(true)
		s.driver.sleep(5 * time.Second)
		if value, err := db.Get(ctx, fillKey(3)); err != nil || !bytes.Equal(value, filling) {
			return fmt.Errorf("the last key holds %q: %w", value, err)
		}
		if err := db.Put(ctx, fillKey(4), filling); !errors.Is(err, router.ErrDiskFull) {
			return fmt.Errorf("a write that only a full node could confirm: %w", err)
		}
		return db.Delete(ctx, fillKey(3))
	})
}

func TestFullNodeGivesItsReplicasToOthers(t *testing.T) {
	runWithFixedRanges(t, 3, 4, func(s *simulation, ctx context.Context, db *router.DB) error {
		if err := db.Split(ctx, []byte("f")); err != nil {
			return err
		}
		if _, err := s.fill(ctx, db, 0, 300); err != nil {
			return err
		}
		full := slices.MaxFunc(s.machines, func(a, b *machine) int { return int(a.disk.used() - b.disk.used()) })
		s.limitFreeSpace(full, diskReserve*3/4)
		if !s.within(recoveryTimeout, func() bool { return full.disk.capacity-full.disk.used() > diskReserve*5/4 }) {
			return errors.New("the full node has kept its replicas")
		}
		return s.checkFinalState(ctx, db) // which demands that nothing moves back and forth
	})
}

func TestFullClusterRefusesOnlyGrowth(t *testing.T) {
	for _, size := range []int{1, 3} {
		runWithFixedRanges(t, 4, size, func(s *simulation, ctx context.Context, db *router.DB) error {
			if err := db.Split(ctx, []byte("f")); err != nil {
				return err
			}
			for _, m := range s.machines {
				s.limitFreeSpace(m, diskReserve*(3+s.w.Int64N(3)))
			}
			n, err := s.fill(ctx, db, 0, 1000)
			if !errors.Is(err, router.ErrDiskFull) || !strings.Contains(err.Error(), "node") || !strings.Contains(err.Error(), "delete keys") {
				return fmt.Errorf("write %d to a cluster that cannot hold it: %w", n, err)
			}
			for _, m := range s.machines { // so that no truncation of a log frees space
				m.disk.capacity = min(m.disk.capacity, m.disk.used()+diskReserve*7/8)
				m.crash(false)
				m.start()
			}
			if _, err := db.Get(ctx, fillKey(n)); !errors.Is(err, router.ErrNotFound) {
				return fmt.Errorf("reading the key whose write was refused: %w", err)
			}
			if value, err := db.Get(ctx, fillKey(n-1)); err != nil || !bytes.Equal(value, filling) {
				return fmt.Errorf("the last key holds %q: %w", value, err)
			}
			err = errors.Join(db.Delete(ctx, fillKey(0)), db.Update(ctx, func(tx *router.Txn) error {
				return errors.Join(tx.Delete(fillKey(1)), tx.Delete(fillKey(2)))
			}))
			if err != nil {
				return err
			}
			return s.emptyAndCheck(ctx, db)
		})
	}
}

// The history's checker fails a write that is refused as not done, and yet applies.
func TestDisksFillAndEmptyDuringARandomRun(t *testing.T) {
	refused := 0
	for _, seed := range chosenSeeds(6) {
		result := simulate(seed, Options{Log: traceLog()}, 0, func(s *simulation, ctx context.Context, db *router.DB) error {
			s.driver.Go(func() {
				for ; !s.stopping; s.driver.sleep(100 * time.Millisecond) {
					for _, m := range s.machines {
						if wasFull := m.disk.free > 0; s.w.chance(0.08) == wasFull {
							m.disk.free = 0
						} else {
							m.disk.free = diskReserve * 7 / 8
						}
					}
				}
				for _, m := range s.machines {
					m.disk.free = 0
				}
			})
			return s.randomRun(ctx, db)
		})
		if result.Failure != nil {
			t.Fatalf("seed %d: %v\n%s", seed, result.Failure, replay(t, seed))
		}
		refused += result.Reached["growth refused"]
	}
	if refused == 0 {
		t.Error("no write was refused")
	}
}
