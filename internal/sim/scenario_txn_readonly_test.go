package sim

import (
	"errors"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// sends returns a filter for hold, which matches the actor's frames that have a certain request.
func (a *actor) sends(matches func(*api.Request) bool) func(from, to *process, m rpc.Message) bool {
	return func(from, _ *process, m rpc.Message) bool {
		frame, ok := m.(*rpc.RequestFrame)
		return ok && from == a.p && slices.ContainsFunc(frame.Requests, func(q api.Request) bool { return matches(&q) })
	}
}

// A commit is acknowledged before its lock on x is resolved, so the put of y that follows
// it can get a timestamp below the reader's, and the commit one above.
func TestAReaderOfOneRangeCannotMissACommitBeforeAWriteThatItSaw(t *testing.T) {
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		reader, writer := sc.newActor(), sc.newActor()
		sc.put("y", 0)
		gets := reader.sends(func(q *api.Request) bool { return q.Op == api.OpGet })
		resolves := writer.sends(func(q *api.Request) bool { return q.Op == api.OpWrite && kv.WriteKind(q.Body[0]) == kv.ResolveLocks })
		held, release := sc.hold(func(from, to *process, m rpc.Message) bool { return gets(from, to, m) || resolves(from, to, m) })
		reader.spawn(func() {
			tx, err := reader.db.Begin(sc.ctx)
			sc.must(err)
			y, x := sc.number(tx, "y"), sc.number(tx, "x")
			sc.expect(y == 1 && x == 0, "the scenario was not staged: y is %d and x is %d", y, x)
			err = tx.Commit(sc.ctx)
			sc.expect(errors.Is(err, router.ErrConflict), "it saw the later write without the earlier, and its commit gave %v", err)
		})
		sc.until("the reader has its timestamp", func() bool { return len(*held) > 0 })
		writer.spawn(func() {
			sc.must(writer.db.Update(sc.ctx, func(tx *router.Txn) error {
				sc.chooseCommitPoint(tx, kv.Commit, "a")
				return errors.Join(tx.Put([]byte("a"), []byte("1")), tx.Put([]byte("x"), []byte("1")))
			}))
		})
		writer.join()
		sc.put("y", 1)
		release()
		reader.join()
	})
}

func TestAReaderOfOneRangeDoesNotConflictWithLaterLocalWrites(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.put("x", 1)
		sc.put("y", 1)
		tx, err := sc.db.Begin(sc.ctx)
		sc.must(err)
		sc.expect(sc.number(tx, "x") == 1, "it missed x")
		sc.put("x", 2)
		sc.put("y", 2)
		sc.expect(sc.number(tx, "y") == 1, "it saw a later y")
		sc.must(tx.Commit(sc.ctx))
	})
}
