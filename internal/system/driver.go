package system

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

const (
	// IdleRound is the time between two rounds of placement while nothing is moving.
	IdleRound = time.Second
	// busyRound is the least time between two rounds.
	busyRound = 100 * time.Millisecond
)

// placementDriver is one task that carries out placement. In each round it asks every node
// for its replicas, plans, and tells each node its part.
type placementDriver struct {
	leader    *replica.Handle
	tasks     *sched.Group
	contents  *sysrange.State
	directory *rpc.NodeDirectory
	settings  *settings.Current
	// wake brings the next round forward.
	wake    sched.Signal
	nodes   *nodeTable
	planner *planner
	// idleFingerprint is that of the last round, if that round found nothing to do.
	idleFingerprint []byte
}

// run returns when the term ends.
func (d *placementDriver) run() {
	ctx := d.tasks.Context()
	for {
		if _, err := d.leader.State(); err != nil {
			return
		}
		began := d.tasks.Now()
		busy := d.round(ctx)
		// Rounds take a bounded share of the time, however many ranges there are.
		sched.Sleep(ctx, d.tasks, min(max(busyRound, 3*d.tasks.Now().Sub(began)), IdleRound))
		if !busy {
			d.wake.Wait(ctx, IdleRound)
		}
	}
}

// round reports whether anything is moving.
func (d *placementDriver) round(ctx context.Context) (busy bool) {
	records, changedSettings := d.contents.Nodes(), d.contents.Settings()
	common := api.Instructions{Roster: mergeRoster(d.directory, records), Settings: changedSettings}
	d.nodes.poll(ctx, records)
	view := d.nodes.view(d.settings.With(changedSettings))
	if fingerprint := d.nodes.fingerprint(view); !bytes.Equal(fingerprint, d.idleFingerprint) {
		busy = d.planner.plan(view, d.nodes)
		d.idleFingerprint = fingerprint
		if busy {
			d.idleFingerprint = nil
		}
	}
	d.nodes.instruct(ctx, common)
	return busy
}

// latestView shares the driver's last view that had every range with other tasks.
type latestView struct{ atomic.Pointer[placement.View] }

// health takes a node that the view lacks for live.
func (l *latestView) health(id kv.NodeID) placement.Health {
	if view := l.Load(); view != nil {
		if i := slices.IndexFunc(view.Nodes, func(n placement.Node) bool { return n.ID == id }); i >= 0 {
			return view.Nodes[i].Health
		}
	}
	return placement.Live
}
