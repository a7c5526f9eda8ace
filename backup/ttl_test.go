package backup_test

import (
	"testing"
	"time"

	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/router"
)

func (c cluster) putFor(key string, ttl time.Duration) {
	c.t.Helper()
	must(c.t, c.db.Put(c.t.Context(), []byte(key), []byte("1"), router.TTL(ttl)))
}

// hasTTL checks that a key has a little under so long left. Zero is for a key that does not expire.
func (c cluster) hasTTL(key string, want time.Duration) {
	c.t.Helper()
	left, err := c.db.TTL(c.t.Context(), []byte(key))
	must(c.t, err)
	if left > want || left < want*9/10 {
		c.t.Errorf("key %s has %v left, want %v", key, left, want)
	}
}

func (c cluster) awaitContents(want string) {
	c.t.Helper()
	for limit := time.Now().Add(time.Minute); c.contents() != want && time.Now().Before(limit); {
		time.Sleep(10 * time.Millisecond)
	}
	c.holds(want)
}

func TestBackupsKeepDeadlines(t *testing.T) {
	t.Parallel()
	source, target, store := open(t, "b", "c", "d"), open(t), newMemory()
	for _, key := range []string{"a", "b", "c", "d1", "d2"} {
		source.putFor(key, time.Hour)
	}
	source.backUp(store, full)
	must(t, source.db.Renew(t.Context(), []byte("b"), 10*time.Hour)) // its range has no other write
	source.put("c=1")

	// Between the snapshot and the reading of its keys, one expires and one is deleted.
	store.before = func(call, _ string) error {
		if call == "put" {
			store.before = nil
			must(t, source.db.Renew(t.Context(), []byte("d1"), time.Millisecond))
			must(t, source.db.Delete(t.Context(), []byte("d2")))
			source.awaitContents("a=1 b=1 c=1")
		}
		return nil
	}
	source.backUp(store, incremental)

	restored, err := backup.Restore(t.Context(), target.db, store, backup.RestoreOptions{})
	must(t, err)
	if restored.Keys != 5 {
		t.Errorf("%d keys were restored, of 5", restored.Keys)
	}
	target.awaitContents("a=1 b=1 c=1 d2=1")
	target.hasTTL("a", time.Hour)
	target.hasTTL("b", 10*time.Hour)
	target.hasTTL("c", 0)
	target.hasTTL("d2", time.Hour)
}
