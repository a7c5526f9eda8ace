package sim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/router"
)

// backupStore is a store of backups in memory, whose writes take time and sometimes fail.
// It outlives the processes that use it.
type backupStore struct {
	w     *world
	files map[string][]byte
	// made has each backup that was reported as made, in order.
	made []madeBackup
}

// madeBackup is a backup with its place in the history, where it is a read of all keys.
// What it read is filled in when it is restored.
type madeBackup struct {
	id string
	op *operation
}

var errStoreFailed = errors.New("the backup store failed")

// storeClient is a process's use of the store.
type storeClient struct {
	*backupStore
	p *process
}

func (s storeClient) String() string { return "the simulated store" }

func (s storeClient) Put(_ context.Context, name string, data []byte) error {
	s.p.sleep(s.w.between(0, 20*time.Millisecond))
	if s.w.chance(0.02) {
		return errStoreFailed
	}
	s.files[name] = data
	return nil
}

func (s storeClient) Get(_ context.Context, name string) ([]byte, error) {
	data, ok := s.files[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

func (s storeClient) Delete(_ context.Context, name string) error {
	delete(s.files, name)
	return nil
}

func (s storeClient) List(context.Context) (objects []backup.Object, err error) {
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		objects = append(objects, backup.Object{Name: name, Size: int64(len(s.files[name]))})
	}
	return objects, nil
}

// backUp makes a backup: mostly an incremental one, if there is a base.
func (c *caller) backUp(ctx context.Context, store *backupStore) error {
	op := c.begin()
	options := backup.CreateOptions{Incremental: len(store.made) > 0 && c.w.chance(0.9)}
	info, err := backup.Create(ctx, c.db, storeClient{store, c.p}, options)
	if errors.Is(err, errStoreFailed) {
		op.outcome = notDone
		return err
	}
	if err == nil {
		store.made = append(store.made, madeBackup{info.ID, op})
	}
	return c.end(op, err)
}

// keepBackingUp is the task of a client that makes backups until the run ends.
func (s *simulation) keepBackingUp(store *backupStore) func(context.Context, *caller) {
	return func(ctx context.Context, c *caller) {
		for ; !s.stopping; c.p.sleep(s.w.between(0, pick(s.w, 100*time.Millisecond, 2*time.Second))) {
			_ = c.backUp(ctx, store) // recorded in the history
		}
	}
}

// restoreBackups restores each backup in turn, and adds what it holds to the history. It
// replaces the cluster's keys, so nothing else may be added to the history afterwards.
func (s *simulation) restoreBackups(ctx context.Context, db *router.DB, store *backupStore) error {
	expiries := &s.writes.expiries
	expiries.historyClosed = true
	for _, made := range store.made {
		if err := db.DeleteRange(ctx, nil, nil); err != nil {
			return err
		}
		expiries.lastWritten = contents{}
		restored, err := backup.Restore(ctx, db, storeClient{store, s.driver}, backup.RestoreOptions{ID: made.id})
		if err != nil {
			return fmt.Errorf("restoring backup %s: %w", made.id, err)
		}
		held := expiries.lastWritten // these keys may have expired again already
		for pair, err := range db.Scan(ctx, nil, nil) {
			if err != nil {
				return err
			}
			if keyIndex(pair.Key) < 0 {
				return fmt.Errorf("restoring backup %s left key %q", made.id, pair.Key)
			}
			held[keyIndex(pair.Key)] = string(pair.Value)
		}
		for key, value := range held {
			if hasTTL := expiries.lastWritten[key] != ""; hasTTL != expiries.values[value] {
				return fmt.Errorf("backup %s restored %q=%s, and whether it has a TTL is wrongly %t", made.id, keys[key], value, hasTTL)
			}
			made.op.accesses = append(made.op.accesses, access{kind: saw, key: key, value: value})
		}
		if restored.Backup.Base != "" {
			s.w.reached["incremental backup restored"]++
		}
	}
	return nil
}
