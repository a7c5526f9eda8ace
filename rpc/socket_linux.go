//go:build !race

package rpc

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"google.golang.org/grpc/mem"
)

// socket is a TCP connection whose reads and writes bypass Go's accounting of system calls.
//
// Its descriptor never blocks, so the scheduler need not hear of them. When it does, an idle
// process wakes its monitor thread for each, which costs more than a small frame's whole trip.
// The race detector learns of the order of events from that accounting, so its builds keep it.
//
// One goroutine may read while another writes.
type socket struct {
	net.Conn
	raw syscall.RawConn
}

// newSocket wraps a TCP connection.
func newSocket(conn net.Conn) net.Conn {
	raw, _ := conn.(*net.TCPConn).SyscallConn() // it fails only for a nil connection
	return &socket{Conn: conn, raw: raw}
}

// transfer makes one read or write system call.
func transfer(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno == 0 {
			return int(n), 0
		}
		if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

func (s *socket) Write(p []byte) (written int, err error) {
	var errno syscall.Errno
	err = s.raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; errno == 0 && written < len(p); {
			var n int
			n, errno = transfer(syscall.SYS_WRITE, fd, p[written:])
			written += n
		}
		return errno != syscall.EAGAIN
	})
	if err == nil && errno != 0 {
		err = s.failure("write", errno)
	}
	return written, err
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return s.receive(func(fd uintptr) (int, syscall.Errno) { return transfer(syscall.SYS_READ, fd, p) })
}

// ReadOnReady is how gRPC reads a connection, if it can, so that an idle one holds no buffer.
func (s *socket) ReadOnReady(size int, pool mem.BufferPool) (buffer *[]byte, n int, err error) {
	n, err = s.receive(func(fd uintptr) (int, syscall.Errno) {
		buffer = pool.Get(size)
		n, errno := transfer(syscall.SYS_READ, fd, *buffer)
		if n == 0 {
			pool.Put(buffer)
			buffer = nil
		}
		return n, errno
	})
	return buffer, n, err
}

// receive calls read whenever the descriptor is ready, until that finds bytes or fails.
func (s *socket) receive(read func(fd uintptr) (int, syscall.Errno)) (n int, err error) {
	var errno syscall.Errno
	err = s.raw.Read(func(fd uintptr) (done bool) {
		n, errno = read(fd)
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, s.failure("read", errno)
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

// failure returns the error that package net would.
func (s *socket) failure(op string, errno syscall.Errno) error {
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
