package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// commandLine is a client whose puts and gets each run the shardd command, as a script's do.
type commandLine struct {
	shardd
	binary string
}

func (c commandLine) Put(ctx context.Context, key, value []byte) error {
	_, err := c.run(ctx, "put", key, value)
	return err
}

func (c commandLine) Get(ctx context.Context, key []byte) ([]byte, error) {
	return c.run(ctx, "get", key, nil)
}

func (c commandLine) run(ctx context.Context, command string, key, input []byte) ([]byte, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, c.binary, command, "--addr", strings.Join(c.addrs, ","), "--", string(key))
	cmd.Env = cleanEnvironment()
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &complaint
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("shardd %s: %w: %s", command, err, &complaint)
	}
	return printed, nil
}
