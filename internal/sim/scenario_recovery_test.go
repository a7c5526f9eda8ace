package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/events"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/router"
)

// abandon crashes machines that will not be back, and returns their nodes.
func abandon(machines ...*machine) (lost []router.NodeID) {
	for _, m := range machines {
		m.crash(m.w.chance(0.5))
		m.retired, lost = true, append(lost, m.id)
	}
	return lost
}

// comeBack starts fenced machines, which must stop by themselves.
func (s *simulation) comeBack(machines ...*machine) error {
	for _, m := range machines {
		m.retired = false
		m.start()
	}
	if !s.within(5*time.Second, func() bool { return !slices.ContainsFunc(machines, func(m *machine) bool { return !m.retired }) }) {
		return errors.New("a fenced node keeps running")
	}
	return nil
}

func wantRefusal(err error, phrase string) error {
	if !errors.Is(err, router.ErrRefused) || !strings.Contains(err.Error(), phrase) {
		return fmt.Errorf("want a refusal that says %q, got: %w", phrase, err)
	}
	return nil
}

func TestRecoveryRefusesWhatIsNotNeededOrNotSafe(t *testing.T) {
	runWithFixedRanges(t, 2, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
		a, b, c := s.machines[0], s.machines[1], s.machines[2]
		refused := func(phrase string, lost ...router.NodeID) error {
			_, err := db.PlanRecovery(ctx, lost...)
			return wantRefusal(err, phrase)
		}
		err := errors.Join(db.Put(ctx, []byte("a"), []byte("1")), refused("it answers", b.id, c.id), refused("no node 9", 9))
		c.crash(false)
		err = errors.Join(err, refused("nothing to recover", c.id))
		b.crash(false)
		err = errors.Join(err, refused("do not answer", c.id))
		plan, planErr := db.PlanRecovery(ctx, b.id, c.id)
		if err = errors.Join(err, planErr); err != nil {
			return err
		}

		// Only the command is cut off from the node that returns.
		s.net.cuts[[2]string{s.driver.name, b.addr}] = true
		b.start()
		s.driver.sleep(time.Second)
		if err := wantRefusal(db.Recover(ctx, plan), fmt.Sprintf("node %d still hears", a.id)); err != nil {
			return err
		}
		clear(s.net.cuts)
		c.start()
		if err := db.Delete(ctx, []byte("a")); err != nil {
			return err
		}
		return s.checkFinalState(ctx, db) // none of this has changed anything
	})
}

func TestRecoveryDoesNotWaitForADecommissionedNode(t *testing.T) {
	runUnrecorded(t, 2, 4, "", func(sc scenario) {
		sc.put("a", 1)
		sc.must(sc.db.Decommission(sc.ctx, sc.machines[3].id, nil))
		sc.driver.sleep(3 * time.Second) // the others hear of it
		plan, err := sc.db.PlanRecovery(sc.ctx, abandon(sc.machines[1:3]...)...)
		sc.must(err)
		if err == nil {
			sc.must(sc.db.Recover(sc.ctx, plan))
			sc.expect(sc.number(sc.db, "a") == 1, "the key is lost")
		}
	})
}

func TestRecoveryKeepsWhatTheSurvivorOnlyLogged(t *testing.T) {
	runWithFixedRanges(t, 4, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
		left, leader, third := s.machines[0], s.machines[1], s.machines[2]
		if err := errors.Join(db.SetSetting(ctx, "max-moves", "7"), db.Transfer(ctx, nil, leader.id)); err != nil {
			return err
		}
		lost := abandon(third)
		c := s.workload.newCaller(s.driver, db)
		for key := range keys {
			if err := c.put(ctx, key); err != nil {
				return err
			}
		}
		lost = append(lost, abandon(leader)...) // before it can tell of the last commit
		plan, err := db.PlanRecovery(ctx, lost...)
		if err != nil {
			return err
		}
		if r := plan.Ranges; len(r) != 2 || !r[0].System || r[1].From != 2 || r[1].Node != left.id {
			return fmt.Errorf("the plan is %+v", r)
		}
		if err := db.Recover(ctx, plan); err != nil {
			return err
		}
		left.crash(true) // the fence must last
		left.start()
		s.driver.sleep(time.Second)
		if err := s.comeBack(leader, third); err != nil { // together they are the old majority
			return err
		}
		s.add().start()
		s.add().start()
		set, err := db.Settings(ctx)
		if err != nil || !slices.ContainsFunc(set, func(s router.Setting) bool { return s.Name == "max-moves" && s.Value == "7" }) {
			return fmt.Errorf("the settings are %v: %w", set, err)
		}
		return s.checkFinalState(ctx, db) // and the history has every write
	})
}

