// Package system is what the system range's leader does: it issues timestamps and IDs,
// keeps the directories of ranges and nodes, protects old readers from garbage collection,
// and drives placement. Client is the other end, which every node has.
//
// All of it runs on tasks, and may block. It reaches the Raft loop only through a [replica.Handle].
package system

import (
	"log/slog"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

// Config has what the system range's leader uses.
type Config struct {
	Tasks *sched.Group
	// Contents is current while this node leads the system range.
	Contents *sysrange.State
	Client   *client.Client
	Nodes    *rpc.NodeDirectory
	Settings *settings.Current
	// Publish offers descriptors to the range directory.
	Publish func(...*kv.Descriptor)
	Events  *events.Log
	Log     *slog.Logger
}

// Leader is the services of the system range for one term. None keeps anything that the
// next term needs.
type Leader struct {
	Oracle         *Oracle
	RangeDirectory *RangeDirectory
	Registry       *Registry
	Readers        *ProtectedTimestamps
	Decommissioner *Decommissioner
	Watchers       *Watchers
	Deadlocks      *DeadlockDetector
}

// StartLeader starts the services of a term, which end with it. It does not block.
func StartLeader(c Config, h *replica.Handle) *Leader {
	latest := &latestView{}
	wakeDriver := c.Tasks.NewSignal()
	decommissioner := &Decommissioner{
		leader: h, contents: c.Contents, settings: c.Settings, latest: latest, changed: wakeDriver.Notify,
		turn: sched.NewBudget(c.Tasks, 1), log: c.Log,
	}
	driver := &placementDriver{
		leader: h, tasks: c.Tasks, contents: c.Contents, directory: c.Nodes, settings: c.Settings, wake: wakeDriver,
		nodes: &nodeTable{tasks: c.Tasks, client: c.Client, events: c.Events},
		planner: &planner{
			clock: c.Tasks, latest: latest, decommissioner: decommissioner,
			recovery: &recoveryFinisher{directory: c.Nodes, contents: c.Contents, decommissioner: decommissioner, publish: c.Publish},
		},
	}
	c.Tasks.Go(driver.run)
	return &Leader{
		Oracle:         &Oracle{leader: h},
		RangeDirectory: &RangeDirectory{leader: h, contents: c.Contents, nodes: c.Nodes, changed: wakeDriver.Notify},
		Registry:       &Registry{leader: h, contents: c.Contents, nodes: c.Nodes, latest: latest, changed: wakeDriver.Notify, events: c.Events},
		Readers:        newProtectedTimestamps(c.Tasks, c.Settings, c.Contents.Holds, c.Log),
		Decommissioner: decommissioner,
		Watchers:       &Watchers{leader: h, contents: c.Contents, nodes: c.Nodes, clock: c.Tasks},
		Deadlocks:      newDeadlockDetector(c.Tasks),
	}
}
