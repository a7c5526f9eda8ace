package nonblocking

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"
)

// draining is the set of the process's queues that hold entries.
var draining sync.Map

// Exit ends the process with a status. It first gives every Handler a second to empty
// its queue, and then standard error a second to take message as a line.
func Exit(status int, message string) {
	deadline := time.Now().Add(stallTimeout)
	for q := range draining.Range {
		q.(*queue).flush(time.Until(deadline))
	}
	time.AfterFunc(stallTimeout, func() { os.Exit(status) })
	fmt.Fprintln(os.Stderr, message)
	os.Exit(status)
}

// ExitOnPanic, when deferred, turns a panic into an Exit with the runtime's status and
// the stack. The runtime would lose the queued records, and then wait for standard
// error with every goroutine stopped, so that no supervisor would see the process end.
func ExitOnPanic() {
	if cause := recover(); cause != nil {
		Exit(2, fmt.Sprintf("panic: %v\n\n%s", cause, debug.Stack()))
	}
}
