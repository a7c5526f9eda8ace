// Package replica holds everything that a node's Raft loop owns: the table of replicas,
// and what a leader keeps in memory in order to serve reads and writes.
//
// The unexported types belong to the loop. Their code never blocks, takes no lock and calls
// no other node. Work that has to wait, such as a split, is handed to a task through the
// interfaces in deps.go.
//
// The exported types are how tasks get back to the loop, and their methods may block:
//
//   - A [Loop] reaches the node's replicas as a whole.
//   - A [Handle] reaches one leader, for as long as its term lasts.
//   - A [SnapshotSource] and a [Reservation] are the two ends of one snapshot.
//
// A write goes from dispatch.go to writes.go, and a read from dispatch.go to reads.go and
// then to package readpool.
package replica
