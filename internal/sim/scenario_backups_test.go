package sim

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/router"
)

// backUpOnce makes a backup, however often the store fails.
func (sc scenario) backUpOnce(store *backupStore, options backup.CreateOptions) error {
	for {
		if _, err := backup.Create(sc.ctx, sc.db, storeClient{store, sc.driver}, options); !errors.Is(err, errStoreFailed) {
			return err
		}
	}
}

func TestARestoreIsFinishedAfterItsClientAndNodesCrash(t *testing.T) {
	runUnrecorded(t, scaled(1, 3), 3, "k2 k4 k6 k8", func(sc scenario) {
		store := &backupStore{w: sc.w, files: map[string][]byte{}}
		for i := range 10 {
			sc.put(fmt.Sprint("k", i), i)
		}
		sc.must(sc.backUpOnce(store, backup.CreateOptions{}))
		for lifetime := time.Millisecond; lifetime < 100*time.Millisecond; lifetime += lifetime / 2 {
			sc.must(sc.db.DeleteRange(sc.ctx, nil, nil))
			a, finished := sc.newActor(), false
			a.spawn(func() {
				_, err := backup.Restore(sc.ctx, a.db, storeClient{store, a.p}, backup.RestoreOptions{})
				finished = err == nil
			})
			sc.driver.sleep(lifetime)
			a.p.kill()
			sc.restart(sc.shuffledMachines()[0])
			sc.driver.sleep(2 * time.Second)

			// The client may have been killed after its last write, and then there is nothing left to do.
			_, err := backup.Restore(sc.ctx, sc.db, storeClient{store, sc.driver}, backup.RestoreOptions{})
			sc.expect(errors.Is(err, router.ErrExists) || (err == nil && !finished), "restoring again after %v: %v", lifetime, err)
			found := 0
			for pair, err := range sc.db.Scan(sc.ctx, nil, nil) {
				sc.must(err)
				sc.expect(string(pair.Key) == fmt.Sprint("k", found) && string(pair.Value) == fmt.Sprint(found), "key %q holds %q", pair.Key, pair.Value)
				found++
			}
			sc.expect(found == 10, "after a kill at %v, %d keys are restored", lifetime, found)
		}
	})
}

func TestARecoveryEndsAChainOfBackups(t *testing.T) {
	runWithFixedRanges(t, 1, 3, func(s *simulation, ctx context.Context, db *router.DB) error {
		sc, store := newScenario(ctx, s, db), &backupStore{w: s.w, files: map[string][]byte{}}
		sc.put("a", 1)
		sc.must(sc.backUpOnce(store, backup.CreateOptions{}))

		// Another client recovers, so the one that backs up is not told.
		other, err := router.Dial(ctx, s.addrs(), s.options(s.driver, recoveryTimeout)...)
		if err != nil {
			return err
		}
		plan, err := other.PlanRecovery(ctx, abandon(s.machines[1:]...)...)
		if err != nil {
			return err
		}
		sc.must(other.Recover(ctx, plan))
		err = sc.backUpOnce(store, backup.CreateOptions{Incremental: true})
		sc.expect(errors.Is(err, backup.ErrNoBase), "an incremental backup across a recovery: %v", err)
		return errors.Join(sc.backUpOnce(store, backup.CreateOptions{}), sc.backUpOnce(store, backup.CreateOptions{Incremental: true}))
	})
}
