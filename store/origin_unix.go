//go:build unix && !linux

package store

import "golang.org/x/sys/unix"

func identify(fd uintptr) (fileID, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(fd), &stat)
	return fileID{inode: uint64(stat.Ino), changed: uint64(stat.Ctim.Nano())}, err
}
