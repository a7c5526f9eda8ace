package store

import "golang.org/x/sys/unix"

func identify(fd uintptr) (fileID, error) {
	var stat unix.Statx_t
	if err := unix.Statx(int(fd), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat); err != nil {
		return fileID{}, err
	}
	id := fileID{inode: stat.Ino}
	if stat.Mask&unix.STATX_BTIME != 0 {
		id.birth = uint64(stat.Btime.Sec)*1e9 + uint64(stat.Btime.Nsec)
	}
	return id, nil
}
