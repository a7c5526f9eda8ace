//go:build !linux

package fdlimit

// isSilent cannot tell here, so every connection gets the longer grace.
func isSilent(uintptr) bool { return false }
