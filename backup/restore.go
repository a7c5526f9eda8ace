package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/router"
)

// RestoreOptions configures Restore.
type RestoreOptions struct {
	// ID names the backup. By default it is the latest that is complete.
	ID string
	// Progress, if set, is called as the work goes on, one call at a time.
	Progress func(Progress)
}

// Restored is the outcome of a restore.
type Restored struct {
	Backup Info
	// Keys counts the backup's keys, and Bytes is their size with their values.
	Keys, Bytes int64
}

// Restore writes the keys of a backup into a cluster. It writes nothing unless all files of
// the backup and its bases are sound. If the cluster has any key with the backup's prefix,
// the error is [router.ErrExists]. It never overwrites a key. It ends every watch and cursor.
//
// It is not atomic. Until it is done the cluster holds one more key, whose name ends in
// "shardd-restoring/" and the backup's ID. With that key there, restoring the same backup
// again goes on where the last call stopped.
func Restore(ctx context.Context, db *router.DB, store Store, options RestoreOptions) (Restored, error) {
	l, err := list(ctx, store)
	if err != nil {
		return Restored{}, err
	}
	id, err := l.find(options.ID)
	if err != nil {
		return Restored{}, err
	}
	backups, err := l.chain(ctx, id)
	if err != nil {
		return Restored{}, err
	}
	m := backups[0]
	r := restorer{db: db, store: store, span: m.span(), marker: restoreMarker(m.Prefix, id)}
	// This look only spares the caller a long wait for a refusal.
	if err := db.View(ctx, func(tx *router.Txn) error { return r.inspect(ctx, tx) }); err != nil {
		return Restored{}, err
	}
	if err := verifyFiles(ctx, client.Of(db).Tasks, l, backups, options.Progress); err != nil {
		return Restored{}, err
	}
	if err := r.begin(ctx); err != nil {
		return Restored{}, err
	}

	if _, err := client.Invoke(ctx, client.Of(db), client.SystemRange, api.NoteRestore, api.None{}); err != nil {
		return Restored{}, err
	}
	written, err := r.load(ctx, backups.pieces(r.span), options.Progress)
	if errors.Is(err, router.ErrExists) {
		return Restored{}, fmt.Errorf("%w; something else has written to %v during the restore of %s, which is unfinished: delete that key, and restore again", err, r.span, id)
	}
	if err != nil {
		return Restored{}, fmt.Errorf("%w; the restore of %s is unfinished, and running it again with that ID does the rest", err, id)
	}
	return Restored{Backup: m.info(l.size(id)), Keys: written.Keys, Bytes: written.Bytes}, nil
}

// restoreMarker returns the key that shows a restore to be unfinished. It lies in the backup's
// span, so that it keeps other restores out, and is deleted if the span is.
func restoreMarker(prefix []byte, id string) []byte {
	return slices.Concat(prefix, []byte("\xff\xffshardd-restoring/"+id))
}

// restorer is one call of Restore.
type restorer struct {
	db     *router.DB
	store  Store
	span   kv.Span
	marker []byte
	// resuming is set if an earlier call has left the marker.
	resuming bool
}

// inspect sets resuming, or else returns an error unless the span is empty.
func (r *restorer) inspect(ctx context.Context, tx *router.Txn) error {
	_, err := tx.Get(ctx, r.marker)
	r.resuming = err == nil
	if !errors.Is(err, router.ErrNotFound) {
		return err
	}
	for pair, err := range tx.Scan(ctx, r.span.Start, r.span.End, router.Limit(1)) {
		if err != nil {
			return err
		}
		return fmt.Errorf("%w: %s; a restore needs a cluster that has no keys in %v, and nothing was written",
			router.ErrExists, kv.Quote(pair.Key), r.span)
	}
	return nil
}

// begin sets the marker in the transaction that finds the span empty, so only one backup's restore can.
func (r *restorer) begin(ctx context.Context) error {
	return r.db.Update(ctx, func(tx *router.Txn) error {
		if err := r.inspect(ctx, tx); err != nil {
			return err
		}
		return tx.Put(r.marker, []byte("A restore is under way, or was interrupted."))
	})
}

// load writes the pieces, and then deletes the marker.
func (r *restorer) load(ctx context.Context, pieces []piece, report func(Progress)) (Progress, error) {
	c := client.Of(r.db)
	rangeBytes, err := bulk.RangeBytes(ctx, c)
	if err != nil {
		return Progress{}, err
	}
	samples, total := sample(pieces)
	progress := newTally(Writing, total, report)
	w := bulk.Writer{Client: c, Commits: commit.NewCoordinator(c), Written: func(batch []kv.Mutation, err error) {
		if err == nil {
			progress.add(int64(len(batch)), bulk.Size(batch))
		}
	}}
	err = bulk.Prepare(ctx, c, samples, rangeBytes, func() error {
		return w.WriteParts(ctx, len(pieces), func(i int) ([]kv.Mutation, error) { return r.unwritten(ctx, pieces[i], progress) })
	})
	if err != nil {
		return Progress{}, err
	}
	return progress.sum, r.db.Delete(ctx, r.marker)
}

// sample estimates where the bytes of the pieces lie. A file that newer ones have partly
// replaced counts in full, and only once.
func sample(pieces []piece) (samples []bulk.Sample, total int64) {
	counted := map[*dataFile]bool{}
	for _, p := range pieces {
		if !counted[p.file] {
			counted[p.file] = true
			samples = append(samples, bulk.Sample{Key: p.span.Start, Bytes: p.file.Bytes + p.file.Keys*bulk.KeyOverhead})
			total += p.file.Bytes
		}
	}
	return samples, total
}

// unwritten returns the inserts of those keys of a piece that the cluster lacks.
func (r *restorer) unwritten(ctx context.Context, p piece, progress *tally) ([]kv.Mutation, error) {
	entries, err := p.read(ctx, r.store)
	if err != nil {
		return nil, err
	}
	inserts := make([]kv.Mutation, len(entries))
	for i, e := range entries {
		inserts[i] = kv.Mutation{Key: e.key, Value: e.value, Op: kv.MutationInsert, Expiry: kv.ExpireAt(e.deadline)}
	}
	if !r.resuming {
		return inserts, nil
	}

	var missing []kv.Mutation
	keys, size := int64(len(inserts)), bulk.Size(inserts)
	for pair, err := range r.db.Scan(ctx, p.span.Start, p.span.End) {
		if err != nil {
			return nil, err
		}
		if bytes.Equal(pair.Key, r.marker) {
			continue
		}
		i, found := slices.BinarySearchFunc(inserts, pair.Key, func(m kv.Mutation, key []byte) int { return bytes.Compare(m.Key, key) })
		if !found || !bytes.Equal(inserts[i].Value, pair.Value) {
			return nil, fmt.Errorf("%w: %s", router.ErrExists, kv.Quote(pair.Key))
		}
		missing = append(missing, inserts[:i]...)
		inserts = inserts[i+1:]
	}
	missing = append(missing, inserts...)
	progress.add(keys-int64(len(missing)), size-bulk.Size(missing))
	return missing, nil
}
