package nonblocking

import (
	"fmt"
	"os"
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
