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
func build(ctx context.Context, name, dir string) error {
	s := systems[name]
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", s.module)
	list.Stderr = os.Stderr
	source, err := list.Output()
	if err != nil {
		return fmt.Errorf("cannot find the source of %s (%w); run `go run -C bench/compare .` from the repository's root", name, err)
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(source)), "-o", filepath.Join(dir, name), s.pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // lets it remove its own files
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building %s: %w", name, err)
	}
	return nil
}
