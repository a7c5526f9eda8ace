package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// build compiles a system into dir without cgo, as both are released.
func build(ctx context.Context, s system, dir string) error {
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", s.module)
	list.Stderr = os.Stderr
	source, err := list.Output()
	if err != nil {
		return fmt.Errorf("cannot find the source of %s (%w); from the repository's root, run: go run -C bench/compare .", s.name, err) //nolint:staticcheck // the dot is an argument
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(source)), "-o", filepath.Join(dir, s.name), s.pkg)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // lets it remove its own files
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building %s: %w", s.name, err)
	}
	return nil
}
