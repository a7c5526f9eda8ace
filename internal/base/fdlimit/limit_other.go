//go:build !unix

package fdlimit

import "math"

// Limit returns how many descriptors the process may have. Only Unix has such a limit.
func Limit() int { return math.MaxInt32 }
