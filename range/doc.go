// Package ranges is the state machine of a user range: what each entry of its log does to
// its descriptor and its data. It knows nothing of Raft's records or of the network.
//
// Applying an entry depends only on the entry and on replicated state. A command that no
// longer fits the range is refused, alike on every replica. Only a fault of the disk, or
// an entry that this build does not wholly understand, is an error.
//
// Each protocol is described at the head of its file: txn.go, split.go, merge.go,
// members.go, gc.go and expiry.go. The system range also has a [State] and applies [ChangeMembers]
// and [Checksum]; the rest of it is package sysrange.
//
// A [Batch], and so every command's apply method, runs on the node's one apply goroutine.
// A copy of a State may be read by any goroutine. Functions that take a view of the engine,
// such as [FindGarbage] and [FindSplitKey], read the disk and so run in background tasks.
package ranges
