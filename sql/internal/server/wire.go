package server

import (
	"encoding/binary"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dolthub/vitess/go/mysql"
)

const headerSize = 4

// wire is a connection beneath the protocol library. It times the client out, and sends
// the two packets that the library has no call for: an error after some rows, and the
// answer to a reset with the session's flags.
//
// Only the connection's goroutine uses it, but for the timeouts, which that of a cursor sets too.
type wire struct {
	net.Conn
	// idle hangs up on a client that has gone quiet.
	idle                      *time.Timer
	idleTimeout, writeTimeout atomic.Int64

	// header is as much as has been sent of the next packet's header, and remaining is the
	// bytes of the current packet's payload that have not been.
	header    []byte
	remaining int
	// continued is set if the last packet was of the greatest size, so that the next is more of it.
	continued bool

	// replacement, unless nil, is the payload to send for the next one that starts with marker.
	replacement []byte
	marker      byte
	held        []byte
}

// replaceOK sends flags with the next OK packet.
func (w *wire) replaceOK(flags uint16) {
	w.marker = mysql.OKPacket
	w.replacement = append(binary.LittleEndian.AppendUint16([]byte{mysql.OKPacket, 0, 0}, flags), 0, 0)
}

// replaceEOF ends the rows that are being sent with an error.
func (w *wire) replaceEOF(err *mysql.SQLError) {
	w.marker = mysql.EOFPacket
	w.replacement = append(binary.LittleEndian.AppendUint16([]byte{mysql.ErrPacket}, uint16(err.Num)), "#"+err.State+err.Message...)
}

func (w *wire) Write(data []byte) (int, error) {
	w.idle.Reset(time.Duration(w.idleTimeout.Load()))
	if err := w.SetWriteDeadline(time.Now().Add(time.Duration(w.writeTimeout.Load()))); err != nil {
		return 0, err
	}
	if w.replacement == nil {
		return w.send(data)
	}
	w.held = append(w.held, data...)
	for len(w.held) > 0 {
		next := w.takeHeld()
		if next == nil {
			break
		}
		if _, err := w.send(next); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// takeHeld returns the next held bytes that can be sent, or nil if more must be seen first.
func (w *wire) takeHeld() []byte {
	size := len(w.held)
	switch {
	case w.replacement == nil:
	case w.remaining > 0:
		size = min(size, w.remaining)
	case len(w.header) > 0:
		size = 1
	case size < headerSize || size < headerSize+payloadSize(w.held):
		return nil
	default:
		size = headerSize + payloadSize(w.held)
		if !w.continued && size > headerSize && size < mysql.MaxPacketSize && w.held[headerSize] == w.marker {
			header := binary.LittleEndian.AppendUint32(nil, uint32(len(w.replacement))|uint32(w.held[3])<<24)
			packet := slices.Concat(header, w.replacement)
			w.held, w.replacement = w.held[size:], nil
			return packet
		}
	}
	next := w.held[:size]
	w.held = w.held[size:]
	return next
}

// send writes data, and keeps track of where its packets end.
func (w *wire) send(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if w.remaining > 0 {
			n := min(w.remaining, len(rest))
			w.remaining, rest = w.remaining-n, rest[n:]
			continue
		}
		n := min(headerSize-len(w.header), len(rest))
		w.header, rest = append(w.header, rest[:n]...), rest[n:]
		if len(w.header) == headerSize {
			w.remaining, w.header = payloadSize(w.header), w.header[:0]
			w.continued = w.remaining == mysql.MaxPacketSize
		}
	}
	return w.Conn.Write(data)
}

func payloadSize(header []byte) int {
	return int(binary.LittleEndian.Uint32(header) & mysql.MaxPacketSize)
}
