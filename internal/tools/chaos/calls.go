package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/shardd/shardd/router"
)

// attempt is one call being made.
type attempt struct {
	*call
	*keyGroup
	db  *router.DB
	rng *rand.Rand
	// name is a value that nobody else writes.
	name string
}

// kinds is the calls that a caller picks from, with equal chances.
var kinds = []struct {
	name  string
	make  func(*attempt, context.Context) error
	isTxn bool
}{
	{name: "get", make: (*attempt).get},
	{name: "put", make: (*attempt).put},
	{name: "delete", make: (*attempt).remove},
	{name: "swap", make: (*attempt).swap},
	{name: "increment", make: (*attempt).increment},
	{name: "get many", make: (*attempt).getMany},
	{name: "scan", make: (*attempt).scan},
	{name: "view", make: (*attempt).view, isTxn: true},
	{name: "update", make: (*attempt).update, isTxn: true},
	{name: "update", make: (*attempt).update, isTxn: true},
}

// padded returns the stored form of a value. One in a thousand is large enough to wait for flow-control credit.
func padded(value string) []byte {
	if value == "" {
		return nil
	}
	size := int(crc32.ChecksumIEEE([]byte(value)) % 1000)
	if size == 0 {
		size = 300 << 10
	}
	return []byte(value + strings.Repeat(" ", size))
}

// saw notes a value that was read. Damage is kept, so that no write explains it.
func (a *attempt) saw(key int, stored []byte, err error) error {
	if errors.Is(err, router.ErrNotFound) {
		stored, err = nil, nil
	}
	value := string(bytes.TrimRight(stored, " "))
	if key != counterKey && !bytes.Equal(stored, padded(value)) {
		value += " (damaged)"
	}
	a.note(key, saw, value)
	return err
}

func (a *attempt) get(ctx context.Context) error {
	key := a.rng.IntN(groupKeys)
	value, err := a.db.Get(ctx, a.key(key))
	return a.saw(key, value, err)
}

func (a *attempt) put(ctx context.Context) error {
	key := a.rng.IntN(counterKey)
	a.note(key, wrote, a.name)
	return a.db.Put(ctx, a.key(key), padded(a.name))
}

func (a *attempt) remove(ctx context.Context) error {
	key := a.rng.IntN(counterKey)
	a.note(key, wrote, "")
	return a.db.Delete(ctx, a.key(key))
}

func (a *attempt) swap(ctx context.Context) error {
	key := a.rng.IntN(counterKey)
	old := a.lastSeen(key)
	swapped, err := a.db.CompareAndSwap(ctx, a.key(key), padded(old), padded(a.name))
	if err == nil && !swapped {
		a.note(key, sawNot, old)
	} else {
		a.note(key, saw, old)
		a.note(key, wrote, a.name)
	}
	return err
}

func (a *attempt) increment(ctx context.Context) error {
	a.note(counterKey, incremented, "")
	total, err := a.db.Increment(ctx, a.key(counterKey), 1)
	if err == nil {
		a.note(counterKey, saw, strconv.FormatInt(total, 10))
	}
	return err
}

func (a *attempt) getMany(ctx context.Context) error {
	order, keys := a.rng.Perm(groupKeys)[:3], [][]byte(nil)
	for _, key := range order {
		keys = append(keys, a.key(key))
	}
	values, err := a.db.GetMany(ctx, keys)
	for i, value := range values {
		_ = a.saw(order[i], value, nil)
	}
	return err
}

type scanner func(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]

func (a *attempt) scan(ctx context.Context) error { return a.scanWith(ctx, a.db.Scan) }

func (a *attempt) scanWith(ctx context.Context, scan scanner) error {
	var options []router.ScanOption
	if a.rng.IntN(2) == 0 {
		options = append(options, router.Reverse())
	}
	found := map[string][]byte{}
	for pair, err := range scan(ctx, a.key(0), a.key(groupKeys), options...) {
		if err != nil {
			return err
		}
		if found[string(pair.Key)] != nil {
			return fmt.Errorf("a scan gave key %s twice", pair.Key)
		}
		found[string(pair.Key)] = pair.Value
	}
	for key := range groupKeys {
		_ = a.saw(key, found[string(a.key(key))], nil)
		delete(found, string(a.key(key)))
	}
	if len(found) > 0 {
		return fmt.Errorf("a scan under %s gave %d keys that nobody wrote there", a.prefix, len(found))
	}
	return nil
}

// read begins a run of a transaction's function. Only the last run counts.
func (a *attempt) read(ctx context.Context, tx *router.Txn) error {
	a.accesses = nil
	if a.rng.IntN(4) == 0 {
		return a.scanWith(ctx, tx.Scan)
	}
	for _, key := range a.rng.Perm(groupKeys)[:2] {
		value, err := tx.Get(ctx, a.key(key))
		if err = a.saw(key, value, err); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) view(ctx context.Context) error {
	return a.db.View(ctx, func(tx *router.Txn) error { return a.read(ctx, tx) })
}

func (a *attempt) update(ctx context.Context) error {
	runs := 0
	return a.db.Update(ctx, func(tx *router.Txn) error {
		err := a.read(ctx, tx)
		runs++
		value := fmt.Sprintf("%s.%d", a.name, runs)
		for _, key := range a.rng.Perm(counterKey)[:1+a.rng.IntN(3)] {
			a.note(key, wrote, value)
			err = errors.Join(err, tx.Put(a.key(key), padded(value)))
		}
		return err
	})
}
