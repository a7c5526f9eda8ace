package shardd_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
)

// These examples run the code of docs/recipes.md.

func TestRecipesAreTheExamples(t *testing.T) {
	page, err := os.ReadFile("docs/recipes.md")
	must(t, err)
	source, err := os.ReadFile("recipes_test.go")
	must(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(string(source), block[1]) {
			t.Errorf("no example runs this code:\n%s", block[1])
		}
	}
}

// withStore runs an example on a store of its own.
func withStore(example func(ctx context.Context, db *router.DB) error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	dir, err := os.MkdirTemp("", "shardd")
	if err != nil {
		log.Fatal(err)
	}
	db, err := shardd.Open(ctx, dir)
	if err == nil {
		err = errors.Join(example(ctx, db), db.Close())
	}
	cancel()
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func loadUsers(ctx context.Context, db *router.DB, n int) error {
	return db.Import(ctx, func(yield func(router.KeyValue, error) bool) {
		for id := range n {
			pair := router.KeyValue{Key: fmt.Appendf(nil, "user/%08d", id), Value: fmt.Appendf(nil, "name %d", id)}
			if !yield(pair, nil) {
				return
			}
		}
	})
}

func Example_bulkLoad() {
	withStore(func(ctx context.Context, db *router.DB) error {
		if err := loadUsers(ctx, db, 10_000); err != nil {
			return err
		}
		last, err := db.Get(ctx, []byte("user/00009999"))
		fmt.Println(string(last))
		return err
	})
	// Output: name 9999
}

func enqueue(ctx context.Context, db *router.DB, job string) error {
	id, err := db.Increment(ctx, []byte("last-job"), 1)
	if err != nil {
		return err
	}
	return db.Put(ctx, fmt.Appendf(nil, "job/%020d", id), []byte(job))
}

func workOnce(ctx context.Context, db *router.DB, work func(tx *router.Txn, job []byte) error) (found bool, err error) {
	jobs := []byte("job/")
	err = db.Update(ctx, func(tx *router.Txn) error {
		found = false
		for job, err := range tx.Scan(ctx, jobs, router.PrefixEnd(jobs), router.Limit(1), router.SkipLocked()) {
			if err != nil {
				return err
			}
			found = true
			return errors.Join(work(tx, job.Value), tx.Delete(job.Key))
		}
		return nil
	})
	return found, err
}

func Example_jobQueue() {
	withStore(func(ctx context.Context, db *router.DB) error {
		for _, job := range []string{"wash", "dry", "fold"} {
			if err := enqueue(ctx, db, job); err != nil {
				return err
			}
		}
		record := func(tx *router.Txn, job []byte) error { return tx.Increment(append([]byte("done/"), job...), 1) }
		var workers sync.WaitGroup
		failures := make([]error, 2)
		for i := range failures {
			workers.Go(func() {
				for found := true; found && failures[i] == nil; {
					found, failures[i] = workOnce(ctx, db, record)
				}
			})
		}
		workers.Wait()
		return errors.Join(errors.Join(failures...), printPrefix(ctx, db, "done/"), printPrefix(ctx, db, "job/"))
	})
	// Output:
	// done/dry = 1
	// done/fold = 1
	// done/wash = 1
}

func printPrefix(ctx context.Context, db *router.DB, prefix string) error {
	for pair, err := range db.Scan(ctx, []byte(prefix), router.PrefixEnd([]byte(prefix))) {
		if err != nil {
			return err
		}
		fmt.Printf("%s = %s\n", pair.Key, pair.Value)
	}
	return nil
}

func placeOrder(ctx context.Context, db *router.DB, id string, cents int64) error {
	return db.Update(ctx, func(tx *router.Txn) error {
		return errors.Join(
			tx.Insert([]byte("order/"+id), fmt.Append(nil, cents)),
			tx.Increment([]byte("total/orders"), 1),
			tx.Increment([]byte("total/cents"), cents),
		)
	})
}

func Example_counter() {
	withStore(func(ctx context.Context, db *router.DB) error {
		if err := errors.Join(placeOrder(ctx, db, "a", 250), placeOrder(ctx, db, "b", 1000)); err != nil {
			return err
		}
		fmt.Println(errors.Is(placeOrder(ctx, db, "b", 1000), router.ErrExists))
		return printPrefix(ctx, db, "total/")
	})
	// Output:
	// true
	// total/cents = 1250
	// total/orders = 2
}

func follow(ctx context.Context, db *router.DB, prefix []byte, use func(cache map[string]string) (more bool)) error {
	cache := map[string]string{}
	for event, err := range db.Watch(ctx, prefix, router.PrefixEnd(prefix), router.Initial()) {
		if err != nil {
			return err
		}
		for _, change := range event.Changes {
			if change.Deleted {
				delete(cache, string(change.Key))
			} else {
				cache[string(change.Key)] = string(change.Value)
			}
		}
		if event.Checkpoint && !use(cache) {
			break
		}
	}
	return nil
}

func Example_cache() {
	withStore(func(ctx context.Context, db *router.DB) error {
		key := []byte("config/colour")
		putErr := db.Put(ctx, key, []byte("red"))
		shown := ""
		err := follow(ctx, db, []byte("config/"), func(cache map[string]string) bool {
			if colour := cache[string(key)]; colour != shown {
				shown = colour
				fmt.Println(cache)
				putErr = errors.Join(putErr, db.Put(ctx, key, []byte("blue")))
			}
			return shown != "blue"
		})
		return errors.Join(err, putErr)
	})
	// Output:
	// map[config/colour:red]
	// map[config/colour:blue]
}

func lead(ctx context.Context, db *router.DB, act func(*router.Txn) error) error {
	lease, err := db.Lease(ctx, []byte("leader"), 10*time.Second)
	if err != nil {
		return err
	}
	err = db.Update(ctx, func(tx *router.Txn) error {
		if err := lease.Guard(ctx, tx); err != nil {
			return err
		}
		return act(tx)
	})
	return errors.Join(err, lease.Release(ctx))
}

func Example_leaderElection() {
	withStore(func(ctx context.Context, db *router.DB) error {
		var candidates sync.WaitGroup
		failures := make([]error, 3)
		for i := range failures {
			candidates.Go(func() {
				failures[i] = lead(ctx, db, func(tx *router.Txn) error { return tx.Increment([]byte("terms"), 1) })
			})
		}
		candidates.Wait()
		return errors.Join(errors.Join(failures...), printPrefix(ctx, db, "terms"))
	})
	// Output: terms = 3
}
