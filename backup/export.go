package backup

import (
	"bytes"
	"context"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/client"
)

// uploads is how many data files are compressed and written at once.
const uploads = 3

// exporter reads a snapshot. It asks for one page at a time, which waits its turn among the
// cluster's other calls, so a backup slows down when the cluster is busy.
type exporter struct {
	client   *client.Client
	snapshot *client.Snapshot
	// since is the base's timestamp, or zero.
	since kv.OracleTS
}

// copyTo gives files all keys of their backup's span.
func (e exporter) copyTo(files *fileWriter, progress *tally) error {
	for rest := files.manifest.span(); ; {
		page, err := e.page(files.tasks.Context(), rest)
		if err != nil {
			return err
		}
		covered := rest.Intersect(kv.Span{End: bytes.Clone(page.Resume)})
		if page.Unchanged {
			err = files.flush()
		} else {
			err = files.add(covered, page.Entries, progress)
		}
		if err != nil || kv.CompareEnds(covered.End, rest.End) == 0 {
			return err
		}
		rest.Start = covered.End
	}
}

func (e exporter) page(ctx context.Context, span kv.Span) (api.ExportPage, error) {
	protection := e.snapshot.Protection
	if err := protection.Use(); err != nil {
		return api.ExportPage{}, err
	}
	protection.BeginCall()
	defer protection.EndCall()
	request := api.Request{Op: api.OpExport, ReadTS: e.snapshot.ReadTS, Body: api.ExportRequest{Span: span, Since: e.since}.Encode()}
	response, err := e.client.Read(ctx, api.Target{Key: span.Start}, func(api.Route) api.Request { return request })
	if err != nil {
		return api.ExportPage{}, err
	}
	return api.DecodeExportPage(response.Body)
}

// fileWriter gathers pages into data files, stores those in the background, and lists them
// in a manifest. One goroutine uses it.
type fileWriter struct {
	store     Store
	manifest  *manifest
	fileBytes int64
	// tasks ends with the first upload that fails.
	tasks *sched.Group
	slots *sched.Budget

	// open is the file that is being filled, if any, and packed has its entries.
	open   *dataFile
	packed []byte
}

// buffers keeps the memory of finished uploads for the next ones.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func newFileWriter(ctx context.Context, rt sched.Runtime, store Store, m *manifest, fileBytes int64) *fileWriter {
	return &fileWriter{store: store, manifest: m, fileBytes: fileBytes, tasks: sched.NewGroup(ctx, rt), slots: sched.NewBudget(rt, uploads)}
}

// add takes the entries of a page, whose span begins where the open file's ends.
func (w *fileWriter) add(span kv.Span, entries []byte, progress *tally) error {
	if w.open == nil {
		w.open = &dataFile{Number: len(w.manifest.Files) + 1, Start: span.Start}
		w.packed = (*buffers.Get().(*[]byte))[:0]
	}
	f, before := w.open, *w.open
	f.End = span.End
	r := wire.NewReader(entries)
	for r.More() {
		e := api.ReadExportEntry(r)
		w.packed = entry{key: e.Key, value: e.Value, deadline: e.Deadline}.append(w.packed)
		f.Keys++
		f.Bytes += int64(len(e.Key)) + int64(e.ValueSize)
		if e.Value != nil {
			f.Values++
		}
	}
	if err := r.Err(); err != nil {
		return err
	}
	progress.add(f.Keys-before.Keys, f.Bytes-before.Bytes)
	// Values that are in the base count too, since a restore holds all of a file's at once.
	if f.Bytes+f.Keys*bulk.KeyOverhead < w.fileBytes {
		return nil
	}
	return w.flush()
}

// flush starts storing the open file, if there is one.
func (w *fileWriter) flush() error {
	f, packed, ctx := w.open, w.packed, w.tasks.Context()
	if f == nil {
		return nil
	}
	w.open, w.packed = nil, nil
	if err := w.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	w.manifest.Files = append(w.manifest.Files, f)
	name := w.manifest.nameOf(f)
	w.tasks.Go(func() {
		defer w.slots.Release(1)
		data := encoder().EncodeAll(packed, make([]byte, 0, encoder().MaxEncodedSize(len(packed))))
		buffers.Put(&packed)
		f.Size = int64(len(data))
		f.SHA256 = hash(data)
		if err := put(ctx, w.store, name, data); err != nil {
			w.tasks.Cancel(err)
		}
	})
	return nil
}

// close takes the outcome of reading, and waits until all files are stored or given up.
// It returns the first failure.
func (w *fileWriter) close(err error) error {
	if err == nil && w.open == nil && len(w.manifest.Files) == 0 {
		// Without any other file, a backup that lost its manifest would vanish unnoticed.
		w.open = &dataFile{Number: 1, Start: []byte{0}, End: []byte{0}}
	}
	if err == nil {
		err = w.flush()
	}
	if err != nil {
		w.tasks.Cancel(err)
	}
	w.tasks.Wait()
	defer w.tasks.Cancel(nil)
	if w.tasks.Context().Err() == nil {
		return nil
	}
	return context.Cause(w.tasks.Context())
}
