package watch

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

const (
	// protectInterval is how often a watcher's protected timestamp follows its cursor.
	protectInterval = 2 * time.Second
	// holdInterval is how often, at most, a hold is moved.
	holdInterval = 5 * time.Second
)

// retention keeps the changes after a watcher's cursor from being collected: by a protected
// timestamp while the watcher runs, and by its hold, if it has one, after that.
type retention struct {
	client *client.Client
	// A new protection takes a while to count, so the one before it is kept too.
	older, newer *client.Protection
	protectedAt  time.Time

	// hold has no name if the watcher has none. Its cursor is the one to store next.
	hold    kv.Hold
	movedAt time.Time
}

// protect is called whenever the watcher goes to fetch what follows a place. Until awaitConsumer
// it does not count as an idle reader, however long it waits for the cluster. If an earlier
// protection has expired, the nodes say whether that has cost any changes.
func (r *retention) protect(after *kv.ChangeID) {
	if now := r.client.Tasks.Now(); r.newer == nil || now.Sub(r.protectedAt) >= protectInterval {
		r.older.Release()
		r.older, r.newer = r.newer, r.client.Protections.Protect(after.TS.Oracle)
		r.protectedAt = now
	}
	r.newer.BeginCall()
}

// awaitConsumer begins the time for which the reader-timeout setting allows.
func (r *retention) awaitConsumer() { r.newer.EndCall() }

// release ends the protections, and leaves the hold.
func (r *retention) release() {
	r.older.Release()
	r.newer.Release()
}

// setHold puts the hold at the watcher's first cursor.
func (r *retention) setHold(ctx context.Context, start *cursor) error {
	if r.hold.Name == "" {
		return nil
	}
	r.hold.Cursor, r.hold.TS = start.String(), start.after.TS.Oracle
	r.movedAt = r.client.Tasks.Now()
	return persist(ctx, r.client, func(ctx context.Context) error {
		_, err := client.Invoke(ctx, r.client, client.SystemRange, api.SetHold, r.hold)
		return err
	})
}

// consumed is told of each checkpoint that the consumer has finished with. The hold stays one move
// behind, for a consumer that stores its cursors a little after it has taken them.
func (r *retention) consumed(ctx context.Context, checkpoint *cursor) {
	now := r.client.Tasks.Now()
	if r.hold.Name == "" || now.Sub(r.movedAt) < min(holdInterval, r.hold.MaxAge/4) {
		return
	}
	_, _ = client.InvokeBriefly(ctx, r.client, client.SystemRange, api.SetHold, r.hold) // or the next checkpoint will
	r.hold.Cursor, r.hold.TS = checkpoint.String(), checkpoint.after.TS.Oracle
	r.movedAt = now
}
