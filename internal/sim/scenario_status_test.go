package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// status connects afresh, as the command does, and so remembers nothing from before an outage.
func (sc scenario) status() *admin.Status {
	db, err := router.Dial(sc.ctx, sc.addrs(), sc.options(sc.driver, router.DefaultTimeout)...)
	sc.must(err)
	defer func() { sc.must(db.Close()) }()
	status, err := admin.TakeStatus(sc.ctx, client.Of(db))
	sc.must(err)
	return status
}

// statusNames waits for a verdict with a problem of some kind, which has all of the phrases.
func (sc scenario) statusNames(verdict admin.Verdict, kind admin.ProblemKind, phrases ...string) (status *admin.Status) {
	names := func(p admin.Problem) bool {
		lacks := func(phrase string) bool { return !strings.Contains(p.Text+" "+p.Advice, phrase) }
		return p.Kind == kind && !slices.ContainsFunc(phrases, lacks)
	}
	named := sc.within(recoveryTimeout, func() bool {
		status = sc.status()
		return status.Verdict() == verdict && slices.ContainsFunc(status.Problems, names)
	})
	sc.expect(named, "the status should be %s, with %s and %q, and has %+v", verdict, kind, phrases, status.Problems)
	return status
}

func (sc scenario) statusClears() {
	var status *admin.Status
	cleared := sc.within(recoveryTimeout, func() bool {
		status = sc.status()
		return len(status.Problems) == 0
	})
	sc.expect(cleared && status.Verdict() == admin.VerdictHealthy, "the status still has %+v", status.Problems)
}

func clientName(db *router.DB) string {
	return fmt.Sprintf("client %016x", uint64(client.Of(db).NewRequestID().Client))
}

func TestStatusNamesADeadNodeAndALostQuorum(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.statusClears()
		sc.must(sc.db.SetSetting(sc.ctx, "dead-after", "20s"))
		first, second := sc.machines[0], sc.machines[1]
		first.crash(false)
		node := fmt.Sprintf("Node %d at %s", first.id, first.addr)
		sc.statusNames(admin.VerdictDegraded, admin.KindNodeDown, node+" is down", "After 20s")
		sc.statusNames(admin.VerdictDegraded, admin.KindUnderReplicated, "2 ranges and the system range", fmt.Sprintf("node %d is down", first.id))
		sc.statusNames(admin.VerdictDegraded, admin.KindNodeDead, node+" is dead", fmt.Sprint("shardd decommission ", first.id))

		second.freeze()
		a, b := min(first.id, second.id), max(first.id, second.id)
		status := sc.statusNames(admin.VerdictUnavailable, admin.KindNoQuorum,
			"2 ranges and the system range have no quorum", fmt.Sprintf("nodes %d and %d are down", a, b), fmt.Sprintf("shardd recover %d %d", a, b))
		sc.expect(status.Settings.DeadAfter == 20*time.Second, "without quorum, the settings are %+v", status.Settings)
		sc.restart(second)
		first.start()
		sc.statusClears()
	})
}

func TestStatusTellsAPartitionFromDeadNodes(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.put("a", 0)
		sc.cutLinks(sc.machines[0].addr, sc.machines[1:]...)
		sc.statusNames(admin.VerdictDegraded, admin.KindPartition, fmt.Sprintf("Node %d gets no heartbeats from nodes", sc.machines[0].id))
		sc.cutLinks(sc.machines[1].addr, sc.machines[2])
		sc.statusNames(admin.VerdictUnavailable, admin.KindNoQuorum, "do not hear from one another")
	})
}

func TestStatusCountsRangesOfWhichNoReplicaAnswers(t *testing.T) {
	runUnrecorded(t, 1, 3, "b c d e f g h i j k l", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "replicas", "1"))
		var before *admin.Status
		sc.until("each node holds four ranges", func() bool {
			before = sc.status()
			return len(before.System.Members) == 1 && !slices.ContainsFunc(before.Nodes, func(n admin.NodeStatus) bool { return n.Replicas != 4 })
		})
		remembering := admin.NewExaminer(client.Of(sc.db))
		for _, m := range sc.machines {
			remembering.Examine(sc.ctx)
			m.crash(false)
			statuses := []*admin.Status{remembering.Examine(sc.ctx)}
			if _, holdsDirectory := before.System.Members.On(m.id); holdsDirectory {
				known, unknownSpans := sc.statusNames(admin.VerdictUnavailable, admin.KindNoQuorum, "unknown ranges", "the system range").Count()
				sc.expect(known == 8 && unknownSpans > 0, "without the directory, %d ranges are known, and %d spans are not", known, unknownSpans)
			} else {
				statuses = append(statuses, sc.statusNames(admin.VerdictUnavailable, admin.KindNoQuorum, "4 ranges have no quorum"))
			}
			for _, status := range statuses {
				lost := slices.DeleteFunc(slices.Clone(status.Ranges), func(r admin.RangeStatus) bool { return r.Health == admin.Healthy })
				sc.expect(len(status.Ranges) == 12 && len(lost) == 4, "of %d ranges, these are not healthy: %+v", len(status.Ranges), lost)
			}
			m.start()
			sc.statusClears()
		}
	})
}

