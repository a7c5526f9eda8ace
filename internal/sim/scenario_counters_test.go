package sim

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
)

// These scenarios are of commits whose last agent is a counter's range. Ranges are cut at "m".

// count sets a key to 1 and increments some counters, in one transaction.
func (a *actor) count(sc scenario, key string, counters ...string) error {
	return a.db.Update(sc.ctx, func(tx *router.Txn) error {
		err := tx.Put([]byte(key), []byte("1"))
		for _, counter := range counters {
			err = errors.Join(err, tx.Increment([]byte(counter), 1))
		}
		return err
	})
}

func isWrite(kind kv.WriteKind) func(*api.Request) bool {
	return func(q *api.Request) bool { return q.Op == api.OpWrite && kv.WriteKind(q.Body[0]) == kind }
}

func TestCommitsDoNotTakeTurnsAtACounter(t *testing.T) {
	const callers = 16
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		a := sc.newActor()
		sent := map[kv.WriteKind]int{}
		a.spawn(func() { sc.must(a.count(sc, "a", "x")) }) // it learns the routes
		a.join()
		a.p.onWrite = func(kind kv.WriteKind) { sent[kind]++ }
		for i := range callers {
			a.spawn(func() { sc.must(a.count(sc, fmt.Sprint("a", i), "x")) })
		}
		a.join()
		sc.expect(sent[kv.Prewrite] == callers && sent[kv.LastAgentCommit] == callers, "some were tried again: %v", sent)
		sc.expect(sc.number(sc.db, "x") == 1+callers, "the counter is wrong")
		sc.until("the records are dropped", sc.locksResolved)
	})
}

func TestALastAgentCommitsAboveEarlierReads(t *testing.T) {
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		writer := sc.newActor()
		sc.put("x", 0)
		reader, err := sc.db.Begin(sc.ctx)
		sc.must(err)
		before := sc.number(reader, "a")
		writer.spawn(func() { sc.must(writer.count(sc, "a", "x")) })
		writer.join()
		sc.expect(sc.number(reader, "x") == before, "the reader saw half of a commit")
		sc.must(reader.Rollback())
	})
}

func TestALateLastAgentCannotCommitAnAbortedTransaction(t *testing.T) {
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		writer := sc.newActor()
		writer.spawn(func() { sc.must(writer.count(sc, "b", "x")) }) // it learns the routes
		writer.join()
		aborted := sc.traced(events.AbandonedTxnAborted)
		writer.p.onWrite = func(kind kv.WriteKind) {
			if kind == kv.LastAgentCommit {
				writer.p.onWrite = nil
				writer.p.pausedUntil = sc.w.now + 6*time.Second
			}
		}
		_, release := sc.hold(writer.sends(isWrite(kv.LastAgentCommit)))
		writer.spawn(func() { sc.must(writer.count(sc, "a", "x")) })
		sc.until("it is given up for dead", func() bool { return sc.traced(events.AbandonedTxnAborted) > aborted })
		release()
		writer.join()
		a, x := sc.number(sc.db, "a"), sc.number(sc.db, "x")
		sc.expect(a == 1 && x == 2, "the key is %d and the counter %d", a, x)
	})
}

func TestALastAgentCountsOnceIfItsAnswerIsLost(t *testing.T) {
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		writer := sc.newActor()
		writer.spawn(func() { sc.must(writer.count(sc, "b", "x")) }) // it learns the routes
		writer.join()
		writer.p.onWrite = func(kind kv.WriteKind) {
			if kind == kv.LastAgentCommit {
				writer.p.onWrite = nil
				writer.dropResponses(true)
			}
		}
		writer.spawn(func() { sc.must(writer.count(sc, "a", "x")) })
		sc.pollUntil("it has committed", func() bool { return sc.number(sc.db, "x") > 1 })
		writer.dropResponses(false)
		writer.join()
		a, x := sc.number(sc.db, "a"), sc.number(sc.db, "x")
		sc.expect(a == 1 && x == 2, "the key is %d and the counter %d", a, x)
	})
}

