package store

import "github.com/cockroachdb/pebble/v2"

// readOnlyBatch is a batch of an engine whose writes are not enabled.
type readOnlyBatch struct{}

func (readOnlyBatch) Set(_, _, _ []byte) {}
func (readOnlyBatch) Delete([]byte)      {}
func (readOnlyBatch) Clear(Extent)       {}
func (readOnlyBatch) Commit(bool) error  { return pebble.ErrReadOnly }

// lockedIter is an iterator of a read-only engine. It holds a read lock until it is closed, so
// that EnableWrites cannot reopen the engine beneath it.
type lockedIter struct {
	Iterator
	unlock func()
}

func (it lockedIter) Close() error {
	defer it.unlock()
	return it.Iterator.Close()
}

// failedIter is an iterator that could not be opened.
type failedIter struct{ err error }

func (failedIter) SetBounds(_, _ []byte)           {}
func (failedIter) SeekGE([]byte) bool              { return false }
func (failedIter) SeekPrefixGE([]byte) bool        { return false }
func (failedIter) SeekLT([]byte) bool              { return false }
func (failedIter) Next() bool                      { return false }
func (failedIter) Prev() bool                      { return false }
func (failedIter) Key() []byte                     { return nil }
func (failedIter) Peek() (int, byte)               { return 0, 0 }
func (failedIter) ValueFile() uint64               { return 0 }
func (failedIter) Steps() int64                    { return 0 }
func (it failedIter) ValueAndErr() ([]byte, error) { return nil, it.err }
func (it failedIter) Error() error                 { return it.err }
func (it failedIter) Close() error                 { return it.err }
