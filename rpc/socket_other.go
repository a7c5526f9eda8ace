//go:build !linux || race

package rpc

import "net"

// newSocket leaves a connection as it is. See socket_linux.go.
func newSocket(conn net.Conn) net.Conn { return conn }
