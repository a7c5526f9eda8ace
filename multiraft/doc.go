// Package multiraft runs many etcd-raft groups on one node at close to the cost
// of one. It knows nothing of keys, or of what a command means. The program supplies a
// [StateMachine], a [Transport] and a [Handler] for each group; examples/multiraft is one
// that also restarts, and adds a member by snapshot.
//
// A [Host] has three goroutines that do the work:
//
//   - The loop owns every [Group], and never waits for a write. Each round it takes all
//     waiting events, and then sends one frame to each peer with the messages of all groups.
//   - The log stage writes the new entries of all groups with one sync.
//   - The apply stage hands the committed entries of all groups to the
//     [StateMachine] in one call.
//
// Heartbeats pass between nodes, so a group with nothing to do quiesces: it has no
// timer and sends nothing.
//
// Unless it says otherwise, a method must be called on the loop: from [Host.Do],
// or from a callback. The same holds for every unexported type.
//
// The host keeps its logs in the [store.Engine] that the state machine also writes to.
// [store.AppKey] says which keys are the state machine's.
package multiraft