func TestRecoveryFencesANodeThatNoSurvivorHasHeardOf(t *testing.T) {
	runWithFixedRanges(t, 4, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
		left, b, c := s.machines[0], s.machines[1], s.machines[2]
		left.crash(false)
		unseen := s.add()
		unseen.start()
		if !s.within(5*time.Second, func() bool { return unseen.id != 0 }) {
			return errors.New("the node does not join")
		}
		abandon(unseen)
		lost := abandon(b, c)
		left.start()
		s.driver.sleep(time.Second)
		if _, err := s.recoverFrom(ctx, lost); err != nil {
			return err
		}
		fresh := s.add()
		fresh.start()
		s.add().start()
		s.driver.sleep(3 * time.Second)
		if err := s.comeBack(unseen); err != nil {
			return err
		}
		nodes, err := db.Nodes(ctx)
		if err != nil || fresh.id <= unseen.id || len(nodes) > len(s.machines) {
			return fmt.Errorf("node %d joined after node %d, and the nodes are %v: %w", fresh.id, unseen.id, nodes, err)
		}
		return s.checkFinalState(ctx, db)
	})
}

// transitionalStates is the states in which a disaster may catch a range.
var transitionalStates = map[string]func(ranges.State) bool{
	"joint":   func(s ranges.State) bool { return s.Desc.Members.Joint() },
	"frozen":  func(s ranges.State) bool { return s.Frozen },
	"merging": func(s ranges.State) bool { return s.Merge != nil },
	"locked":  func(s ranges.State) bool { return s.Locked },
	"split":   func(s ranges.State) bool { return s.Applied.Index == 1 },
}

func (m *machine) holds(state string) bool {
	return slices.ContainsFunc(m.disk.replicas(), transitionalStates[state])
}

// disaster destroys most of a cluster while its ranges are changing, and recovers it.
func (s *simulation) disaster(ctx context.Context, db *router.DB) error {
	states := slices.Sorted(maps.Keys(transitionalStates))
	awaited := pick(s.w, states...)
	plain := awaited != "locked" && s.w.chance(0.7)
	s.workload.calls = []func(*caller, context.Context) error{(*caller).plain}
	if !plain {
		s.workload.calls = append(s.workload.calls, (*caller).update, (*caller).update)
	}
	a := &administrator{simulation: s, joins: 2}
	a.commands = append(a.commands, a.split, a.split, a.split, a.merge, a.transfer, a.join)
	s.addClient(s.work, s.work)
	s.addClient(a.run)
	s.driver.sleep(s.w.between(time.Second, 4*time.Second))
	if laggard := pick(s.w, s.machines...); s.w.chance(0.5) {
		laggard.crash(false)
		s.driver.sleep(s.w.between(0, 2*time.Second))
		s.w.after(s.w.between(0, 3*time.Second), laggard.start)
	}
	for limit := s.w.now + 3*time.Second; s.w.now < limit && !slices.ContainsFunc(s.machines, func(m *machine) bool { return m.holds(awaited) }); {
		s.driver.sleep(5 * time.Millisecond)
	}

	s.stopping = true
	for _, c := range s.clients {
		c.p.kill()
	}
	members := slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return m.id == 0 })
	for _, m := range s.machines {
		if m.id == 0 { // it may be given an ID that nobody remembers
			abandon(m)
		}
	}
	s.w.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	gone := members[:2+s.w.IntN(len(members)-2)]
	lost := abandon(gone...)
	for _, m := range members[len(gone):] {
		m.start()
	}
	s.driver.sleep(3 * time.Second)
	for _, state := range states {
		if slices.ContainsFunc(members[len(gone):], func(m *machine) bool { return m.holds(state) }) {
			s.w.note("survivor is " + state)
		}
	}
	struck := s.w.now
	damaged, err := s.recoverFrom(ctx, lost)
	if err != nil {
		return err
	}
	if len(damaged) > 0 && s.w.chance(0.5) {
		if err := s.comeBack(gone...); err != nil {
			return err
		}
	}
	s.add().start()
	s.add().start()
	if !slices.ContainsFunc(members[len(gone):], func(m *machine) bool { return slices.Index(s.machines, m) < s.initialNodes }) {
		// The router may have heard of no node that is left.
		if db, err = router.Dial(ctx, s.addrs(), s.options(s.driver, recoveryTimeout)...); err != nil {
			return err
		}
	}
	if err := s.excuseLostWrites(ctx, db, struck, damaged, plain); err != nil {
		return err
	}
	return s.checkFinalState(ctx, db)
}

