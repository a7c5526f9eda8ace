package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/wire"
)

// Pebble treats a bad record in its MANIFEST or its newest write-ahead log as the end of the
// file, since a crash can leave a torn write there. The inventory tells corruption from a torn
// write. It stores the synced length of each such file and a checksum of those bytes, so a fault
// within that length is damage, and one beyond it is a torn tail.
//
// The INVENTORY file has three slots, and the valid one with the highest sequence number is
// current. The last slot is overwritten after every sync of the engine but is not synced itself,
// so it is exact after a process crash, and may be old or torn after a power loss. The few
// changes that must be durable alternate between the other two slots, so one of those is always
// intact.

const (
	slotBytes      = 16 << 10
	slotHeader     = 8 // a checksum, and the length of the contents
	volatileSlot   = 2
	inventoryBytes = 3 * slotBytes
	// These keep an inventory within its slot.
	mostSyncedFiles = 200
	mostDamages     = 8
	longestCause    = 512
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// inventory is what a data directory knows about its own files. While the engine is open for
// writing, the recorder's mutex guards it.
type inventory struct {
	sequence uint64
	format   uint64
	// origin identifies the files in which this inventory was written. In a copy of the
	// directory, the files have another identity.
	origin origin
	// formatChanged is the ctime of FORMAT. It is set while the engine is open, and so also
	// after a crash. A backup taken in that time and restored in place would have a matching
	// origin, so only this field reveals the restore.
	formatChanged uint64
	copied        bool
	// damages is what was found while the engine was open, the latest last.
	damages []damage
	files   []syncedFile
}

// syncedFile is the durable prefix of a file in the engine's directory.
type syncedFile struct {
	name     string
	length   uint64
	checksum uint32
}

// appendSlot encodes the inventory into b, which is empty.
func (inv *inventory) appendSlot(b []byte) []byte {
	b = append(b, make([]byte, slotHeader)...)
	b = wire.AppendUint(b, inv.format)
	b = wire.AppendUint(b, inv.sequence)
	for _, id := range inv.origin {
		b = wire.AppendUint(wire.AppendUint(b, id.inode), id.birth)
	}
	b = wire.AppendUint(b, inv.formatChanged)
	b = wire.AppendBool(b, inv.copied)
	b = wire.AppendUint(b, uint64(min(len(inv.damages), mostDamages)))
	for _, d := range inv.damages[max(0, len(inv.damages)-mostDamages):] {
		b = wire.AppendBytes(b, []byte(d.file))
		b = wire.AppendBytes(b, []byte(d.cause[:min(len(d.cause), longestCause)]))
	}
	for _, f := range inv.files[max(0, len(inv.files)-mostSyncedFiles):] {
		b = wire.AppendBytes(b, []byte(f.name))
		b = wire.AppendUint(wire.AppendUint(b, f.length), uint64(f.checksum))
	}
	binary.BigEndian.PutUint32(b[4:], uint32(len(b)-slotHeader))
	binary.BigEndian.PutUint32(b, crc32.Checksum(b[4:], castagnoli))
	return b
}

func decodeSlot(slot []byte) (inv inventory, ok bool) {
	end := slotHeader + int64(binary.BigEndian.Uint32(slot[4:]))
	if end > slotBytes || binary.BigEndian.Uint32(slot) != crc32.Checksum(slot[4:end], castagnoli) {
		return inv, false
	}
	r := wire.NewReader(slot[slotHeader:end])
	inv.format = r.Uint()
	inv.sequence = r.Uint()
	for i := range inv.origin {
		inv.origin[i] = fileID{inode: r.Uint(), birth: r.Uint()}
	}
	inv.formatChanged = r.Uint()
	inv.copied = r.Bool()
	for range r.Count(2) {
		inv.damages = append(inv.damages, damage{file: string(r.Bytes()), cause: string(r.Bytes())})
	}
	for r.More() {
		inv.files = append(inv.files, syncedFile{name: string(r.Bytes()), length: r.Uint(), checksum: uint32(r.Uint())})
	}
	return inv, r.Err() == nil
}

// readInventory returns a directory's inventory, with copied set if it was written elsewhere.
func (d directory) readInventory() (inv inventory, err error) {
	f, err := d.fs.Open(d.join(inventoryFile))
	if err != nil {
		return inv, asDamage(inventoryFile, err)
	}
	defer func() { _ = f.Close() }()
	slots, err := io.ReadAll(io.LimitReader(f, inventoryBytes))
	if err != nil {
		return inv, err
	}
	if len(slots) < inventoryBytes {
		return inv, damagef(inventoryFile, "has %d of its %d bytes", len(slots), inventoryBytes)
	}
	for ; len(slots) > 0; slots = slots[slotBytes:] {
		if other, ok := decodeSlot(slots[:slotBytes]); ok && other.sequence > inv.sequence {
			inv = other
		}
	}
	if inv.sequence == 0 {
		return inv, damagef(inventoryFile, "fails its checksums")
	}
	here, err := originOf(d, f)
	inv.copied = inv.copied || !inv.origin.matches(here)
	if err != nil || inv.formatChanged == 0 {
		return inv, err
	}
	changed, err := formatChangedAt(d)
	inv.copied = inv.copied || changed != inv.formatChanged
	return inv, err
}

// createInventory replaces a directory's inventory with a new file, and returns that file open.
// The new file has a new inode, so the origin in any earlier copy no longer matches, even if
// that copy is written over this directory's files.
func (d directory) createInventory(inv *inventory) (_ vfs.File, err error) {
	f, err := d.fs.Create(d.join(inventoryTemp), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = f.Close()
		}
	}()
	if f.Fd() != vfs.InvalidFd { // Pebble's file systems have no modes
		if err := os.Chmod(d.join(inventoryTemp), 0o600); err != nil {
			return nil, err
		}
	}
	inv.origin, err = originOf(d, f)
	if err != nil {
		return nil, err
	}
	inv.format = FormatVersion
	inv.formatChanged = 0
	inv.sequence++
	slots := make([]byte, inventoryBytes)
	slot := inv.appendSlot(nil)
	for offset := 0; offset < inventoryBytes; offset += slotBytes {
		copy(slots[offset:], slot)
	}
	_, err = f.Write(slots)
	if err := cmp.Or(err, f.Sync()); err != nil {
		return nil, err
	}
	return f, d.rename(inventoryTemp, inventoryFile)
}

