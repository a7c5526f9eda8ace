package rpc

import (
	"errors"
	"fmt"
	"time"
)

// ErrTooManyClients refuses a stream for which a node has no memory or no descriptor.
var ErrTooManyClients = errors.New("this node has too many clients")

// FullPause is how long a client leaves a node alone after an ErrTooManyClients. There
// may be thousands like it, and each attempt costs the node a handshake.
const FullPause = 2 * time.Second

// pauseAfter returns how long calls fail at once after a dial has failed with err.
func pauseAfter(err error) time.Duration {
	if errors.Is(err, ErrTooManyClients) {
		return FullPause
	}
	return redialPause
}

// operatorStreams is how far operators may take a node past its limit on clients.
const operatorStreams = 16

// clientLimit bounds the streams of clients. Those of the cluster's nodes do not count.
type clientLimit struct {
	streams int
	// resource names what sets the limit.
	resource string
}

func newClientLimit(queueBytes, descriptors int) clientLimit {
	byMemory := max(queueBytes>>14, 64)
	if descriptors > 0 && descriptors < byMemory {
		return clientLimit{descriptors, "limit on file descriptors (ulimit -n, LimitNOFILE)"}
	}
	return clientLimit{byMemory, "--memory"}
}

// check refuses another stream, if there are as many as there may be.
func (l clientLimit) check(streams int, operator bool) error {
	if streams < l.streams || (operator && streams < l.streams+operatorStreams) {
		return nil
	}
	return fmt.Errorf("%w: its %s allows %d; raise that, or share one router.DB among a program's callers", ErrTooManyClients, l.resource, l.streams)
}
