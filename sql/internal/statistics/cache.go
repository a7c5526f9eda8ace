package statistics

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

const (
	// workers is how many tables a frontend refreshes at once.
	workers = 2
	// maxQueued bounds the tables that wait for a worker. Another is queued when it is next used.
	maxQueued = 1024
	// After a refresh, a table rests for minRest, and for restFactor times as long as that took.
	minRest    = time.Second
	restFactor = 20
	// idleLife is how long the statistics of a table that no query uses stay in memory.
	idleLife = time.Hour
)

// Cache is the statistics that a frontend has in memory. It is safe for concurrent use.
type Cache struct {
	store *txn.Store
	queue chan *catalog.Table

	mu      sync.Mutex
	entries map[catalog.TableID]*entry
}

type entry struct {
	known *Table
	// due is when the next use of the table is to start a refresh, unless one is under way.
	due        time.Time
	refreshing bool
}

// NewCache returns an empty cache. Its caller should also run Maintain.
func NewCache(store *txn.Store) *Cache {
	return &Cache{store: store, queue: make(chan *catalog.Table, maxQueued), entries: map[catalog.TableID]*entry{}}
}

// Of returns what is known of a table, which may be nil, and has that refreshed if it is due. It never waits.
func (c *Cache) Of(table *catalog.Table) *Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryOf(table.ID)
	if !e.refreshing && time.Now().After(e.due) {
		select {
		case c.queue <- table:
			e.refreshing = true
		default:
		}
	}
	return e.known
}

// entryOf needs c.mu.
func (c *Cache) entryOf(id catalog.TableID) *entry {
	if c.entries[id] == nil {
		c.entries[id] = &entry{}
	}
	return c.entries[id]
}

// Analyze collects a table's statistics now.
func (c *Cache) Analyze(ctx context.Context, table *catalog.Table) error {
	began := time.Now()
	collected, err := c.collect(ctx, table, true)
	c.finish(table.ID, collected, began)
	return err
}

// Maintain refreshes the statistics that queries use, until ctx ends.
func (c *Cache) Maintain(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for range workers {
		running.Go(func() { c.work(ctx) })
	}
}

func (c *Cache) work(ctx context.Context) {
	sweep := time.NewTicker(idleLife)
	defer sweep.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-sweep.C:
			c.mu.Lock()
			maps.DeleteFunc(c.entries, func(_ catalog.TableID, e *entry) bool { return now.Sub(e.due) > idleLife })
			c.mu.Unlock()
		case table := <-c.queue:
			began := time.Now()
			current, err := c.refresh(ctx, table)
			if err != nil && ctx.Err() == nil {
				slog.Warn("cannot yet refresh a table's statistics", "database", table.Database, "table", table.Name, "cause", err)
			}
			c.finish(table.ID, current, began)
		}
	}
}

// finish keeps the statistics that a refresh has given, unless they are nil or not the newest.
func (c *Cache) finish(id catalog.TableID, current *Table, began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryOf(id)
	e.known = newer(e.known, current)
	e.due, e.refreshing = time.Now().Add(minRest+restFactor*time.Since(began)), false
}

func newer(a, b *Table) *Table {
	if a == nil || b != nil && b.Collected.After(a.Collected) {
		return b
	}
	return a
}

// refresh returns statistics that match a table: those in memory, those that another frontend
// has stored, or else new ones.
func (c *Cache) refresh(ctx context.Context, table *catalog.Table) (*Table, error) {
	reader := c.store.Present().Now(table.ID)
	values, err := reader.Get(ctx, table.ID.StatisticsKey())
	if err != nil {
		return nil, err
	}
	var stored *Table
	if values[0] != nil && json.Unmarshal(values[0], &stored) != nil {
		stored = nil // They can be collected again.
	}
	c.mu.Lock()
	e := c.entryOf(table.ID)
	e.known = newer(e.known, stored)
	known := e.known
	c.mu.Unlock()
	if known.Large() {
		if differs, err := drifted(ctx, reader, table, known); !differs {
			return known, err
		}
	}
	return c.collect(ctx, table, stored != nil)
}

// collect reads a table, and stores its statistics if it is large or if any may be stored already.
func (c *Cache) collect(ctx context.Context, table *catalog.Table, replace bool) (*Table, error) {
	collected, err := collect(ctx, c.store.Present().Now(table.ID), table)
	if err != nil || !collected.Large() && !replace {
		return collected, err
	}
	var encoded []byte // Those of a small table are removed, since they are as quick to collect.
	if collected.Large() {
		if encoded, err = json.Marshal(collected); err != nil {
			return collected, err
		}
	}
	// The transaction reads the catalog, so nothing is stored after the table has been dropped.
	return collected, c.store.Update(ctx, txn.Options{}, func(t *txn.Txn) error {
		definitions, err := t.Catalog(ctx)
		if err != nil || definitions.TableByID(table.ID) == nil {
			return err
		}
		return t.Write(table.ID.StatisticsKey(), encoded)
	})
}
