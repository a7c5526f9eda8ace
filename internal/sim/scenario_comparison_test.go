package sim

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// canary is a key that the workload neither reads nor writes.
var canary = []byte("\xffcanary")

var checkOften = func(o *Options) { o.Settings.CheckEvery = 10 * time.Second }

// tamper changes a record on a disk, durably and behind its node's back.
func (m *machine) tamper(key, value []byte) {
	m.watch.damaged = true
	m.disk.writable().Set(pair{key, value})
}

// storedCanary returns the engine's key and value of the canary's version.
func (m *machine) storedCanary() (key, value []byte) {
	m.disk.read(func(v *store.View) {
		for k, stored := range v.All(store.UserExtent(kv.Point(canary))) {
			key, value = bytes.Clone(k), bytes.Clone(stored)
		}
	})
	return key, value
}

// canary returns the canary's value on a disk, which is one letter.
func (m *machine) canary() string {
	_, value := m.storedCanary()
	return string(value[max(0, len(value)-1):])
}

func (m *machine) spoilCanary(letter byte) {
	key, value := m.storedCanary()
	value[len(value)-1] = letter
	m.tamper(key, value)
}

func canaries(ms ...*machine) (letters string) {
	for _, m := range ms {
		letters += m.canary()
	}
	return letters
}

// withCanary runs a script with the canary on every replica. It is deleted before the history is checked.
func withCanary(steps func(scenario)) func(scenario) {
	return func(sc scenario) {
		sc.must(sc.db.Put(sc.ctx, canary, []byte("a")))
		sc.until("every replica has the canary", func() bool { return strings.Count(canaries(sc.machines...), "a") >= 3 })
		steps(sc)
		sc.must(sc.db.Delete(sc.ctx, canary))
	}
}

func (m *machine) hardState(group kv.RangeID) (hard store.HardState) {
	m.disk.read(func(v *store.View) { hard = v.HardState(group) })
	return hard
}

func (m *machine) quarantined(desc *kv.Descriptor) (marked bool) {
	self, _ := desc.Members.On(m.id)
	m.disk.read(func(v *store.View) { marked = replicastore.Quarantined(v, desc.ID, self.Replica) })
	return marked
}

func (sc scenario) problems() string {
	report, err := sc.db.Check(sc.ctx)
	sc.must(err)
	return strings.Join(report.Problems, "\n")
}

func TestAWrongReplicaIsFoundUnaskedAndRebuiltInPlace(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			setup{adjust: checkOften}.run(t, withCanary(func(sc scenario) {
				ms := sc.shuffledMachines()
				sc.transferLeader(high, ms[0])
				victim, before := ms[0], sc.desc(high)
				if role == "follower" {
					victim = ms[1]
				}
				sc.driver.sleep(time.Second)
				voted := victim.hardState(before.ID)
				sc.watch.when(events.ReplicaRebuilt, func(moment) {
					now := victim.hardState(before.ID)
					sc.expect(now.Term > voted.Term || (now.Term == voted.Term && now.Vote == voted.Vote), "it had %+v, and has %+v", voted, now)
				})
				wait := sc.awaitingStep(events.ReplicaRebuilt)
				victim.spoilCanary('x')
				wait()
				sc.expect(canaries(ms...) == "aaa" && !victim.quarantined(before), "the replicas hold %q", canaries(ms...))
				sc.expect(sc.desc(high).Generation == before.Generation, "the range has become %+v", sc.desc(high))
				sc.expect(sc.traced(events.ReplicaQuarantined) == 1, "%d replicas were quarantined", sc.traced(events.ReplicaQuarantined))
			}))
		})
	}
}

func TestAWrongReplicaOfTheSystemRangeIsRebuilt(t *testing.T) {
	setup{adjust: checkOften}.run(t, func(sc scenario) {
		victim, key := sc.shuffledMachines()[0], store.SystemKey('s', []byte("max-moves"))
		sc.transferSystemLeader(victim)
		wait, stop := sc.awaitingStep(events.ReplicaRebuilt), sc.load(low, high)
		victim.tamper(key, wire.Marshal(new("999")))
		wait()
		stop()
		_, left := victim.disk.visible.Get(pair{key: key})
		sc.expect(!left, "the wrong setting is still there")
	})
}

