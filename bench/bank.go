package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
)

// Workloads that move money between two accounts, picked uniformly, in a transaction.
// The accounts spread evenly over the dataset's ranges.
const (
	Bank          Workload = "bank"           // among 100,000 accounts
	BankContended Workload = "bank-contended" // among 100
)

const (
	openingBalance = 1000
	maxAmount      = 100
)

// bank is a bank workload. Its value is the number of accounts, which the dataset's number of
// keys may lower.
type bank int

func (b bank) definition(name Workload) definition {
	return definition{name: name, call: b.transfer, before: b.open, after: b.audit}
}

func (b bank) accounts(data Dataset) int { return min(int(b), data.Keys) }

func (b bank) key(buf []byte, data Dataset, account int) []byte {
	return append(data.key(buf, int(int64(account)*int64(data.Keys)/int64(b.accounts(data)))), '$')
}

func (b bank) transfer(c *caller, ctx context.Context) error {
	n := b.accounts(c.data)
	from := c.random.IntN(n)
	amount := 1 + c.random.Int64N(maxAmount)
	c.key = b.key(c.key, c.data, from)
	c.end = b.key(c.end, c.data, (from+1+c.random.IntN(n-1))%n)
	keys := [][]byte{c.key, c.end}
	return c.store.Modify(ctx, keys, func(values [][]byte) error {
		for i, change := range []int64{-amount, amount} { // overdrafts are allowed, so every transfer writes
			held, err := balance(keys[i], values[i])
			if err != nil {
				return err
			}
			values[i] = strconv.AppendInt(nil, held+change, 10)
		}
		return nil
	})
}

func balance(key, value []byte) (int64, error) {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("account %q holds %q, which is no balance", key, value)
	}
	return n, nil
}

// open gives every account its opening balance, unless the last bank phase was of the same bank.
func (b bank) open(d *Driver, ctx context.Context, _ Phase) error {
	if d.opened == b {
		return nil
	}
	opening := [][]byte{[]byte(strconv.Itoa(openingBalance))}
	err := b.each(ctx, d, "opening accounts", func(ctx context.Context, store Batcher, keys [][]byte) error {
		return store.PutBatch(ctx, keys, slices.Repeat(opening, len(keys)))
	})
	if err == nil {
		d.opened = b
	}
	return err
}

// audit checks the total of all accounts. It needs no snapshot, since the transfers have ended.
func (b bank) audit(d *Driver, ctx context.Context, _ Phase) error {
	var total atomic.Int64
	err := b.each(ctx, d, "adding up accounts", func(ctx context.Context, store Batcher, keys [][]byte) error {
		values, err := store.GetBatch(ctx, keys)
		if err != nil {
			return err
		}
		for i, value := range values {
			held, err := balance(keys[i], value)
			if err != nil {
				return err
			}
			total.Add(held)
		}
		return nil
	})
	if want := int64(b.accounts(d.data)) * openingBalance; err == nil && total.Load() != want {
		return fmt.Errorf("the accounts hold %d in all, and began with %d", total.Load(), want)
	}
	return err
}

// each calls visit concurrently for batches of accounts, and stops at the first error.
func (b bank) each(ctx context.Context, d *Driver, doing string, visit func(context.Context, Batcher, [][]byte) error) error {
	defer d.progress.watch(func() string { return doing })()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	accounts := b.accounts(d.data)
	store, workers, batch := d.batching(len(b.key(nil, d.data, 0)))
	runWorkers(ctx, workers, func(calls context.Context, id int) {
		for first := id * batch; first < accounts && ctx.Err() == nil; first += workers * batch {
			keys := make([][]byte, min(batch, accounts-first))
			for i := range keys {
				keys[i] = b.key(nil, d.data, first+i)
			}
			if err := visit(calls, store, keys); err != nil {
				fail(fmt.Errorf("%s: %w", doing, err))
			}
		}
	})
	return context.Cause(ctx)
}
