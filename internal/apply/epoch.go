package apply

import (
	"sync/atomic"
)

// Epoch lets a read skip loading its range's metadata from the view that it reads.
//
// The Raft loop checks a read against the metadata that it knows, and a reader goroutine
// opens a view later. By then a split or a snapshot may have changed what is stored. So
// whoever changes stored metadata calls Begin first, and the loop calls End once it knows
// of the change. If every change begun before the view was opened had ended when the loop
// checked the read, then the loop saw the metadata that the view holds.
type Epoch struct {
	begun atomic.Uint64
	ended uint64 // belongs to the loop
}

// EpochMark is how many changes the loop knew of at some moment.
type EpochMark uint64

// Begin announces a change of stored metadata. Any goroutine may call it.
func (e *Epoch) Begin() { e.begun.Add(1) }

// End records that the loop knows of one more change. It must be called on the loop.
func (e *Epoch) End() { e.ended++ }

// Mark returns what the loop knows now. It must be called on the loop.
func (e *Epoch) Mark() EpochMark { return EpochMark(e.ended) }

// Holds reports whether all stored metadata is as the loop knew it at mark. Any goroutine
// may call it.
func (e *Epoch) Holds(mark EpochMark) bool { return e.begun.Load() == uint64(mark) }
