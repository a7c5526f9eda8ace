//go:build !cgo

package memory

const blocksInHeap = true
