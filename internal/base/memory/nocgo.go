//go:build !cgo

package memory

// Without cgo, Pebble allocates its cache in Go's heap.
const blocksInHeap = true
