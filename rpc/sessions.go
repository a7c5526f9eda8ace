package rpc

import "sync"

// sessionTable keeps each client's calls in order across its streams, and bounds the number
// of clients. It is safe for concurrent use.
type sessionTable struct {
	handle func([]Call)
	limit  clientLimit

	mu            sync.Mutex
	clientStreams int
	byID          map[SessionID]*session
}

// session lives while any stream of its client does.
type session struct {
	streams int
	lastSeq uint64
}

func (t *sessionTable) addStream(id SessionID, isClient, isOperator bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isClient {
		if err := t.limit.check(t.clientStreams, isOperator); err != nil {
			return err
		}
		t.clientStreams++
	}
	if t.byID[id] == nil {
		t.byID[id] = &session{}
	}
	t.byID[id].streams++
	return nil
}

func (t *sessionTable) removeStream(id SessionID, isClient bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isClient {
		t.clientStreams--
	}
	t.byID[id].streams--
	if t.byID[id].streams == 0 {
		delete(t.byID, id)
	}
}

// dispatch passes a frame's calls to the handler, unless the frame is late or repeated. If
// clientRights is set, it refuses the calls that only nodes may make.
func (t *sessionTable) dispatch(id SessionID, seq uint64, calls []Call, clientRights bool) (handled bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if seq <= t.byID[id].lastSeq {
		return false
	}
	t.byID[id].lastSeq = seq
	if clientRights {
		calls = refuseNodeOnly(calls)
	}
	t.handle(calls) // under the lock, or another stream's later frame could overtake this one
	return true
}
