package rpc

import (
	"errors"
	"fmt"
	"time"
)

// ErrTooManyClients refuses a stream for which a node has no memory or no descriptor.
var ErrTooManyClients = errors.New("this node has too many clients")

// ClientLimitPause is how long a client waits to redial a node after an ErrTooManyClients.
// Thousands of clients may have been refused, and each attempt costs the node a handshake.
const ClientLimitPause = 2 * time.Second

// pauseAfter returns how long calls fail at once after a dial has failed with err.
func pauseAfter(err error) time.Duration {
	if errors.Is(err, ErrTooManyClients) {
		return ClientLimitPause
	}
	return redialPause
}

// operatorStreams is how many extra streams operators may open once a node is at its client
// limit.
const operatorStreams = 16

// clientLimit bounds the number of clients' streams. Streams from the cluster's nodes do not
// count. It never changes, so any task may use it.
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

// check refuses a new stream if the number already open has reached the limit.
func (l clientLimit) check(streams int, operator bool) error {
	if streams < l.streams || (operator && streams < l.streams+operatorStreams) {
		return nil
	}
	return fmt.Errorf("%w: its %s allows %d; raise that, or share one router.DB among a program's callers", ErrTooManyClients, l.resource, l.streams)
}