func TestCountersThatASplitHasPartedAreLocked(t *testing.T) {
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		writer := sc.newActor()
		writer.spawn(func() { sc.must(writer.count(sc, "a", "x", "z")) })
		writer.join()
		sc.must(sc.db.Split(sc.ctx, []byte("y")))
		writer.spawn(func() { sc.must(writer.count(sc, "b", "x", "z")) })
		writer.join()
		b, x, z := sc.number(sc.db, "b"), sc.number(sc.db, "x"), sc.number(sc.db, "z")
		sc.expect(b == 1 && x == 2 && z == 2, "the key is %d and the counters %d and %d", b, x, z)
	})
}

func TestACounterThatIsDownKeepsNoOtherKeyLocked(t *testing.T) {
	runUnrecorded(t, 3, 5, outageCuts, func(sc scenario) {
		key, strike := sc.outage("e")
		if strike == nil {
			return
		}
		a := sc.newActor()
		a.spawn(func() {
			tx, err := a.db.Begin(sc.ctx)
			sc.must(errors.Join(err, sc.add(tx, key), tx.Increment([]byte("e"), 1)))
			strike()
			a.p.sleep(3 * time.Second) // a commit that reached the last leader would be in doubt
			ctx, cancel := a.p.WithTimeout(sc.ctx, 30*time.Second)
			defer cancel()
			err = tx.Commit(ctx)
			sc.expect(errors.Is(err, router.ErrUnavailable), "the commit gave %v", err)
		})
		for a.running > 0 {
			began := sc.w.now
			sc.number(sc.db, key)
			sc.expect(sc.w.now-began < 5*time.Second, "a get waited %v", sc.w.now-began)
			sc.driver.sleep(200 * time.Millisecond)
		}
	})
}

func TestALastAgentWithoutTheOracleStopsNoPlainWrites(t *testing.T) {
	runUnrecorded(t, 3, 5, outageCuts, func(sc scenario) {
		key, strike := sc.outage("")
		if strike == nil {
			return
		}
		plain, counter := sc.newActor(), sc.newActor()
		plain.spawn(func() { plain.put(key+"/plain", 0) })
		plain.join()
		counter.spawn(func() {
			tx, err := counter.db.Begin(sc.ctx)
			large := make([]byte, 1<<20) // it takes two phases even within a range
			sc.must(errors.Join(err, sc.add(tx, key), tx.Put([]byte(key+"/large"), large), tx.Increment([]byte(key+"/n"), 1)))
			strike()
			ctx, cancel := counter.p.WithTimeout(sc.ctx, 30*time.Second)
			defer cancel()
			sc.expect(tx.Commit(ctx) != nil, "it committed without the oracle")
		})
		sc.until("a key is locked", func() bool { return !sc.locksResolved() })
		plain.spawn(func() {
			slow := 0
			for counter.running > 0 {
				began := sc.w.now
				sc.must(plain.db.Put(sc.ctx, []byte(key+"/plain"), []byte("1")))
				if sc.w.now-began > 500*time.Millisecond {
					slow++
				}
				plain.p.sleep(200 * time.Millisecond)
			}
			sc.expect(slow <= 1, "%d puts waited for the oracle", slow)
		})
		plain.join()
	})
}

func TestACommitTimestampThatWouldWrapIsRefused(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		c := client.Of(sc.db)
		step := kv.TxnStep{CommitTS: kv.Timestamp{Oracle: 1 << 40, Logical: math.MaxUint64}, Spans: kv.Spans{kv.Point([]byte("x"))}}
		_, err := c.Write(sc.ctx, &kv.Write{Kind: kv.ResolveLocks, ID: c.NewRequestID(), Key: []byte("x"), Value: step.Encode()}, nil)
		sc.expect(errors.Is(err, router.ErrInvalid), "the step gave %v", err)
		sc.put("x", 1)
	})
}
