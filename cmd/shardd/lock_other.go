//go:build !linux

package main

import "syscall"

// diesWithParent can ask for nothing: only Linux stops a process when its parent is killed.
func diesWithParent() *syscall.SysProcAttr { return nil }
