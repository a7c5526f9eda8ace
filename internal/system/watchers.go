package system

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

// maxCursorBytes is more than the cursor of the longest key takes.
const maxCursorBytes = 2 * kv.MaxKeySize

// Watchers keeps what watchers need to outlast them: their holds, and the epoch of their cursors.
type Watchers struct {
	leader   *replica.Handle
	contents *sysrange.State
	nodes    *rpc.NodeDirectory
	clock    sched.Runtime
}

// Epoch returns the epoch as it is now.
func (w *Watchers) Epoch(context.Context, api.None) (kv.Epoch, error) {
	if _, err := w.leader.ConfirmedState(); err != nil {
		return kv.Epoch{}, err
	}
	return kv.Epoch{Fenced: uint64(len(w.nodes.Roster().Fenced)), Restores: w.contents.Allocated(sysrange.Restores)}, nil
}

// NoteRestore begins a new epoch.
func (w *Watchers) NoteRestore(context.Context, api.None) (api.None, error) {
	_, err := replica.Propose(w.leader, sysrange.Allocate{Counter: sysrange.Restores, Count: 1})
	return api.None{}, err
}

// SetHold creates or moves a hold, whose age then counts from now.
func (w *Watchers) SetHold(_ context.Context, hold kv.Hold) (api.None, error) {
	if err := hold.Check(); err != nil {
		return api.None{}, err
	}
	if len(hold.Cursor) > maxCursorBytes {
		return api.None{}, fmt.Errorf("%w: a hold's cursor has %d bytes and the limit is %d", kv.ErrTooLarge, len(hold.Cursor), maxCursorBytes)
	}
	hold.MovedAt = w.clock.Now().UnixNano()
	_, err := replica.Propose(w.leader, sysrange.SetHold{Hold: hold})
	return api.None{}, err
}

// ReleaseHold removes a hold, if it is there.
func (w *Watchers) ReleaseHold(_ context.Context, name string) (api.None, error) {
	if err := kv.CheckHoldName(name); err != nil {
		return api.None{}, err
	}
	_, err := replica.Propose(w.leader, sysrange.ReleaseHold{Name: name})
	return api.None{}, err
}

// Holds returns the hold with a name, or all holds if the name is empty.
func (w *Watchers) Holds(_ context.Context, name string) (found []api.HoldStatus, err error) {
	if _, err := w.leader.ConfirmedState(); err != nil {
		return nil, err
	}
	now := w.clock.Now()
	for _, hold := range w.contents.Holds() {
		if name == "" || hold.Name == name {
			found = append(found, api.HoldStatus{Hold: hold, Age: hold.Age(now)})
		}
	}
	return found, nil
}
