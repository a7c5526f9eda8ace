package main

import (
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// childAttributes keeps Ctrl-C from reaching a node while calls are under way, and
// has the node die with this process even after kill -9.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// cpuSeconds returns the processor time that a process has used, or zero if it is gone.
func cpuSeconds(pid int) float64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, err := process.Stat()
	if err != nil {
		return 0
	}
	return stat.CPUTime()
}

// peakBytes returns the most memory that a process has had resident, or zero if it is gone.
func peakBytes(pid int) uint64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return status.VmHWM
}

// hardware describes the processor and the memory, to follow a count of cores.
func hardware() (text string) {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := proc.CPUInfo(); len(cpus) > 0 && cpus[0].ModelName != "" {
			text = " of " + cpus[0].ModelName
		}
		if memory, _ := proc.Meminfo(); memory.MemTotalBytes != nil {
			text += fmt.Sprint(", ", humanize.IBytes(*memory.MemTotalBytes), " of memory")
		}
	}
	return text
}

func inMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && (uint32(fs.Type) == unix.TMPFS_MAGIC || uint32(fs.Type) == unix.RAMFS_MAGIC)
}