func TestStatusWithoutQuorumLeavesOutADecommissionedNode(t *testing.T) {
	runUnrecorded(t, 1, 4, "", func(sc scenario) {
		gone := sc.machines[3]
		gone.crash(false)
		sc.must(sc.db.SetSetting(sc.ctx, "dead-after", "3s"))
		sc.must(sc.db.Decommission(sc.ctx, gone.id, nil))
		sc.driver.sleep(3 * time.Second)
		for _, m := range sc.machines[:3] {
			m.crash(false)
		}
		sc.machines[0].start()
		sc.until("the node serves", func() bool { return sc.traced(events.Serving) > 4 })
		status := sc.statusNames(admin.VerdictUnavailable, admin.KindNoQuorum)
		listed := slices.ContainsFunc(status.Nodes, func(n admin.NodeStatus) bool { return n.ID() == gone.id })
		sc.expect(len(status.Nodes) == 3 && !listed, "the nodes are %+v", status.Nodes)
	})
}

func TestStatusNamesAHotKey(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "split-load", "30"))
		a, stopped := sc.newActor(), false
		for range 4 {
			a.spawn(func() {
				for i := 0; !stopped; i++ {
					sc.must(a.db.Put(sc.ctx, []byte("popular"), nil))
					sc.must(a.db.Put(sc.ctx, fmt.Append(nil, "rare", i), nil))
					a.p.sleep(10 * time.Millisecond)
				}
			})
		}
		status := sc.statusNames(admin.VerdictHealthy, admin.KindHotKey, `Key "popular" is hot`)
		sc.expect(status.HotRanges[0].Span.Contains([]byte("popular")), "the hottest range is %v", status.HotRanges[0])
		stopped = true
		a.join()
		sc.statusClears()
	})
}

func TestStatusNamesAForgottenTransaction(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "history", "5s"))
		tx, err := sc.db.Begin(sc.ctx)
		sc.must(err)
		sc.must(sc.add(tx, "a"))
		sc.statusNames(admin.VerdictDegraded, admin.KindIdleReader, clientName(sc.db)+" has been open for", "reader-timeout")
		sc.must(tx.Rollback())
		sc.statusClears()
	})
}

func TestStatusNamesAHoldWithNoWatcher(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "history", "5s"))
		c := client.Of(sc.db)
		now, err := client.Invoke(sc.ctx, c, client.SystemRange, api.GetTimestamp, api.None{})
		sc.must(err)
		_, err = client.Invoke(sc.ctx, c, client.SystemRange, api.SetHold, kv.Hold{Name: "indexer", Cursor: "c", TS: now, MaxAge: time.Hour})
		sc.must(err)
		sc.statusNames(admin.VerdictHealthy, admin.KindIdleHold, `hold "indexer"`, "shardd holds release")
	})
}

func TestStatusNamesWhoHoldsAndWhoAwaitsAKey(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.put("a", 0)
		sc.leadAll(sc.machines[0], "a", "z")
		holder, waiter := sc.newActor(), sc.newActor()
		attempts, released := 0, false
		holder.spawn(func() {
			ctx, cancel := holder.p.WithTimeout(sc.ctx, time.Hour)
			defer cancel()
			sc.must(holder.db.Update(ctx, func(tx *router.Txn) error {
				err := sc.add(tx, "a")
				attempts++
				if attempts <= 2 { // two conflicts earn it a claim
					sc.must(holder.db.Put(ctx, []byte("a"), []byte("0")))
				}
				for attempts > 2 && !released {
					holder.p.sleep(time.Second)
				}
				return err
			}))
		})
		sc.until("the key is claimed", func() bool { return attempts == 3 })
		waiter.spawn(func() {
			for !released {
				_ = waiter.db.Put(sc.ctx, []byte("a"), []byte("0"))
			}
		})
		lock := sc.statusNames(admin.VerdictDegraded, admin.KindLockWait, clientName(holder.db)+` has held key "a"`, "1 call").Locks[0]
		sc.expect(slices.Equal(lock.WaiterNames(), []string{clientName(waiter.db)}), "the lock is %+v", lock)
		released = true
		holder.join()
		waiter.join()
		sc.statusClears()

		leader := sc.machines[0]
		counted := false
		leader.p.Go(func() {
			v, err := leader.node.Metrics(sc.ctx)
			sc.must(err)
			traffic := v.Traffic
			sc.expect(traffic.Conflicts >= 2 && traffic.LockWaits > 0 && traffic.LockWaitTime > time.Second, "the traffic is %+v", traffic)
			counted = true
		})
		sc.until("the node has answered", func() bool { return counted })
	})
}

