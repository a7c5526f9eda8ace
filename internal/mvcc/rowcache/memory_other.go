//go:build !linux

package rowcache

func allocate(size int, _ []int) (memory []byte, free func(), err error) {
	return make([]byte, size), func() {}, nil
}