// verify checks that a file of the engine begins with what was synced.
func (d directory) verify(s syncedFile) error {
	name := engineFile(s.name)
	f, err := d.fs.Open(d.join(name))
	if err != nil {
		return asDamage(name, err)
	}
	defer func() { _ = f.Close() }()
	sum := crc32.New(castagnoli)
	n, err := io.CopyN(sum, f, int64(s.length))
	switch {
	case errors.Is(err, io.EOF):
		return damagef(name, "has %d bytes, and %d were synced", n, s.length)
	case err != nil:
		return err
	case sum.Sum32() != s.checksum:
		return damagef(name, "no longer holds the %d bytes that were synced", s.length)
	}
	return nil
}

// inventoryOf returns the inventory. A directory of format 1 has none, and is checked with
// checkForGaps instead.
func (d directory) inventoryOf(format int) (inventory, error) {
	inv, err := d.readInventory()
	if format == 1 && errors.Is(err, missing(inventoryFile)) {
		return inventory{}, checkForGaps(d)
	}
	return inv, err
}

// check returns the first damage that an inventory records or reveals.
func (d directory) check(inv inventory) error {
	for _, found := range inv.damages {
		// A compaction or a snapshot may have deleted the damaged file since.
		if remains, err := d.has(found.file); remains || err != nil {
			return cmp.Or[error](err, found)
		}
	}
	for _, f := range inv.files {
		if err := d.verify(f); err != nil {
			return err
		}
	}
	return nil
}
