package sim

import (
	"cmp"

	"github.com/shardd/shardd/store"
)

const diskReserve = 64 << 10

// used returns the size of all that the disk holds.
func (d *disk) used() (bytes int64) {
	d.visible.Scan(func(p pair) bool {
		bytes += int64(len(p.key) + len(p.value))
		return true
	})
	return bytes
}

// space fails the run if a node has gone through its reserve.
func (d *disk) space() (store.Space, error) {
	s := store.Space{Free: cmp.Or(d.free, 1<<40), Reserve: diskReserve}
	if d.capacity > 0 {
		s.Free = d.capacity - d.used()
		if s.Free < 0 {
			d.w.failf("a disk of %d bytes has overflowed by %d", d.capacity, -s.Free)
		}
	}
	return s, nil
}
