package memory

import (
	"cmp"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Host is the limits on a process's memory, in bytes. A zero field means that no limit is known.
type Host struct {
	Cgroup, Machine int64
}

// ThisHost returns the limits of this process.
func ThisHost() Host {
	limit := func(source memlimit.Provider) int64 {
		bytes, _ := source() // zero if the limit cannot be read
		return int64(min(bytes, math.MaxInt64))
	}
	return Host{Cgroup: limit(memlimit.FromCgroup), Machine: limit(memlimit.FromSystem)}
}

// Limit is the most that the process can have.
func (h Host) Limit() int64 {
	return min(cmp.Or(h.Cgroup, math.MaxInt64), cmp.Or(h.Machine, math.MaxInt64))
}

// Shared returns the share of the host for a node that is embedded in another program.
func (h Host) Shared() Host { return Host{h.Cgroup / 2, h.Machine / 2} }

// defaultBudget leaves an eighth of a cgroup to the kernel, which charges it for sockets and
// dirty pages, and half of a machine to the page cache and other programs.
func (h Host) defaultBudget() int64 {
	share := Host{Cgroup: h.Cgroup - h.Cgroup/8, Machine: h.Machine / 2}
	return max(min(share.Limit(), Default), leastDefault)
}
