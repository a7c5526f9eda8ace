//go:build cgo

package memory

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void mapFrom(int bytes) { mallopt(M_MMAP_THRESHOLD, bytes); }
#else
static void mapFrom(int bytes) {}
#endif
*/
import "C"

// With cgo, Pebble allocates its cache through C.
const blocksInHeap = false

// ReturnLargeBlocks makes the process give a large block back to the system when it is freed.
// Left alone, glibc soon carves those from each thread's arena, where the holes
// that 4 MiB values leave come to hundreds of megabytes.
func ReturnLargeBlocks() { C.mapFrom(256 << 10) }
