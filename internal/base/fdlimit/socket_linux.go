package fdlimit

import "golang.org/x/sys/unix"

// isSilent reports whether a socket has never received a byte.
func isSilent(fd uintptr) bool {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.Bytes_received == 0
}
