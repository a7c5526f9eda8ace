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
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

const (
	foundWrong  = "replicas differ or are damaged"
	quarantined = "replica quarantined until it has been rebuilt"
	rebuilt     = "replica rebuilt"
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

// withCanary runs a story with the canary on every replica. It is deleted before the history is checked.
func withCanary(story func(drill)) func(drill) {
	return func(d drill) {
		d.must(d.db.Put(d.ctx, canary, []byte("a")))
		d.until("every replica has the canary", func() bool { return strings.Count(canaries(d.machines...), "a") >= 3 })
		story(d)
		d.must(d.db.Delete(d.ctx, canary))
	}
}

func (m *machine) hardState(group kv.RangeID) (hard store.HardState) {
	m.disk.read(func(v *store.View) { hard = v.HardState(group) })
	return hard
}

func (m *machine) quarantined(desc *kv.Descriptor) (marked bool) {
	self, _ := desc.Members.On(m.id)
	m.disk.read(func(v *store.View) { marked = ranges.Quarantined(v, desc.ID, self.Replica) })
	return marked
}

func (d drill) problems() string {
	report, err := d.db.Check(d.ctx)
	d.must(err)
	return strings.Join(report.Problems, "\n")
}

func TestAWrongReplicaIsFoundUnaskedAndRebuiltInPlace(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			setup{adjust: checkOften}.rehearse(t, withCanary(func(d drill) {
				ms := d.cast()
				d.lead(high, ms[0])
				victim, before := ms[0], d.desc(high)
				if role == "follower" {
					victim = ms[1]
				}
				d.director.sleep(time.Second)
				voted := victim.hardState(before.ID)
				d.watch.when(rebuilt, func(moment) {
					now := victim.hardState(before.ID)
					d.expect(now.Term > voted.Term || (now.Term == voted.Term && now.Vote == voted.Vote), "it had %+v, and has %+v", voted, now)
				})
				wait := d.awaiting(rebuilt)
				victim.spoilCanary('x')
				wait()
				d.expect(canaries(ms...) == "aaa" && !victim.quarantined(before), "the replicas hold %q", canaries(ms...))
				d.expect(d.desc(high).Generation == before.Generation, "the range has become %+v", d.desc(high))
				d.expect(d.w.reached[quarantined] == 1, "%d replicas were quarantined", d.w.reached[quarantined])
			}))
		})
	}
}

func TestAWrongReplicaOfTheSystemRangeIsRebuilt(t *testing.T) {
	setup{adjust: checkOften}.rehearse(t, func(d drill) {
		victim, key := d.cast()[0], store.SystemKey('s', []byte("max-moves"))
		d.leadSystem(victim)
		wait, stop := d.awaiting(rebuilt), d.load(low, high)
		victim.tamper(key, wire.Marshal(new("999")))
		wait()
		stop()
		_, left := victim.disk.visible.Get(pair{key: key})
		d.expect(!left, "the wrong setting is still there")
	})
}

func TestCheckNamesTheWrongReplicaWhichThenStaysOutOfService(t *testing.T) {
	setup{}.rehearse(t, withCanary(func(d drill) {
		victim, desc := d.cast()[0], d.desc(high)
		d.lead(high, victim)
		// No snapshot gets through, so it stays in quarantine.
		_, release := d.hold(func(_, to *process, m rpc.Message) bool {
			_, offer := m.(*rpc.Record[api.SnapshotOffer])
			return offer && to.machine == victim
		})
		victim.spoilCanary('x')
		problems := d.problems()
		d.expect(strings.Contains(problems, fmt.Sprintf("the replica on node %d differs from the majority", victim.id)), "the check says %q", problems)
		d.until("the mark is durable", func() bool { return d.w.reached[quarantined] > 0 })

		d.restart(victim)
		for range 20 {
			ctx, cancel := d.director.WithTimeout(d.ctx, 500*time.Millisecond)
			d.expect(d.db.Transfer(ctx, canary, victim.id) != nil, "the wrong replica leads again")
			cancel()
			value, err := d.db.Get(d.ctx, canary)
			d.expect(err == nil && string(value) == "a", "the canary reads %q (%v)", value, err)
			d.bump(high)
		}
		problems = d.problems()
		d.expect(victim.quarantined(desc) && strings.Contains(problems, "waiting to be rebuilt"), "the check says %q", problems)

		wait := d.awaiting(rebuilt)
		release()
		wait()
		d.expect(victim.canary() == "a", "the rebuilt replica holds %q", victim.canary())
	}))
}

