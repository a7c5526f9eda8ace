package store

import (
	"context"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// This file lists and verifies the engine's tables and blob files. They never change once
// written, and each of their blocks has a checksum. The functions keep no state, so any
// goroutine may call them.

// immutable reports whether name is that of a table or a blob file.
func immutable(name string) bool {
	return strings.HasSuffix(name, tableSuffix) || strings.HasSuffix(name, blobSuffix)
}

// liveFile is a table or a blob file that the engine needs.
type liveFile struct {
	name string // within the data directory
	size uint64
}

// liveFiles lists the files of the engine's current version.
func liveFiles(db *pebble.DB) (files []liveFile) {
	// Pebble lists its blob files only in its internal version, which may be read only while it
	// is referenced. An iterator references the version that is current when it is opened, so
	// open one, and start again if the version changed meanwhile.
	version := db.DebugCurrentVersion()
	holder, _ := db.NewIter(nil) // only options can make it fail
	defer func() { _ = holder.Close() }()
	if db.DebugCurrentVersion() != version {
		return liveFiles(db)
	}
	for f := range version.BlobFiles.All() {
		files = append(files, liveFile{engineFile(f.Physical.FileNum.String() + blobSuffix), f.Physical.Size})
	}
	for _, level := range version.Levels {
		for t := range level.All() {
			files = append(files, liveFile{engineFile(t.TableBacking.DiskFileNum.String() + tableSuffix), t.TableBacking.Size})
		}
	}
	return files
}

func checkSize(d directory, f liveFile) error {
	info, err := d.fs.Stat(d.join(f.name))
	if err == nil && uint64(info.Size()) != f.size {
		return damagef(f.name, "has %d bytes, and should have %d", info.Size(), f.size)
	}
	return asDamage(f.name, err)
}

// openTable takes ownership of r, and closes it on failure.
func openTable(r objstorage.Readable, options sstable.ReaderOptions) (*sstable.Reader, error) {
	table, err := sstable.NewReader(context.Background(), r, options)
	if err != nil {
		_ = r.Close()
	}
	return table, err
}

// openBlobFile takes ownership of r, and closes it on failure.
func openBlobFile(r objstorage.Readable) (*blob.FileReader, error) {
	file, err := blob.NewFileReader(context.Background(), r, blob.FileReaderOptions{})
	if err != nil {
		_ = r.Close()
	}
	return file, err
}

// verifyTable reads every block of a table, and closes it.
func verifyTable(r objstorage.Readable, options sstable.ReaderOptions) error {
	table, err := openTable(r, options)
	if err != nil {
		return err
	}
	defer func() { _ = table.Close() }()
	if err := table.ValidateBlockChecksums(); err != nil {
		return err
	}
	layout, err := table.Layout()
	if err != nil {
		return err
	}
	for _, handle := range layout.ValueBlock { // ValidateBlockChecksums skips these blocks
		values, err := table.ReadValueBlockExternal(context.Background(), handle)
		if err != nil {
			return err
		}
		values.Release()
	}
	return nil
}

// A blob file's index is a columnar block, whose decoder Pebble does not export. One of
// its columns has the offset of each block of values, and last the end of them all.
const (
	blobIndexHeaderBytes = 4
	blobOffsetsColumn    = 1
)

// verifyBlobFile reads every block of a blob file, and closes it.
func verifyBlobFile(r objstorage.Readable) error {
	file, err := openBlobFile(r)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	index, err := file.ReadIndexBlock(context.Background(), block.NoReadEnv, nil)
	if err != nil {
		return err
	}
	defer index.Release()
	decoder := colblk.DecodeBlock(index.BlockData(), blobIndexHeaderBytes)
	offsets := colblk.DecodeColumn(&decoder, blobOffsetsColumn, decoder.Rows()+1, colblk.DataTypeUint, colblk.DecodeUnsafeUints)
	for i := range decoder.Rows() {
		handle := block.Handle{Offset: offsets.At(i), Length: offsets.At(i+1) - offsets.At(i) - block.TrailerLen}
		values, err := file.ReadValueBlock(context.Background(), block.NoReadEnv, nil, handle)
		if err != nil {
			return err
		}
		values.Release()
	}
	return nil
}

// blobGuardFS returns an error from Open for a blob file that is missing or has a bad footer.
// Pebble passes that error on, whereas it panics if it finds either fault itself.
type blobGuardFS struct{ vfs.FS }

func (fs blobGuardFS) Unwrap() vfs.FS { return fs.FS }

func (fs blobGuardFS) Open(path string, opts ...vfs.OpenOption) (vfs.File, error) {
	f, err := fs.FS.Open(path, opts...)
	if !strings.HasSuffix(path, blobSuffix) {
		return f, err
	}
	if err == nil {
		err = checkFooter(f)
	}
	if err != nil {
		return nil, asDamage(engineFile(fs.PathBase(path)), err)
	}
	return f, nil
}

// checkFooter validates a blob file's footer. It closes f only if the check fails.
func checkFooter(f vfs.File) error {
	r, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	_, err = openBlobFile(r)
	return err
}
