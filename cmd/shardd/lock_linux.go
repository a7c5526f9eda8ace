package main

import "syscall"

// diesWithParent keeps a command from running on without its lease, after this process is killed.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
