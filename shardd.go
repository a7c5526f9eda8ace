// Package shardd runs a node inside another program.
//
// [Open] gives a program a store of its own, with no port. [Start] runs a node
// that others can reach, as the shardd command does. Programs that only use a
// cluster need just package router.
package shardd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/shardd/shardd/internal/base/fdlimit"
	"github.com/shardd/shardd/internal/base/memory"
	"github.com/shardd/shardd/internal/base/nonblocking"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

// embeddedAddr stands in for the address of a node that has none.
const embeddedAddr = "embedded:0"

// Open runs a one-node cluster on the data directory dir, which it creates if need
// be, and returns a client of it. Closing the client stops the node. The directory
// can later be served by shardd start, and other nodes can then join it.
//
// The node's budget of memory is Start's default on a host of half the size, which
// leaves the rest to the program. Open changes no setting of Go's runtime.
func Open(ctx context.Context, dir string, opts ...router.Option) (*router.DB, error) {
	plan, err := memory.Divide(0, memory.ThisHost().Shared())
	if err != nil {
		return nil, err
	}
	log := nonblocking.NewHandler(warningsOnly{slog.Default().Handler()})
	defer log.Flush()
	logger := slog.New(log)
	engine, err := store.Open(dir, store.Options{
		ReadOnly: true, CacheBytes: plan.Blocks, MaxOpenFiles: fdlimit.Divide(fdlimit.Limit()).EngineFiles, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	if err := node.CheckAlone(engine); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", dir, err), engine.Close())
	}
	n, err := node.Start(node.Config{
		Engine: engine, Directory: engine, Offline: true, Space: engine.Space, Advertise: embeddedAddr, Logger: logger,
		Limits: multiraft.Limits{QueueBytes: plan.Queue}, RowCacheBytes: plan.Rows,
	})
	if err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	engine.OnFailure(n.Fail)
	stop := func() error {
		defer log.Flush()
		return errors.Join(n.Stop(), engine.Close())
	}
	opts = append(slices.Clip(opts), router.WithNetwork(n.Local()), func(c *client.Config) { c.OnClose = stop })
	db, err := router.Dial(ctx, []string{embeddedAddr}, opts...)
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return db, nil
}

// warningsOnly keeps routine messages out of the embedding program's log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}

func (h warningsOnly) WithGroup(name string) slog.Handler {
	return warningsOnly{h.Handler.WithGroup(name)}
}
