//go:build !cgo

package memory

const blocksInHeap = true

// ReturnLargeBlocks has nothing to do where the blocks are in Go's heap.
func ReturnLargeBlocks() {}
