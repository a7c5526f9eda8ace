package main

import (
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// defaultTimerSlack is the kernel's. Any other value is an operator's choice, or our own.
	defaultTimerSlack = 50 * time.Microsecond
	// nodeTimerSlack is the precision that Go's timers have anyway while a process is idle.
	nodeTimerSlack = time.Millisecond
	// scarceProcessors is the most processors on which the larger slack has been seen to pay.
	scarceProcessors = 2
)

// raiseTimerSlack lets the kernel delay the process's timers by up to a millisecond, if
// processors are scarce. While a node syncs, Go's monitor thread polls as often as the slack
// allows, which by default takes an eighth of two processors.
//
// A thread can set only its own slack, and the monitor starts before main. So the program
// executes itself again, in the same process, and every thread inherits the new value. Call this
// on the main goroutine, before anything has had an effect. If it returns, nothing has changed.
func raiseTimerSlack() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || time.Duration(slack) != defaultTimerSlack || runtime.GOMAXPROCS(0) > scarceProcessors {
		return
	}
	program, err := os.Executable()
	if err != nil || setTimerSlack(nodeTimerSlack) != nil {
		return
	}
	_ = unix.Exec(program, os.Args, os.Environ()) // a node works with either slack
	_ = setTimerSlack(defaultTimerSlack)
}

func setTimerSlack(slack time.Duration) error {
	return unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
}
