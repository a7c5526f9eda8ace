package backup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

const (
	// abandonedAfter is how long an incomplete backup must have gone without a new file before
	// another backup deletes it.
	abandonedAfter = 24 * time.Hour
	// cleanupTimeout bounds the deletion of a failed backup's files.
	cleanupTimeout = time.Minute
)

// CreateOptions configures Create.
type CreateOptions struct {
	// Incremental stores only the values that were written since the store's latest backup
	// of the same prefix. That must be of the same cluster.
	Incremental bool
	// Prefix limits the backup to the keys that start with it.
	Prefix []byte
	// Progress, if set, is called as the work goes on, one call at a time.
	Progress func(Progress)

	// fileBytes, if set, replaces the size at which a data file is full.
	fileBytes int64
}

// Create adds to a store a backup of the keys as they are at some moment during the call.
// It changes no complete backup. If it fails, it deletes what it has written, as far as it can.
func Create(ctx context.Context, db *router.DB, store Store, options CreateOptions) (Info, error) {
	c := client.Of(db)
	m := &manifest{Format: Format, Prefix: bytes.Clone(options.Prefix)}
	if err := kv.CheckKey(restoreMarker(m.Prefix, "000000000000000000-00000000")); err != nil {
		return Info{}, fmt.Errorf("%w: the prefix has %d bytes, which is too long for a backup", router.ErrTooLarge, len(m.Prefix))
	}
	l, err := list(ctx, store)
	if err != nil {
		return Info{}, err
	}
	m.ID = l.nextID(uint32(c.Tasks.Uint64()))
	var base *manifest
	if options.Incremental {
		base, err = findBase(ctx, l, m.Prefix)
		if err != nil {
			return Info{}, err
		}
	}

	snapshot, err := client.TakeSnapshot(ctx, c, kv.Spans{m.span()})
	if err != nil {
		return Info{}, err
	}
	defer snapshot.Protection.Release()
	m.Time = c.Tasks.Now().UTC()
	epoch, err := client.Invoke(ctx, c, client.SystemRange, api.GetEpoch, api.None{})
	if err != nil {
		return Info{}, err
	}
	m.origin = origin{Cluster: c.Directory.Cluster().String(), Fenced: epoch.Fenced, Timestamp: snapshot.ReadTS}
	source := exporter{client: c, snapshot: snapshot}
	m.Token = c.Tasks.Uint64()
	note := api.BackupNote{Token: m.Token}
	if base != nil {
		note.BaseNumber, note.BaseToken = base.Number, base.Token
	}
	m.Number, err = client.Invoke(ctx, c, client.SystemRange, api.NoteBackup, note)
	if err != nil {
		return Info{}, err
	}
	if base != nil {
		if reason := m.breakFrom(&base.origin); reason != "" {
			return Info{}, fmt.Errorf("%w: backup %s in %s %s; make a full backup", ErrNoBase, base.ID, store, reason)
		}
		m.Base = base.ID
		source.since = base.Timestamp
	}

	files := newFileWriter(ctx, c.Tasks.Runtime, store, m, cmp.Or(options.fileBytes, bulk.PartBytes))
	l, err = writeFiles(ctx, source, files, options.Progress)
	if err != nil {
		cleanup, cancel := c.Tasks.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		discard(cleanup, store, m.ID)
		return Info{}, err
	}
	// If this fails the backup may be complete, so its files stay.
	if err := store.Delete(ctx, m.ID+"/"+incompleteName); err != nil {
		return Info{}, fmt.Errorf("cannot finish backup %s in %s: %w", m.ID, store, err)
	}
	delete(l.objects[m.ID], m.ID+"/"+incompleteName)
	discardAbandoned(ctx, l, l.objects[m.ID][m.ID+"/"+manifestName].Modified)
	return m.info(l.size(m.ID)), nil
}

// writeFiles does all but commit a backup. It returns the store's files afterwards.
func writeFiles(ctx context.Context, source exporter, files *fileWriter, report func(Progress)) (*listing, error) {
	store, m := files.store, files.manifest
	if err := put(ctx, store, m.ID+"/"+incompleteName, []byte("This backup is being made, or was interrupted.\n")); err != nil {
		return nil, err
	}
	err := source.copyTo(files, newTally(Copying, 0, report))
	if err := files.close(err); err != nil {
		return nil, err
	}
	encoded, err := m.encode()
	if err != nil {
		return nil, err
	}
	if err := put(ctx, store, m.ID+"/"+manifestName, encoded); err != nil {
		return nil, err
	}
	// A backup can take hours, in which someone may delete its files or its base.
	l, err := list(ctx, store)
	if err != nil {
		return nil, err
	}
	return l, cmp.Or(l.checkAllListed(m), l.checkBase(m))
}

func put(ctx context.Context, store Store, name string, data []byte) error {
	if err := store.Put(ctx, name, data); err != nil {
		return fmt.Errorf("cannot write to %s: %w", store, err)
	}
	return nil
}

// findBase returns the latest backup of a prefix, if all files that it needs are there.
func findBase(ctx context.Context, l *listing, prefix []byte) (*manifest, error) {
	for _, id := range slices.Backward(l.complete()) {
		m, err := readManifest(ctx, l.store, id)
		if err == nil && !bytes.Equal(m.Prefix, prefix) {
			continue
		}
		var c chain
		if err == nil {
			c, err = l.chain(ctx, id)
		}
		if err == nil {
			err = l.checkAllListed(c...)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w; make a full backup", ErrNoBase, err)
		}
		return m, nil
	}
	keys := "all keys"
	if len(prefix) > 0 {
		keys = "prefix " + kv.Quote(prefix)
	}
	return nil, fmt.Errorf("%w: %s holds no complete backup of %s; make a full backup first", ErrNoBase, l.store, keys)
}

// breakFrom says why o is not a later moment of the history that base is of. It is empty if o is.
func (o *origin) breakFrom(base *origin) string {
	switch {
	case o.Cluster != base.Cluster:
		return fmt.Sprintf("is of another cluster, %s, and this one is %s", base.Cluster, o.Cluster)
	case o.Fenced != base.Fenced:
		return "is from before a recovery from lost nodes, which may have undone writes"
	case o.Timestamp <= base.Timestamp || o.Number <= base.Number:
		return "is unknown to the cluster, whose directories must have been put back from copies, unless it has made 65,536 backups since"
	default:
		return ""
	}
}

// discardAbandoned deletes the backups that were interrupted long before now, by the store's clock.
func discardAbandoned(ctx context.Context, l *listing, now time.Time) {
	for _, id := range l.ids {
		abandoned := l.incomplete(id)
		for _, object := range l.objects[id] {
			abandoned = abandoned && now.Sub(object.Modified) > abandonedAfter
		}
		if abandoned {
			discard(ctx, l.store, id)
		}
	}
}

// discard deletes an incomplete backup. Its marker goes last, so whatever a failure leaves is
// still known to be incomplete, and a later backup deletes that.
func discard(ctx context.Context, store Store, id string) {
	l, err := list(ctx, store)
	if err != nil || !l.incomplete(id) {
		return
	}
	marker := id + "/" + incompleteName
	for _, name := range slices.Sorted(maps.Keys(l.objects[id])) {
		if name != marker && store.Delete(ctx, name) != nil {
			return
		}
	}
	_ = store.Delete(ctx, marker)
}
