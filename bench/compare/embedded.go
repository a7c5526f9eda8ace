package main

import (
	"context"

	embedded "github.com/shardd/shardd"
	"github.com/shardd/shardd/bench"
)

const embeddedName = "embedded"

// startEmbedded opens a store in this process, as a program that embeds shardd does.
func startEmbedded(ctx context.Context, c *cluster, _ setup) (client, error) {
	db, err := embedded.Open(ctx, c.dir)
	if err != nil {
		return nil, err
	}
	return shardd{Shardd: bench.Shardd{DB: db}}, nil
}
