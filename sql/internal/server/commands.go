package server

import (
	"bufio"
	"reflect"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// standIn is what the protocol library is given in the place of a statement to prepare.
const standIn = "BEGIN"

// commandReader passes a client's packets to the protocol library, and keeps from it what it cannot bear.
//
// The library reads a command of any size into memory. It also parses a statement to prepare
// before the handler sees it: that fails on syntax which only session.Dialect knows, and
// overflows the stack if the statement is deep enough. So the text is taken out here, and the
// library gets standIn, padded with spaces to the same length.
//
// A Read never goes past the end of a packet, so the library has handled each command before
// the next one is seen here.
type commandReader struct {
	in *bufio.Reader
	// remaining is the bytes of the current packet that have yet to be read, and the first
	// framing of them are not text.
	remaining, framing int
	// wraps is set if the next packet may have number zero without being a command, as
	// every 256th of an upload has.
	wraps bool
	// continued is set if the next packet is more of the current one, and size adds them up.
	continued bool
	size      int

	hiding bool
	text   []byte
}

// interpose puts a commandReader between a connection's buffer and the library. The library
// offers no seam above TLS, so its buffer is reached by reflection.
func interpose(conn *mysql.Conn) *commandReader {
	buffer := (*bufio.Reader)(reflect.ValueOf(conn).Elem().FieldByName("bufferedReader").UnsafePointer())
	r := &commandReader{in: new(*buffer)}
	*buffer = *bufio.NewReader(r)
	return r
}

func (r *commandReader) Read(data []byte) (int, error) {
	if r.remaining == 0 {
		if err := r.beginPacket(); err != nil {
			return 0, err
		}
	}
	n, err := r.in.Read(data[:min(len(data), r.remaining)])
	framing := min(r.framing, n)
	r.remaining -= n
	r.framing -= framing
	if r.hiding {
		r.hide(data[framing:n])
	}
	return n, err
}

// beginPacket looks at the next packet's header. If that fails it changes nothing, since a
// read that is interrupted by a deadline is tried again.
func (r *commandReader) beginPacket() error {
	header, err := r.in.Peek(headerSize)
	if err != nil {
		return err
	}
	size, number := payloadSize(header), header[headerSize-1]
	prepares := false
	if number == 0 && !r.wraps && size > len(standIn) {
		start, err := r.in.Peek(headerSize + 1)
		if err != nil {
			return err
		}
		prepares = start[headerSize] == mysql.ComPrepare
	}
	if r.continued && r.size > settings.MaxPacket { // The handler answers one that is only a little too large.
		return sqlerr.PacketTooLarge.New()
	}
	if !r.continued {
		r.size, r.hiding, r.text = 0, prepares, nil
	}
	r.remaining, r.framing = headerSize+size, headerSize
	if prepares {
		r.framing++
	}
	r.size += size
	r.continued = size == mysql.MaxPacketSize
	r.wraps = number == 255 && size > 0
	return nil
}

// hide moves part of a statement to r.text, and leaves the stand-in in its place.
func (r *commandReader) hide(part []byte) {
	unsent := standIn[min(len(r.text), len(standIn)):]
	r.text = append(r.text, part...)
	for i := copy(part, unsent); i < len(part); i++ {
		part[i] = ' '
	}
}

// toPrepare returns the statement that the client sent, given the one that the library read.
func (r *commandReader) toPrepare(read string) string {
	if !r.hiding { // It is shorter than the stand-in.
		return read
	}
	return string(r.text)
}
