// Package watch is the client's side of watching keys.
//
// A watcher's whole state is a cursor: a place in the order of (timestamp, writer, key). It names
// no range, and nodes keep nothing for it, so splits, merges and failovers need only retries.
// Changes are delivered only up to a timestamp that is closed on the watcher's whole span, at or
// below which nothing can be written any more.
//
// All watchers of a client share one [Feed], which works in rounds (round.go):
//
//  1. A long poll at each node ends when a watched key changes.
//  2. The feed gets a timestamp from the oracle.
//  3. It asks each node, once, to close that timestamp at its leaders, and for the changes since
//     the last round, which those have in memory.
//  4. It believes a leader if a majority of its range, asked in the same round, is still in that
//     leader's term. Any later leader then starts above the timestamp. No Raft group has to wake.
//  5. It gives each watcher its changes, and its gaps: the spans for which the round cannot vouch.
//
// A watcher fills its gaps by itself, range by range and with the usual retries (backlog.go). So a
// range that is down holds up only its own watchers. Resuming from an old cursor is one large gap,
// and so is what a slow consumer has let overflow.
//
// Local timestamps do not follow real time, so the state at a closed timestamp need never have
// existed. About once a second, a round therefore raises barriers first, as a snapshot does.
// Its timestamp is then a checkpoint.
package watch
