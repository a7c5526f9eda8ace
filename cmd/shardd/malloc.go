//go:build cgo && linux

package main

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>

// Pebble allocates its block cache through C. Left alone, glibc takes twice the cache's size:
//
//   - Each thread gets an arena, and a freed block serves only its own arena. Goroutines
//     move between threads, so every arena grows to the most that it ever held.
//   - Large blocks are soon carved from the arenas too, where the holes that 4 MiB values
//     leave come to hundreds of megabytes.
//
// This must run before Go's runtime starts its threads, each of which takes an arena.
__attribute__((constructor)) static void tuneMalloc(void) {
	if (getenv("MALLOC_ARENA_MAX") == NULL) {
		mallopt(M_ARENA_MAX, 2);
	}
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
}
#endif
*/
import "C"
