package rowcache

import "golang.org/x/sys/unix"

// allocate keeps a large cache from the garbage collector, which would let garbage
// grow in proportion to it. The memory around each of the sparse offsets is taken in small pages.
func allocate(size int, sparse []int) (memory []byte, free func(), err error) {
	if size < 1<<20 {
		return make([]byte, size), func() {}, nil
	}
	if memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE); err != nil {
		return nil, nil, err
	}
	// Lookups land at random, so with small pages each also misses the TLB. It is only advice.
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	page := unix.Getpagesize()
	for _, offset := range sparse {
		_ = unix.Madvise(memory[offset-offset%page:][:1], unix.MADV_NOHUGEPAGE)
	}
	return memory, func() { _ = unix.Munmap(memory) }, nil
}
