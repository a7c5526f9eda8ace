package store

import (
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// pebbleTable is the Table of a Pebble: an sstable that is written in the staging directory and
// then ingested. One goroutine uses it at a time.
type pebbleTable struct {
	*sstable.Writer
	fs       vfs.FS
	path     string
	finished bool
}

func (t *pebbleTable) Set(key, value []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return t.Writer.Set(key, value)
}

func (t *pebbleTable) Finish() error {
	t.finished = true
	return t.Close()
}

// Discard ignores errors: Ingest has removed the file, or the next Open will.
func (t *pebbleTable) Discard() {
	if !t.finished {
		_ = t.Finish()
	}
	_ = t.fs.Remove(t.path)
}
