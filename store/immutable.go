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

// Tables and blob files never change once written, and each of their blocks has a checksum.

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
	// Pebble has no other list of blob files. A version may be read only while something
	// holds it, and an iterator holds the one that is current as it is opened.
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

// openTable takes over r, even if it fails.
func openTable(r objstorage.Readable, options sstable.ReaderOptions) (*sstable.Reader, error) {
	table, err := sstable.NewReader(context.Background(), r, options)
	if err != nil {
		_ = r.Close()
	}
	return table, err
}

// openBlobFile takes over r, even if it fails.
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
	for _, handle := range layout.ValueBlock { // which Pebble's validation leaves out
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

// blobGuardFS refuses to open a blob file that is missing or has a bad footer, with an
// error that Pebble passes on. Pebble panics if it finds either fault itself.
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

// checkFooter closes a blob file if it fails.
func checkFooter(f vfs.File) error {
	r, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	_, err = openBlobFile(r)
	return err
}
