// Package bulk writes many keys at once. Imports and restores share it:
//
//  1. [Prepare] cuts the keyspace by a sample of the keys, and waits for the empty ranges to
//     spread over the nodes. Otherwise one range would take all writes, and be split and
//     copied over and over.
//  2. A [Writer] sends sorted parts, several at a time, as commits of one Raft entry each.
//
// Calls block their caller's goroutine.
package bulk

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
)

const (
	// PartBytes is about how much of a load is read into memory as one part.
	PartBytes = 4 << 20
	// KeyOverhead is what a key counts for in a part, beyond its bytes and its value's.
	KeyOverhead = 64
	// lanes is how many parts are written at once.
	lanes = 6
)

// Writer writes batches of keys. It is safe for concurrent use.
type Writer struct {
	Client  *client.Client
	Commits *commit.Coordinator
	// Written is told how each batch ended. Several goroutines may call it at once.
	Written func(batch []kv.Mutation, err error)
}

// Write makes mutations that are in key order. Each range's are sent in batches, which are
// transactions of one entry that read nothing.
func (w Writer) Write(ctx context.Context, mutations []kv.Mutation) error {
	sorted := client.Sorted[kv.Mutation]{Items: mutations, Key: func(m kv.Mutation) []byte { return m.Key }}
	return w.Client.FanOut(ctx, sorted.Seek, func(part kv.Span) ([]byte, error) {
		span, err := w.Client.RangeSpan(ctx, api.Target{Key: part.Start})
		if err != nil {
			return nil, err
		}
		batch, end := sorted.Within(part.Intersect(span), func(m kv.Mutation) int { return m.Size() })
		err = w.Commits.WriteBatch(ctx, batch)
		if errors.Is(err, commit.ErrNotOneRange) { // the range has split, and the client knows by now
			return part.Start, nil
		}
		w.Written(batch, err)
		return end, err
	})
}

// WriteParts writes n parts that follow one another in key order, and gets each from read.
// Those that it writes at once lie far apart, so that they go to different ranges.
func (w Writer) WriteParts(ctx context.Context, n int, read func(part int) ([]kv.Mutation, error)) error {
	if n == 0 {
		return nil
	}
	perLane := (n + lanes - 1) / lanes
	return sched.Each(w.Client.Tasks, perLane*lanes, lanes, func(turn int) error {
		part := turn%lanes*perLane + turn/lanes
		if part >= n {
			return nil
		}
		mutations, err := read(part)
		if err != nil {
			return err
		}
		return w.Write(ctx, mutations)
	})
}

// LastOfEachKey sorts mutations in place, and keeps only the last of each key's.
func LastOfEachKey(mutations []kv.Mutation) []kv.Mutation {
	slices.SortStableFunc(mutations, func(a, b kv.Mutation) int { return bytes.Compare(a.Key, b.Key) })
	kept := mutations[:0]
	for i, m := range mutations {
		if i+1 == len(mutations) || !bytes.Equal(m.Key, mutations[i+1].Key) {
			kept = append(kept, m)
		}
	}
	return kept
}

// Size is the length of the mutations' keys and values.
func Size(mutations []kv.Mutation) (size int64) {
	for i := range mutations {
		size += int64(len(mutations[i].Key) + len(mutations[i].Value))
	}
	return size
}
