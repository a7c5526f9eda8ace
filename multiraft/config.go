// Package multiraft runs many etcd-raft groups on one node at close to the cost
// of one. It knows nothing of keys, or of what a command means.
//
// A [Host] has three stages:
//
//   - The loop owns every [Group]. Each round it takes all waiting events, and
//     then sends one frame to each peer with the messages of all groups.
//   - The log stage writes the new entries of all groups with one sync.
//   - The apply stage hands the committed entries of all groups to the
//     [StateMachine] in one call.
//
// Heartbeats pass between nodes, so a group with nothing to do sleeps: it has no
// timer and sends nothing.
//
// Unless it says otherwise, a method must be called on the loop: from [Host.Do],
// or from a callback.
package multiraft

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// The vocabulary of groups.
type (
	// GroupID names a group on every node.
	GroupID = kv.RangeID
	// NodeID names a host.
	NodeID = kv.NodeID
	// Member is one replica of a group. Its ID must never be reused in the group.
	Member = kv.Member
	// Members is a group's membership.
	Members = kv.Members
	// Position identifies an entry.
	Position = kv.Position
)

// InitialPosition is where a new group's log starts: every member begins having applied it.
var InitialPosition = kv.InitialPosition

// Config describes a host.
type Config struct {
	Node NodeID
	// Incarnation must be higher at each start of the node.
	Incarnation kv.Incarnation
	// Engine holds the logs. The state machine must write to the same engine, so
	// that a crash cannot keep a truncation and lose the applies before it.
	Engine       store.Engine
	Transport    Transport
	StateMachine StateMachine

	// The rest is optional.
	// Grows reports whether a command would use up the disk. See [Host.SetFull].
	Grows func(data []byte) bool
	// VoteFloor returns the most that a replica may have acknowledged and then lost, as
	// when its engine has been restored from a copy. The replica then acts in elections
	// as if its log still ended there. A zero position restricts nothing.
	VoteFloor func(GroupID, kv.ReplicaID) Position
	Runtime   sched.Runtime
	Logger    *slog.Logger
	Limits    Limits
}

// Limits bounds time and space. A zero field takes its default.
type Limits struct {
	// Tick is the period of timers: 100 ms. A silent leader is replaced
	// after about ten.
	Tick time.Duration
	// LogBytes is how much log a group keeps for a follower that is down: 16 MiB.
	// It keeps four times that for one that is catching up.
	LogBytes int
	// TruncateBytes is how much unneeded log is worth deleting: 8 KiB. With more, the
	// logs of many groups outlive their memtable, and are flushed and compacted.
	TruncateBytes int
	// QueueBytes scales what may wait in memory, over all groups: 64 MiB. A host holds
	// half as much in frames that it has yet to read, and twice as much in entries.
	QueueBytes int
}

// WithDefaults returns the limits that a host would apply.
func (l Limits) WithDefaults() Limits {
	return Limits{
		Tick:          cmp.Or(l.Tick, 100*time.Millisecond),
		LogBytes:      cmp.Or(l.LogBytes, 16<<20),
		TruncateBytes: cmp.Or(l.TruncateBytes, 8<<10),
		QueueBytes:    cmp.Or(l.QueueBytes, 64<<20),
	}
}

// totalLogBytes bounds all groups' logs: past it, none is kept for followers that are down.
const totalLogBytes = 1 << 30

// Transport carries frames to other hosts' [Host.Receive]. It may lose, delay,
// repeat and reorder them.
type Transport interface {
	// Send takes over frame, and must not block.
	Send(to NodeID, frame []byte)
}

// StateMachine gives the entries of all groups their meaning.
type StateMachine interface {
	// Apply runs on the apply stage. It stores each group's last position in the
	// same batch as the entries' effects, and need not sync. The loop then calls
	// done, if there is one. An error stops the host.
	Apply(work []Committed) (done func(), err error)
}

// Committed is a run of one group's entries. It is valid only during Apply,
// though the entries' data may be kept.
type Committed struct {
	Group GroupID
	// Leading is set if this replica leads, so that someone may want results.
	Leading bool
	Entries []Entry
}

// Entry is a committed command. Raft adds entries of its own, with no data.
type Entry struct {
	Position
	Data []byte
}

// Handler is the application's side of one group. The loop calls it.
type Handler interface {
	// StatusChanged reports a change of [Group.Status].
	StatusChanged()
	// Propose answers [Group.WantPropose]: now is the time to propose.
	Propose()
	// SendSnapshot asks for the applied state to be carried to a member, where
	// [Group.Restore] takes it. The handler must call [Group.SnapshotSent].
	SendSnapshot(SnapshotRequest)
}
