package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/router"
)

// ErrUneven means that ranges did not spread evenly in the time allowed.
var ErrUneven = errors.New("ranges are not spread evenly")

// Shardd is a shardd cluster as a Store.
type Shardd struct{ *router.DB }

// Scan implements Store.
func (s Shardd) Scan(ctx context.Context, from, to []byte) (pairs int, err error) {
	for _, err := range s.DB.Scan(ctx, from, to) {
		if err != nil {
			return pairs, err
		}
		pairs++
	}
	return pairs, nil
}

// AwaitSpread waits until every range has a leader, and the live nodes have as even
// numbers of leaders and of replicas as placement will give them.
func (s Shardd) AwaitSpread(ctx context.Context, patience time.Duration) error {
	for limit := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		ranges, err := s.Ranges(ctx)
		if err != nil {
			return err
		}
		nodes, err := s.Nodes(ctx)
		if err != nil {
			return err
		}
		var leads, holds []int
		led, held := 0, 0
		for _, n := range nodes {
			if n.State == router.NodeLive {
				leads, led = append(leads, n.Leaders), led+n.Leaders
				holds, held = append(holds, n.Replicas), held+n.Replicas
			}
		}
		if len(leads) > 0 && led == len(ranges) && slices.Max(leads)-slices.Min(leads) <= 1 &&
			slices.Max(holds)-slices.Min(holds) <= max(1, held/len(holds)/20) {
			return nil
		}
		if time.Now().After(limit) {
			return fmt.Errorf("%w after %v: the live nodes lead %v of %d ranges, and hold %v replicas", ErrUneven, patience, leads, len(ranges), holds)
		}
	}
}

// Occupied reports whether any key starts with the dataset's prefix.
func (s Shardd) Occupied(ctx context.Context, data Dataset) (bool, error) {
	prefix := []byte(data.Prefix)
	for _, err := range s.DB.Scan(ctx, prefix, router.PrefixEnd(prefix), router.Limit(1)) {
		return err == nil, err
	}
	return false, nil
}

// Clean deletes every key that starts with the dataset's prefix. Cuts stay.
func (s Shardd) Clean(ctx context.Context, data Dataset, progress *Progress) error {
	if err := data.check(); err != nil {
		return err
	}
	var deleted atomic.Int64
	defer progress.watch(func() string { return "cleaning up: " + humanize.Comma(deleted.Load()) + " keys deleted" })()
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(loadCalls)
	prefix := []byte(data.Prefix)
	for pair, err := range s.DB.Scan(ctx, prefix, router.PrefixEnd(prefix)) {
		if err != nil {
			deletes.Go(func() error { return err }) // unless a failed delete caused it
			break
		}
		key := slices.Clone(pair.Key) // or it would hold its whole page
		deletes.Go(func() error {
			err := s.Delete(ctx, key)
			if err == nil {
				deleted.Add(1)
			}
			return err
		})
	}
	return deletes.Wait()
}
