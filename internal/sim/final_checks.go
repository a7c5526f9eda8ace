package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// checkFinalState checks that a healed cluster serves every key, becomes idle and fully
// replicated with nothing left over, and has equal replicas that cover the keyspace once.
func (s *simulation) checkFinalState(ctx context.Context, db *router.DB) error {
	c := s.workload.newCaller(s.driver, db)
	for key := range keys {
		if err := errors.Join(c.get(ctx, key), incrementRetryingDiskFull(ctx, c, key)); err != nil {
			return fmt.Errorf("no progress after healing: %w", err)
		}
	}
	if s.settings.CheckEvery < time.Hour { // comparisons would keep the groups from quiescing
		if err := db.SetSetting(ctx, "check-every", "default"); err != nil {
			return err
		}
	}
	var notIdle error
	if !s.within(3*recoveryTimeout, func() bool { notIdle = s.checkIdle(ctx, db); return notIdle == nil }) {
		return fmt.Errorf("the cluster does not become idle: %w", notIdle)
	}
	var locks router.LockReport
	unlocked := func() (done bool) {
		var err error
		locks, err = db.Locks(ctx)
		return err == nil && locks.Locked == 0
	}
	if !s.within(recoveryTimeout, unlocked) {
		return fmt.Errorf("waiting locks are left: %+v", locks)
	}
	report, err := db.Check(ctx)
	if s.watch.damaged { // a check has what it finds rebuilt
		s.within(recoveryTimeout, func() bool {
			report, err = db.Check(ctx)
			return err != nil || len(report.Problems) == 0
		})
	}
	if err != nil || len(report.Problems) > 0 {
		return fmt.Errorf("check: %v: %w", report.Problems, err)
	}
	for _, op := range s.workload.history {
		if op.appliedKeys != 0 && slices.ContainsFunc(op.accesses, func(a access) bool { return (a.kind == wrote || a.kind == added) && op.appliedKeys&(1<<a.key) == 0 }) {
			return fmt.Errorf("only a part was applied of %v", op)
		}
	}
	// A write that was in doubt may have landed late.
	for key := range keys {
		if err := c.get(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// incrementRetryingDiskFull increments a key, allowing for nodes that have yet to find that their disks have space again.
func incrementRetryingDiskFull(ctx context.Context, c *caller, key int) error {
	for deadline := c.w.now + 5*time.Second; ; c.p.sleep(100 * time.Millisecond) {
		if err := c.increment(ctx, key); !errors.Is(err, router.ErrDiskFull) || c.w.now > deadline {
			return err
		}
	}
}

// checkIdle returns an error unless no Raft group sends anything, every range is fully
// replicated, and the disks hold those replicas and nothing else.
func (s *simulation) checkIdle(ctx context.Context, db *router.DB) error {
	if err := checkNoneOverdue(s.machines); err != nil {
		return err
	}
	set, err := db.Settings(ctx)
	nodes, err2 := db.Nodes(ctx)
	all, err3 := db.Ranges(ctx)
	if err := errors.Join(err, err2, err3); err != nil {
		return err
	}
	s.driver.sleep(time.Second)
	before := s.watch.raftBytes
	s.driver.sleep(3 * time.Second)
	if s.watch.raftBytes != before {
		return errors.New("some group has not quiesced")
	}
	dead := slices.ContainsFunc(nodes, func(n router.NodeInfo) bool { return n.State == router.NodeDead })
	live := slices.DeleteFunc(nodes, func(n router.NodeInfo) bool { return n.State != router.NodeLive })
	factor, _ := strconv.Atoi(set[0].Value)
	if dead && len(live) < factor && slices.ContainsFunc(all, func(r router.RangeInfo) bool { return len(r.Replicas) > len(live) }) {
		s.add().start() // as its operator would have to
		return errors.New("no node is there to take a dead one's replicas")
	}
	copies := 0
	for _, r := range all {
		copies += len(r.Replicas)
		if r.Leader == 0 || len(r.Replicas) > factor || len(r.Replicas) < min(factor, len(live)-(len(live)+1)%2) {
			return fmt.Errorf("range %d is led by %d on nodes %v, of %d, with a factor of %d", r.ID, r.Leader, r.Replicas, len(live), factor)
		}
	}
	for _, m := range s.machines {
		if !m.retired {
			n, err := m.disk.checkIdle()
			copies -= n
			if err != nil {
				return fmt.Errorf("%s: %w", m.addr, err)
			}
		}
	}
	if copies != 0 {
		return fmt.Errorf("the disks hold %d replicas more than the ranges have", -copies)
	}
	return nil
}

// checkCatchUp keeps writing to the ranges that have a replica behind, until all have applied
// what the most advanced had at first. Any pause in the writes would hide some bugs of catching up.
func (s *simulation) checkCatchUp(ctx context.Context, db *router.DB) error {
	c, goals := s.workload.newCaller(s.driver, db), map[kv.RangeID]kv.Index{}
	for deadline := s.w.now + recoveryTimeout; ; {
		var behind []int
		var lag error
		for key, holder := range s.holders() {
			id := holder.Desc.ID
			if goals[id] == 0 {
				goals[id] = holder.Applied.Index
			}
			if m := s.laggingMachine(holder.Desc, goals[id]); m != nil && (len(behind) == 0 || !holder.Desc.Span.Contains([]byte(keys[behind[len(behind)-1]]))) {
				behind = append(behind, key)
				lag = fmt.Errorf("under steady writes, %s never gets to entry %d of %v", m.addr, goals[id], holder.Desc)
			}
		}
		if lag == nil || s.w.now > deadline {
			return lag
		}
		for range 4 {
			for _, key := range behind {
				if err := incrementRetryingDiskFull(ctx, c, key); err != nil && !errors.Is(err, router.ErrUnknownOutcome) {
					return fmt.Errorf("no progress after healing: %w", err)
				}
			}
			s.driver.sleep(40 * time.Millisecond)
		}
	}
}

// laggingMachine returns a machine whose replica has not applied an entry, if any has not.
func (s *simulation) laggingMachine(desc *kv.Descriptor, index kv.Index) *machine {
	for _, m := range s.machines {
		if _, member := desc.Members.On(m.id); member && !m.retired {
			if own, _ := m.disk.replica(desc.ID); own.Applied.Index < index {
				return m
			}
		}
	}
	return nil
}
