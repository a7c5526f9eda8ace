//go:build cgo

package memory

// With cgo, Pebble allocates its cache through C.
const blocksInHeap = false
