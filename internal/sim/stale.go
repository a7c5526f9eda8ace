package sim

import (
	"context"
	"errors"

	"github.com/shardd/shardd/router"
)

// getStale is outside the history, since it may return any value that has been committed. A key
// can read as absent too, since every key was at first.
func (c *caller) getStale(ctx context.Context) error {
	key := c.w.IntN(len(keys))
	value, err := c.db.Get(ctx, []byte(keys[key]), router.Stale())
	if errors.Is(err, router.ErrNotFound) || errors.Is(err, router.ErrUnavailable) {
		return nil
	}
	for _, write := range c.writes.committed.byKey[key] {
		if err == nil && write.value != "" && write.value == string(value) {
			c.w.reached["stale read"]++
			return nil
		}
	}
	c.w.failf("a stale read of %q gave %q, which was never committed: %v", keys[key], value, err)
	return err
}
