//go:build !linux

package main

// raiseTimerSlack does nothing, since only Linux lets a process choose its timers' slack.
func raiseTimerSlack() {}
