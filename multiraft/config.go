package multiraft

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/shardd/shardd/store"
)

// Config describes a host.
type Config struct {
	Node NodeID
	// Incarnation must be higher at each start of the node.
	Incarnation Incarnation
	// Engine holds the logs. The state machine must write to the same engine, so
	// that a crash cannot keep a truncation and lose the applies before it.
	Engine       store.Engine
	Transport    Transport
	StateMachine StateMachine

	// The rest is optional.

	// Grows reports whether a command would use up the disk, and so should be withheld from a
	// follower that is full. See [Host.SetFull]. By default nothing is withheld.
	Grows func(data []byte) bool
	// VoteFloor returns the most that a replica may have acknowledged and then lost, as
	// when its engine has been restored from a copy. The replica then acts in elections
	// as if its log still ended there. A zero position restricts nothing.
	VoteFloor func(GroupID, ReplicaID) Position
	// OnSync is told how long each sync of the logs took, on the goroutine that made it.
	OnSync func(time.Duration)
	// OnPeerChange is told, on the loop, when a node that votes in a group with this one has
	// been unreachable for five ticks, and when it is back. Neither function may block.
	OnPeerChange func(peer NodeID, up bool)
	// Runtime defaults to goroutines and the real clock.
	Runtime Runtime
	Logger  *slog.Logger
	Limits  Limits
}

// Limits bounds time and space. A zero field takes its default.
type Limits struct {
	// Tick is the period of timers: 100 ms. A silent leader is replaced
	// after about ten.
	Tick time.Duration
	// LogBytes is how much log a group keeps for a follower that is down: 16 MiB.
	// It keeps four times that for one that is catching up.
	LogBytes int
	// TotalLogBytes is the size of all groups' logs past which none is kept for followers
	// that are down: 1 GiB.
	TotalLogBytes int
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
		TotalLogBytes: cmp.Or(l.TotalLogBytes, 1<<30),
		TruncateBytes: cmp.Or(l.TruncateBytes, 8<<10),
		QueueBytes:    cmp.Or(l.QueueBytes, 64<<20),
	}
}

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
