package node

import (
	"log/slog"
	"sync"
)

// maxLoggedCauses bounds what an onceLog remembers.
const maxLoggedCauses = 256

// onceLog logs each cause once, for failures that are retried many times a second.
// Any task may use it.
type onceLog struct {
	mu     sync.Mutex
	logged map[string]bool
}

func (o *onceLog) warn(log *slog.Logger, message string, cause error) {
	if o.isNew(cause.Error()) {
		log.Warn(message, "cause", cause)
	}
}

func (o *onceLog) isNew(cause string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.logged[cause] {
		return false
	}
	if o.logged == nil || len(o.logged) == maxLoggedCauses {
		o.logged = map[string]bool{}
	}
	o.logged[cause] = true
	return true
}
