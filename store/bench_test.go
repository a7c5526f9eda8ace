package store

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// BenchmarkSync sets what the inventory adds to a sync beside the sync itself.
func BenchmarkSync(b *testing.B) {
	p, err := Open(b.TempDir(), testOptions(nil))
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = p.Close() }()
	value := make([]byte, 4<<10)
	b.Run("commit", func(b *testing.B) {
		for b.Loop() {
			batch := p.NewBatch()
			batch.Set(NodeKey("k"), value, nil)
			if err := batch.Commit(true); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("inventory", func(b *testing.B) {
		f := &recordedFile{File: freeFile{}, recorder: p.recorder}
		for b.Loop() {
			_, _ = f.Write(value)
			if err := f.SyncData(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// freeFile is a file whose writes and syncs cost nothing.
type freeFile struct{ vfs.File }

func (freeFile) Write(p []byte) (int, error) { return len(p), nil }
func (freeFile) SyncData() error             { return nil }
