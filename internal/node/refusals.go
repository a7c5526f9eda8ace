package node

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/rpc"
)

// maxLoggedCauses bounds what a refusalLog remembers.
const maxLoggedCauses = 256

// refusalLog logs the refusals between this node and others. They are retried many times
// a second, so it logs each cause once. Any goroutine may use it.
type refusalLog struct {
	log    *slog.Logger
	mu     sync.Mutex
	logged map[string]bool
}

// outgoing logs an error if no retry will cure it, as with a mismatch of builds or of TLS.
func (l *refusalLog) outgoing(err error) {
	if errors.Is(err, api.ErrRefused) {
		l.warn("cannot connect to a node", err)
	}
}

// otherCluster logs a stream from a node of another cluster. A node that has lost its
// directory, and has been started without a join list, has no other sign of what it has done.
func (l *refusalLog) otherCluster(h rpc.Hello) {
	if h.From.Node != 0 {
		l.warn("refused a node", fmt.Errorf(
			"%s, of cluster %v, expects its node %d here. If this is that node on a new directory, empty the directory and start it with --join",
			h.From.Addr, h.Cluster, h.To))
	}
}

func (l *refusalLog) warn(message string, cause error) {
	if l.isNew(cause.Error()) {
		l.log.Warn(message, "cause", cause)
	}
}

func (l *refusalLog) isNew(cause string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logged[cause] {
		return false
	}
	if l.logged == nil || len(l.logged) == maxLoggedCauses {
		l.logged = map[string]bool{}
	}
	l.logged[cause] = true
	return true
}
