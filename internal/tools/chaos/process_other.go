//go:build !linux

package chaos

import "syscall"

// Only Linux can promise that no node, paused or not, outlives a run that is killed.
const (
	supported           = false
	sigPause, sigResume = syscall.Signal(0), syscall.Signal(0)
)

func attributes() *syscall.SysProcAttr { return nil }
