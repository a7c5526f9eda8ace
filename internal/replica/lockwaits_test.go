package replica

import (
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
)

// recordedCall is a waiter that remembers what it was told.
type recordedCall struct {
	reason  string
	replies []api.Code
}

func (c *recordedCall) Waiting(reason string) { c.reason = reason }

func (c *recordedCall) Client() kv.ClientID { return 1 }

func (c *recordedCall) Reply(r api.Response) { c.replies = append(c.replies, r.Code) }

func (c *recordedCall) answered(codes ...api.Code) bool { return slices.Equal(c.replies, codes) }

func lockedBy(txn uint64, key string) lockLookup {
	return func(wanted []byte) *mvcc.Lock {
		if string(wanted) != key {
			return nil
		}
		return &mvcc.Lock{Key: wanted, Txn: kv.RequestID{Seq: txn}}
	}
}

func TestWaitsEndWithTheLockThatTheyMet(t *testing.T) {
	var ws lockWaits
	var read, write recordedCall
	key, locks, resumed := []byte("k"), lockedBy(1, "k"), 0
	ws.addRead(&read, locks(key), func() { resumed++ })
	ws.addWrite(&write, locks, key)

	ws.release(locks)
	if resumed != 0 || !write.answered() || !strings.Contains(write.reason, `"k" is locked`) {
		t.Fatalf("under the lock, the read resumed %d times and the write has %+v", resumed, write)
	}
	ws.release(lockedBy(2, "k"))
	ws.release(lockedBy(1, "other"))
	if resumed != 1 || !read.answered() || !write.answered(api.Busy) {
		t.Errorf("after the lock, the read resumed %d times and has %+v, and the write has %+v", resumed, read, write)
	}
}

func TestAScanAnswersEveryWaitOnce(t *testing.T) {
	var ws lockWaits
	var read recordedCall
	ws.addRead(&read, lockedBy(1, "k")([]byte("k")), func() { t.Error("an answered read resumed") })
	ws.answerAll()
	ws.release(lockedBy(1, "other"))
	if !read.answered(api.Busy) {
		t.Errorf("the read got %v", read.replies)
	}
}
