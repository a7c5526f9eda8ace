package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shardd/shardd/bench"
	"github.com/shardd/shardd/router"
)

var sharddSystem = system{name: "shardd", module: "github.com/shardd/shardd", pkg: "./cmd/shardd", start: startShardd}

// startShardd founds and splits a cluster as a user would, with default settings.
func startShardd(ctx context.Context, c *cluster, o options) (store, error) {
	addrs, err := freeAddrs(nodes)
	if err != nil {
		return nil, err
	}
	all := strings.Join(addrs, ",")
	for i, addr := range addrs {
		name := fmt.Sprint("node", i+1)
		if err := c.spawn(name, "start", "--dir", filepath.Join(c.dir, name), "--listen", addr, "--join", all); err != nil {
			return nil, err
		}
	}
	commands := [][]string{{"init"}}
	for cuts := range slices.Chunk(o.cuts, 1000) {
		commands = append(commands, append([]string{"split"}, cuts...))
	}
	for _, args := range commands {
		cmd := exec.CommandContext(ctx, c.binary, append(args, "--addr", all, "--timeout", startPatience.String())...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w: %s", args[0], err, out)
		}
	}
	db, err := router.Dial(ctx, addrs)
	if err != nil {
		return nil, err
	}
	s := bench.Shardd{DB: db}
	if err := s.AwaitSpread(ctx, startPatience); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}
