package chaos

import "syscall"

const (
	supported = true
	sigPause  = syscall.SIGSTOP
	sigResume = syscall.SIGCONT
)

// attributes keeps a terminal's signals from a node, and has it die with this process.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