func TestCheckNamesTheWrongReplicaWhichThenStaysOutOfService(t *testing.T) {
	setup{}.run(t, withCanary(func(sc scenario) {
		victim, desc := sc.shuffledMachines()[0], sc.desc(high)
		sc.transferLeader(high, victim)
		// No snapshot gets through, so it stays in quarantine.
		_, release := sc.hold(func(_, to *process, m rpc.Message) bool {
			_, offer := m.(*rpc.Record[api.SnapshotOffer])
			return offer && to.machine == victim
		})
		victim.spoilCanary('x')
		problems := sc.problems()
		sc.expect(strings.Contains(problems, fmt.Sprintf("the replica on node %d differs from the majority", victim.id)), "the check says %q", problems)
		sc.until("the mark is durable", func() bool { return sc.traced(events.ReplicaQuarantined) > 0 })

		sc.restart(victim)
		for range 20 {
			ctx, cancel := sc.driver.WithTimeout(sc.ctx, 500*time.Millisecond)
			sc.expect(sc.db.Transfer(ctx, canary, victim.id) != nil, "the wrong replica leads again")
			cancel()
			value, err := sc.db.Get(sc.ctx, canary)
			sc.expect(err == nil && string(value) == "a", "the canary reads %q (%v)", value, err)
			sc.increment(high)
		}
		problems = sc.problems()
		sc.expect(victim.quarantined(desc) && strings.Contains(problems, "waiting to be rebuilt"), "the check says %q", problems)

		wait := sc.awaitingStep(events.ReplicaRebuilt)
		release()
		wait()
		sc.expect(victim.canary() == "a", "the rebuilt replica holds %q", victim.canary())
	}))
}

func TestWithoutAMajorityNoReplicaIsRebuiltOrCopied(t *testing.T) {
	setup{adjust: checkOften}.run(t, withCanary(func(sc scenario) {
		ms := sc.shuffledMachines()
		ms[1].spoilCanary('x')
		ms[2].spoilCanary('y')
		sc.awaitingStep(events.ReplicasDiffer)()
		problems := sc.problems()
		sc.expect(strings.Contains(problems, "no majority agrees"), "the check says %q", problems)

		spare := sc.cluster.add()
		spare.start()
		sc.until("the spare has joined", func() bool { return spare.id != 0 })
		_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{Key: canary}, api.Colocate, []kv.NodeID{ms[0].id, ms[1].id, spare.id})
		sc.must(err)
		sc.driver.sleep(30 * time.Second)
		sc.increment(high)
		sc.expect(canaries(append(ms, spare)...) == "axy" && sc.traced(events.ReplicaQuarantined) == 0, "the replicas hold %q", canaries(append(ms, spare)...))

		// It is compared again soon, whatever the period.
		sc.must(sc.db.SetSetting(sc.ctx, "check-every", "365d"))
		sc.driver.sleep(15 * time.Second)
		ms[1].spoilCanary('a')
		sc.awaitingStep(events.ReplicaRebuilt)()
	}))
}

func TestAWrongLeaderIsNotCopiedToNewMembers(t *testing.T) {
	setup{nodes: 5, noMoves: true}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		sc.move(high, ms[:3]...)
		withCanary(func(sc scenario) {
			sc.restart(ms[0])
			sc.transferLeader(high, ms[0])
			ms[0].spoilCanary('x')
			sc.move(high, ms[0], ms[3], ms[4])
			sc.expect(canaries(ms[0], ms[3], ms[4]) == "aaa", "the replicas hold %q", canaries(ms[0], ms[3], ms[4]))
		})(sc)
	})
}

// The leader and its copy would outvote the replica that is right.
func TestAWrongLeaderIsNotCopiedToAFollowerThatIsBehind(t *testing.T) {
	setup{adjust: checkOften}.run(t, withCanary(func(sc scenario) {
		ms := sc.shuffledMachines()
		wrong, right, behind := ms[0], ms[1], ms[2]
		behind.crash(false)
		sc.transferLeader(high, right)
		sc.truncatePast(behind, right, high)
		sc.transferLeader(high, wrong)
		sc.truncatePast(behind, wrong, high)
		wrong.spoilCanary('x')
		behind.start()
		sc.driver.sleep(30 * time.Second)
		sc.expect(canaries(wrong, right) == "xa" && behind.canary() != "x" && sc.traced(events.ReplicasDiffer) > 0, "the replicas hold %q", canaries(ms...))

		// Its operator stops the node that cannot be trusted, until the others are a majority.
		wrong.crash(false)
		sc.increment(high)
		wrong.start()
		sc.until("every replica is right", func() bool { return canaries(ms...) == "aaa" })
	}))
}

