package store

import "golang.org/x/sys/windows"

func identify(fd uintptr) (fileID, error) {
	var info windows.ByHandleFileInformation
	err := windows.GetFileInformationByHandle(windows.Handle(fd), &info)
	return fileID{
		inode:   uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow),
		birth:   uint64(info.CreationTime.Nanoseconds()),
		changed: uint64(info.LastWriteTime.Nanoseconds()),
	}, err
}
