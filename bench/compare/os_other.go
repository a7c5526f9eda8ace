//go:build !linux

package main

import "syscall"

// Only Linux is asked about its processes and file systems.

func childAttributes() *syscall.SysProcAttr { return nil }

func cpuSeconds(int) float64 { return 0 }

func peakBytes(int) uint64 { return 0 }

func hardware() string { return "" }

func inMemory(string) bool { return false }