func TestIdleRangesAreEachComparedOnceInAPeriod(t *testing.T) {
	const period = 2 * time.Minute
	setup{splits: "b c d e f g h", adjust: func(o *Options) { o.Settings.CheckEvery = period }}.run(t, func(sc scenario) {
		sc.driver.sleep(period) // until placement has stopped moving things
		var counts []int
		for range 4 {
			before := sc.traced(events.ReplicasCompared)
			sc.driver.sleep(period / 2)
			counts = append(counts, sc.traced(events.ReplicasCompared)-before)
		}
		const all = 9 // with the system range
		total := counts[0] + counts[1] + counts[2] + counts[3]
		sc.expect(total >= 2*all-1 && total <= 2*all+1 && slices.Max(counts) < all, "half periods had %v comparisons", counts)
	})
}

func TestComparingIdleRangesGivesPlacementNothingNewToPlan(t *testing.T) {
	const period = 2 * time.Minute
	setup{splits: "b c d e f g h", adjust: func(o *Options) { o.Settings.CheckEvery = period }}.run(t, func(sc scenario) {
		sc.driver.sleep(3 * period) // until placement has stopped moving things
		seen := map[kv.NodeID]uint64{}
		changedUserRanges := func() (n int) {
			for _, m := range sc.machines {
				status, err := client.InvokeNode(sc.ctx, client.Of(sc.db), m.id, api.Status, api.StatusRequest{Seen: seen[m.id]})
				sc.must(err)
				seen[m.id] = status.Version
				n += len(slices.DeleteFunc(status.Replicas, func(r api.ReplicaStatus) bool { return r.Route.Desc.ID == kv.SystemRange }))
			}
			return n
		}
		changedUserRanges()
		sc.driver.sleep(period)
		changed := changedUserRanges()
		sc.expect(changed == 0, "%d idle replicas were reported as changed", changed)
		sc.must(sc.db.Put(sc.ctx, []byte("b"), []byte("grown")))
		changed = changedUserRanges()
		sc.expect(changed == 1, "after one put, %d replicas were reported as changed", changed)
	})
}

// damageUntilStopped keeps giving one node's replicas range tombstones that hide nothing. It takes
// them away in the end, since two replicas that differ with no third need an operator.
func (s *simulation) damageUntilStopped() {
	s.canLoseDisk = false // a quarantine and a lost disk together could cost a range its majority
	victim, ts := pick(s.w, s.machines...), kv.Timestamp{Logical: 1}
	var planted [][]byte
	for s.driver.sleep(time.Second); !s.stopping; s.driver.sleep(s.w.between(0, 3*time.Second)) {
		if states := victim.disk.replicas(); len(states) > 0 {
			start := kv.After(pick(s.w, states...).Desc.Span.Start)
			key := store.RangeTombstoneKey(start, ts)
			victim.tamper(key, append(ts.Append(wire.AppendBytes(nil, start)), kv.After(start)...))
			planted = append(planted, key)
		}
	}
	for range 30 { // a node that has loaded one stores it again when its range splits
		s.driver.sleep(time.Second)
		for _, m := range s.machines {
			for _, key := range planted {
				m.disk.writable().Delete(pair{key: key})
			}
		}
	}
}

// Every answer must be right while replicas are quarantined and rebuilt among crashes,
// splits, merges and moves.
func TestRebuildsSurviveRandomFaults(t *testing.T) {
	rebuilds := 0
	for _, seed := range chosenSeeds(scaled(4, 12)) {
		result := simulate(seed, Options{Log: traceLog()}, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
			s.settings.CheckEvery = time.Second
			for _, m := range s.machines {
				m.crash(false)
				m.start()
			}
			s.driver.Go(s.damageUntilStopped)
			return s.randomRun(ctx, db)
		})
		if result.Failure != nil {
			t.Errorf("seed %d: %v\n%s", seed, result.Failure, replay(t, seed))
		}
		rebuilds += result.Reached[string(events.ReplicaRebuilt)]
	}
	t.Logf("%d replicas were rebuilt", rebuilds)
	if rebuilds == 0 {
		t.Error("no replica was rebuilt")
	}
}
