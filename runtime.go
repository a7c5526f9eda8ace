package shardd

import (
	"github.com/shardd/shardd/internal/base/nonblocking"
	"github.com/shardd/shardd/internal/base/sched"
)

// exitingRuntime runs a node's tasks so that a panic ends the process, whether or not
// standard error is being read.
type exitingRuntime struct{ sched.Real }

func (exitingRuntime) Go(task func()) {
	go func() {
		defer nonblocking.ExitOnPanic()
		task()
	}()
}
