package store

import "golang.org/x/sys/unix"

func identify(fd uintptr) (fileID, error) {
	var stat unix.Statx_t
	if err := unix.Statx(int(fd), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME|unix.STATX_CTIME, &stat); err != nil {
		return fileID{}, err
	}
	id := fileID{inode: stat.Ino, changed: uint64(stat.Ctime.Sec)*1e9 + uint64(stat.Ctime.Nsec)}
	if stat.Mask&unix.STATX_BTIME != 0 {
		id.birth = uint64(stat.Btime.Sec)*1e9 + uint64(stat.Btime.Nsec)
	}
	return id, nil
}
