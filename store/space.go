package store

import "fmt"

// DefaultReserveBytes is the default reserve, on a disk at least four times as large.
const DefaultReserveBytes = 1 << 30

// Space is the state of the disk beneath an engine.
type Space struct {
	Free int64
	// Reserve is the part of Free that is kept for deleting, compacting and restarting.
	Reserve int64
}

// Tight reports whether the free space is less than twice the reserve.
func (s Space) Tight() bool { return s.Free < 2*s.Reserve }

// measureSpace measures the disk of a directory. A zero reserve takes the default.
func measureSpace(d directory, reserve int64) (Space, error) {
	usage, err := d.fs.GetDiskUsage(d.join(engineDir))
	if err != nil {
		return Space{}, fmt.Errorf("cannot measure the free space of the data directory: %w", err)
	}
	s := Space{Free: int64(usage.AvailBytes), Reserve: reserve}
	if s.Reserve == 0 {
		s.Reserve = min(DefaultReserveBytes, int64(usage.TotalBytes/4))
	}
	return s, nil
}