// recoverFrom recovers as a user would. It returns the keys that the plans warned of.
func (s *simulation) recoverFrom(ctx context.Context, lost []router.NodeID) (damaged kv.Spans, err error) {
	db, err := router.Dial(ctx, s.addrs(), s.options(s.driver, 20*time.Second)...)
	if err != nil {
		return nil, err
	}
	nodes, _ := db.Nodes(ctx) // a survivor may hold no replica
	for _, n := range nodes {
		if n.State != router.NodeLive {
			lost = append(lost, n.ID)
		}
	}
	for interrupt := s.w.chance(0.3); ; interrupt = false {
		plan, err := db.PlanRecovery(ctx, lost...)
		var silent router.NodeID
		if _, scan := fmt.Sscanf(fmt.Sprint(err), "refused: nodes [%d", &silent); scan == nil &&
			!slices.ContainsFunc(s.machines, func(m *machine) bool { return m.id == silent && !m.retired }) { // it has come to light since
			lost = append(lost, silent)
			continue
		}
		if wantRefusal(err, "nothing to recover") == nil {
			return damaged, nil
		} else if err != nil {
			return nil, err
		}
		for _, r := range plan.Ranges {
			s.w.note(fmt.Sprintf("recovery of system=%v, empty=%v", r.System, r.From == 0), r)
			if !r.System {
				damaged = kv.Union(damaged, kv.Spans{{Start: r.Start, End: r.End}})
			}
		}
		left := slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return m.retired })
		if m := pick(s.w, left...); interrupt {
			m.onNextSync = func() {
				s.w.after(s.w.between(0, 30*time.Millisecond), func() {
					m.crash(false)
					m.start()
				})
			}
		}
		if err := db.Recover(ctx, plan); err != nil && !interrupt {
			return nil, err
		} else if err != nil {
			s.w.note("recovery cut short", err)
		}
		s.driver.sleep(time.Second)
	}
}

// excuseLostWrites lets the damaged keys hold whatever they do. Others must have lost nothing,
// unless a transaction may have lost its primary.
func (s *simulation) excuseLostWrites(ctx context.Context, db *router.DB, since time.Duration, damaged kv.Spans, plain bool) error {
	if !plain {
		s.workload.history = nil
	}
	for key, name := range keys {
		value, err := db.Get(ctx, []byte(name))
		if err != nil && !errors.Is(err, router.ErrNotFound) {
			return fmt.Errorf("after the recovery: %w", err)
		}
		if !plain || damaged.Contains([]byte(name)) {
			loss := &operation{began: since, ended: s.w.now, outcome: done, accesses: []access{{kind: wrote, key: key, value: string(value)}}}
			s.workload.history = append(s.workload.history, loss)
		}
	}
	return nil
}

func TestRecoveryFromADisasterAtAnyMoment(t *testing.T) {
	var (
		mu      sync.Mutex
		reached = map[string]int{}
		count   = cmp.Or(*seeds, scaled(5, 60))
		options Options
	)
	if *trace {
		options.Log = os.Stdout
	}
	_ = sched.Each(sched.Real{}, count, runtime.GOMAXPROCS(0), func(i int) error {
		seed := *first + uint64(i)
		result := simulate(seed, options, 3+int(seed%3), (*simulation).disaster)
		if result.Failure != nil {
			t.Errorf("seed %d: %v", seed, result.Failure)
		}
		mu.Lock()
		defer mu.Unlock()
		for what, n := range result.Reached {
			reached[what] += n
		}
		return nil
	})
	wanted := []string{"recovery cut short", string(events.AbandonedTxnAborted)}
	for state := range transitionalStates {
		wanted = append(wanted, "survivor is "+state)
	}
	for i := range 4 {
		wanted = append(wanted, fmt.Sprintf("recovery of system=%v, empty=%v", i&1 == 0, i&2 == 0))
	}
	for _, what := range wanted {
		t.Logf("%5d %s", reached[what], what)
		if count >= 60 && reached[what] == 0 {
			t.Errorf("no seed reached %q", what)
		}
	}
}
