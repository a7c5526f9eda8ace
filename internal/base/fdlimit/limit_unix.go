//go:build unix

package fdlimit

import (
	"math"
	"syscall"
)

// Limit returns how many descriptors the process may have. Go's runtime has already
// raised the soft limit to the hard one.
func Limit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only on bad arguments
	return int(min(limit.Cur, math.MaxInt32))
}
