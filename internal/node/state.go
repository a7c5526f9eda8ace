package node

import (
	"errors"
	"fmt"
	"sync/atomic"
)

var errNoCluster = errors.New("the node belongs to no cluster yet")

// servingState says whether a node serves yet, and if not, why. Any goroutine may use it.
type servingState struct {
	identity *identity
	// server is set once, when the node belongs to a cluster and may serve.
	server atomic.Pointer[server]
	// waitingFor is why the node's peers have not let it serve yet.
	waitingFor atomic.Pointer[string]
}

func (s *servingState) serving() bool { return s.server.Load() != nil }

func (s *servingState) whyNotServing() error {
	id := s.identity.current().Node
	switch reason := s.waitingFor.Load(); {
	case id == 0:
		return errNoCluster
	case reason == nil:
		return fmt.Errorf("node %d is starting", id)
	default:
		return fmt.Errorf("node %d is not serving yet: %s", id, *reason)
	}
}