func TestStatusNamesAForgottenLockAndItsWaiter(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.put("a", 0)
		tx, err := sc.db.Begin(sc.ctx)
		sc.must(err)
		_, err = tx.GetForUpdate(sc.ctx, []byte("a"))
		sc.must(err)
		waiter := sc.newActor()
		waiter.spawn(func() {
			ctx, cancel := waiter.p.WithTimeout(sc.ctx, time.Minute)
			defer cancel()
			sc.must(waiter.db.Update(ctx, func(tx *router.Txn) error {
				_, err := tx.GetForUpdate(ctx, []byte("a"))
				return err
			}))
		})
		lock := sc.statusNames(admin.VerdictDegraded, admin.KindLockWait, clientName(sc.db)+` has held key "a"`).Locks[0]
		sc.expect(slices.Equal(lock.WaiterNames(), []string{clientName(waiter.db)}), "the lock is %+v", lock)
		sc.must(tx.Rollback())
		waiter.join()
		sc.statusClears()
	})
}

func TestStatusNamesAStalledCommit(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.leadAll(sc.machines[0], "a", "z")
		a, locked := sc.newActor(), false
		a.before(nth(1, kv.Commit), func() {
			sc.net.delays[[2]string{a.p.name, sc.machines[0].addr}], locked = time.Hour, true
		})
		a.spawn(func() { _ = newScenario(sc.ctx, sc.simulation, a.db).overwrite("a", "z") })
		sc.pollUntil("the keys are locked", func() bool { return locked })
		reader := sc.newActor()
		reader.spawn(func() { _, _ = reader.db.Get(sc.ctx, []byte("z")) })
		sc.pollUntil("the status shows the wait", func() bool {
			locks := sc.status().Locks
			return len(locks) == 2 && string(locks[0].Key) == "z" && locks[0].Holder.Name == clientName(a.db) &&
				slices.Equal(locks[0].WaiterNames(), []string{clientName(reader.db)})
		})
	})
}

func TestStatusNamesAFullDisk(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		first := sc.machines[0]
		sc.limitFreeSpace(first, diskReserve*3/2)
		sc.statusNames(admin.VerdictDegraded, admin.KindDiskLow, fmt.Sprintf("node %d will soon be full", first.id))
		sc.limitFreeSpace(first, diskReserve*3/4)
		sc.statusNames(admin.VerdictDegraded, admin.KindDiskFull, fmt.Sprintf("The disk of node %d is full", first.id), "Delete keys")
		sc.limitFreeSpace(sc.machines[1], diskReserve*3/4)
		sc.statusNames(admin.VerdictUnavailable, admin.KindWritesRefused, "1 range refuses new data", "out of disk space")
		for _, m := range sc.machines {
			sc.limitFreeSpace(m, 100*diskReserve)
		}
		sc.statusClears()
	})
}

func TestStatusNamesAQuarantinedReplica(t *testing.T) {
	setup{}.run(t, withCanary(func(sc scenario) {
		ms := sc.shuffledMachines()
		sc.transferLeader(high, ms[0])
		victim := ms[1]
		_, release := sc.hold(func(_, to *process, m rpc.Message) bool {
			record, ok := m.(*rpc.Record[rpc.Hello])
			return ok && to == victim.p && record.Value.Purpose == rpc.ForSnapshot
		})
		victim.spoilCanary('x')
		sc.problems()
		sc.statusNames(admin.VerdictDegraded, admin.KindQuarantined, fmt.Sprintf("range %d on node %d is quarantined", sc.desc(high).ID, victim.id))
		release()
		sc.statusClears()
	}))
}

func TestSlowSyncsAreLoggedButFloodNoLog(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		const line = "the disk is slow to sync"
		sc.put("a", 0)
		sc.expect(sc.w.logged[line] == 0, "a sound disk was called slow")
		for range 8 {
			sc.machines[0].disk.stalledUntil = sc.w.now + 900*time.Millisecond
			sc.put("a", 0)
			sc.driver.sleep(time.Second)
		}
		sc.driver.sleep(30 * time.Second)
		sc.expect(sc.w.logged[line] >= 2 && sc.w.logged[line] <= 3, "8 slow syncs were logged in %d lines", sc.w.logged[line])
	})
}
