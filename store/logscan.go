package store

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math/bits"
	"strings"
)

// Pebble's reader of write-ahead logs stops at the first bad byte. The reader in this file goes on
// with the next intact chunk, so that shardd salvage loses only one batch to a flipped bit.
//
// A log or a MANIFEST is a series of 32 KiB blocks, and a record is one or more chunks, none of
// which crosses a block. A chunk's header is a checksum (4 bytes), the payload's length (2) and
// the chunk's type (1). In a write-ahead log the header also has the log's number (4), and
// perhaps a synced offset (8).
//
// The functions here keep no state. They run on the goroutine that opens or salvages a
// directory.

const (
	logBlockBytes = 32 << 10
	// checksumMask is what Pebble adds to a rotated CRC.
	checksumMask = 0xa282ead8
	// noLog stands in for the number of a log when the file is a MANIFEST.
	noLog = 0
)

// headerBytes has the size of the header of chunk types 1 to 4, 5 to 8 and 9 to 12. The four
// types of each size are a whole record, and a first, a middle and a last chunk.
var headerBytes = [...]int{7, 11, 19}

// The positions of a chunk in its record, in the order of those types.
const (
	wholeChunk = 0
	firstChunk = 1
	lastChunk  = 3
)

type chunk struct {
	size        int // with the header
	payload     []byte
	first, last bool
}

// decodeChunk decodes the chunk at the start of b, if a whole one of this log is there.
// A recycled file also holds chunks of older logs.
func decodeChunk(b []byte, log uint32) (c chunk, ok bool) {
	if len(b) < headerBytes[0] || b[6] == 0 || int(b[6]) > 4*len(headerBytes) {
		return c, false
	}
	header := headerBytes[(b[6]-1)/4]
	position := (b[6] - 1) % 4
	c.size = header + int(binary.LittleEndian.Uint16(b[4:]))
	if c.size > len(b) {
		return c, false
	}
	owner := uint32(noLog)
	if header > headerBytes[0] {
		owner = binary.LittleEndian.Uint32(b[7:])
	}
	if owner != log {
		return c, false
	}
	c.payload = b[header:c.size]
	c.first = position == wholeChunk || position == firstChunk
	c.last = position == wholeChunk || position == lastChunk
	checksum := bits.RotateLeft32(crc32.Checksum(b[6:c.size], castagnoli), -15) + checksumMask
	return c, checksum == binary.LittleEndian.Uint32(b)
}

// logRecords yields each whole record of a log, and whether anything was skipped just before it.
func logRecords(data []byte, log uint32) iter.Seq2[[]byte, bool] {
	return func(yield func(record []byte, afterGap bool) bool) {
		var (
			record            []byte
			inRecord, skipped bool
		)
		for at := 0; at < len(data); {
			blockEnd := at - at%logBlockBytes + logBlockBytes
			c, ok := decodeChunk(data[at:min(blockEnd, len(data))], log)
			if !ok {
				padding := blockEnd-at < headerBytes[2] && data[at] == 0
				if !padding {
					inRecord = false
					skipped = true
				}
				at++
				continue
			}
			at += c.size
			if c.first {
				record = nil
				inRecord = true
			}
			record = append(record, c.payload...)
			if inRecord && c.last {
				if !yield(record, skipped) {
					return
				}
				inRecord = false
				skipped = false
			}
		}
	}
}

// checkForGaps checks that no log or MANIFEST has a whole record after a bad one. It misses
// damage to a file's last record. No more can be checked in a directory of format 1, which
// has no inventory of its files.
func checkForGaps(d directory) error {
	names, err := d.fs.List(d.join(engineDir))
	if err != nil {
		return err
	}
	for _, name := range names {
		log := uint32(noLog)
		if strings.HasSuffix(name, logSuffix) {
			log = uint32(fileNumber(name))
		} else if name != currentManifest(names) {
			continue
		}
		data, err := d.readFile(engineFile(name))
		if err != nil {
			return err
		}
		for _, afterGap := range logRecords(data, log) {
			if afterGap {
				return damagef(engineFile(name), "has a bad record before its end")
			}
		}
	}
	return nil
}