func TestWithoutAMajorityNoReplicaIsTouchedOrCopied(t *testing.T) {
	setup{adjust: checkOften}.rehearse(t, withCanary(func(d drill) {
		ms := d.cast()
		ms[1].spoilCanary('x')
		ms[2].spoilCanary('y')
		d.awaiting(foundWrong)()
		problems := d.problems()
		d.expect(strings.Contains(problems, "no majority agrees"), "the check says %q", problems)

		spare := d.cluster.add()
		spare.start()
		d.until("the spare has joined", func() bool { return spare.id != 0 })
		_, err := router.Invoke(d.ctx, d.db, router.Target{Key: canary}, api.Colocate, []kv.NodeID{ms[0].id, ms[1].id, spare.id})
		d.must(err)
		d.director.sleep(30 * time.Second)
		d.bump(high)
		d.expect(canaries(append(ms, spare)...) == "axy" && d.w.reached[quarantined] == 0, "the replicas hold %q", canaries(append(ms, spare)...))

		// It is compared again soon, whatever the period.
		d.must(d.db.SetSetting(d.ctx, "check-every", "365d"))
		d.director.sleep(15 * time.Second)
		ms[1].spoilCanary('a')
		d.awaiting(rebuilt)()
	}))
}

func TestAWrongLeaderIsNotCopiedToNewMembers(t *testing.T) {
	setup{nodes: 5, still: true}.rehearse(t, func(d drill) {
		ms := d.cast()
		d.move(high, ms[:3]...)
		withCanary(func(d drill) {
			d.restart(ms[0])
			d.lead(high, ms[0])
			ms[0].spoilCanary('x')
			d.move(high, ms[0], ms[3], ms[4])
			d.expect(canaries(ms[0], ms[3], ms[4]) == "aaa", "the replicas hold %q", canaries(ms[0], ms[3], ms[4]))
		})(d)
	})
}

// The leader and its copy would outvote the replica that is right.
func TestAWrongLeaderIsNotCopiedToAFollowerThatIsBehind(t *testing.T) {
	setup{adjust: checkOften}.rehearse(t, withCanary(func(d drill) {
		ms := d.cast()
		wrong, right, behind := ms[0], ms[1], ms[2]
		behind.crash(false)
		d.lead(high, right)
		d.outrun(behind, right, high)
		d.lead(high, wrong)
		d.outrun(behind, wrong, high)
		wrong.spoilCanary('x')
		behind.start()
		d.director.sleep(30 * time.Second)
		d.expect(canaries(wrong, right) == "xa" && behind.canary() != "x" && d.w.reached[foundWrong] > 0, "the replicas hold %q", canaries(ms...))

		// Its operator stops the node that cannot be trusted, until the others are a majority.
		wrong.crash(false)
		d.bump(high)
		wrong.start()
		d.until("every replica is right", func() bool { return canaries(ms...) == "aaa" })
	}))
}

func TestIdleRangesAreEachComparedOnceInAPeriod(t *testing.T) {
	const period = 2 * time.Minute
	setup{cuts: "b c d e f g h", adjust: func(o *Options) { o.Settings.CheckEvery = period }}.rehearse(t, func(d drill) {
		d.director.sleep(period) // placement comes to rest
		var counts []int
		for range 4 {
			before := d.w.reached["replicas compared"]
			d.director.sleep(period / 2)
			counts = append(counts, d.w.reached["replicas compared"]-before)
		}
		const all = 9 // with the system range
		total := counts[0] + counts[1] + counts[2] + counts[3]
		d.expect(total >= 2*all-1 && total <= 2*all+1 && slices.Max(counts) < all, "half periods had %v comparisons", counts)
	})
}

// damageUntilCalm keeps giving one node's replicas erasures that hide nothing. It takes
// them away in the end, since two replicas that differ with no third need an operator.
func (s *scenario) damageUntilCalm() {
	s.spare = false // a quarantine and a lost disk together could cost a range its majority
	victim, stamp := pick(s.w, s.machines...), kv.Timestamp{Logical: 1}
	var planted [][]byte
	for s.director.sleep(time.Second); !s.calm; s.director.sleep(s.w.between(0, 3*time.Second)) {
		if states := victim.disk.replicas(); len(states) > 0 {
			start := kv.After(pick(s.w, states...).Desc.Span.Start)
			key := store.RangeTombstoneKey(start, stamp)
			victim.tamper(key, append(stamp.Append(wire.AppendBytes(nil, start)), kv.After(start)...))
			planted = append(planted, key)
		}
	}
	for range 30 { // a node that has loaded one stores it again when its range splits
		s.director.sleep(time.Second)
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
		result := simulate(seed, Options{Log: traceLog()}, 3, func(s *scenario, ctx context.Context, db *router.DB) error {
			s.settings.CheckEvery = time.Second
			for _, m := range s.machines {
				m.crash(false)
				m.start()
			}
			s.director.Go(s.damageUntilCalm)
			return s.storm(ctx, db)
		})
		if result.Failure != nil {
			t.Errorf("seed %d: %v\n%s", seed, result.Failure, replay(t, seed))
		}
		rebuilds += result.Reached[rebuilt]
	}
	t.Logf("%d replicas were rebuilt", rebuilds)
	if rebuilds == 0 {
		t.Error("no replica was rebuilt")
	}
}
