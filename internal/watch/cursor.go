package watch

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// ErrBadCursor is the error of a cursor from which a watch cannot go on.
var ErrBadCursor = errors.New("bad cursor")

func badCursor(why string) error { return fmt.Errorf("%w: %w: %s", kv.ErrInvalid, ErrBadCursor, why) }

var errEpochEnded = badCursor("the cluster has been recovered or restored since, so its data no longer follows from its changes; start again from the present contents")

// cursorFormat is the first byte of a cursor. Users store cursors, so a format never changes.
const cursorFormat = 1

// cursorText is strict, so that no two texts stand for one cursor.
var cursorText = base64.RawURLEncoding.Strict()

// cursor is what a watcher has seen.
type cursor struct {
	cluster kv.ClusterID
	epoch   kv.Epoch
	span    uint64 // a hash
	// initial is set while the contents at after.TS are being delivered. They have come up to after.Key.
	initial bool
	after   kv.ChangeID
}

func hashSpan(span kv.Span) uint64 {
	return xxhash.Sum64(append(wire.AppendUint(nil, uint64(len(span.Start))), string(span.Start)+string(span.End)...))
}

// String returns the cursor as users keep it: its fields and their checksum, in base64.
func (c *cursor) String() string {
	b := append(make([]byte, 0, 96), cursorFormat)
	b = wire.AppendFixed(b, c.cluster)
	b = wire.AppendUint(b, c.epoch.Fenced)
	b = wire.AppendUint(b, c.epoch.Restores)
	b = wire.AppendFixed(b, c.span)
	b = wire.AppendBool(b, c.initial)
	b = c.after.Append(b)
	b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	return cursorText.EncodeToString(b)
}

// parseCursor undoes String.
func parseCursor(text string) (cursor, error) {
	altered := badCursor(kv.Quote([]byte(text)) + " is not a cursor, or has been altered")
	b, err := cursorText.DecodeString(text)
	end := len(b) - crc32.Size
	if err != nil || end < 1 || b[0] != cursorFormat || binary.BigEndian.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]) {
		return cursor{}, altered
	}
	r := wire.NewReader(b[1:end])
	c := cursor{
		cluster: kv.ClusterID(r.Fixed()),
		epoch:   kv.Epoch{Fenced: r.Uint(), Restores: r.Uint()},
		span:    r.Fixed(),
		initial: r.Bool(),
		after:   kv.ReadChangeID(r),
	}
	if r.Err() != nil || c.after.TS.Oracle == 0 || len(c.after.Key) > kv.MaxKeySize {
		return cursor{}, altered
	}
	return c, nil
}

// checkResumable refuses a cursor unless a watch that would otherwise start at now can go on from it.
func (c *cursor) checkResumable(now *cursor) error {
	switch {
	case c.cluster != now.cluster:
		return badCursor(fmt.Sprintf("it is from cluster %v, and this is cluster %v", c.cluster, now.cluster))
	case c.span != now.span:
		return badCursor("it is from a watch of other keys; give the same bounds as then")
	case c.epoch != now.epoch:
		return errEpochEnded
	case !c.after.TS.Less(now.after.TS):
		return badCursor("it lies in the cluster's future")
	default:
		return nil
	}
}

// Timestamp returns the timestamp of the event that had a cursor.
func Timestamp(text string) (kv.Timestamp, error) {
	c, err := parseCursor(text)
	return c.after.TS, err
}
