package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// Format is the version of the files that this build writes. It reads all earlier ones.
const Format = 1

const (
	manifestName   = "MANIFEST"
	incompleteName = "INCOMPLETE"
)

var idPattern = regexp.MustCompile(`^[0-9]{6,18}-[0-9a-f]{8}$`)

// manifest describes a backup. It is stored as one line of JSON, and a second line with the
// SHA-256 of the first. Every format keeps those two lines and the field "format".
type manifest struct {
	Format int       `json:"format"`
	ID     string    `json:"id"`
	Base   string    `json:"base,omitempty"`
	Time   time.Time `json:"time"`
	Prefix []byte    `json:"prefix,omitempty"`
	origin
	// Files is in key order, and its spans do not overlap. Outside them, the backup has the
	// same keys as its base. Those of a full backup cover its whole span.
	Files []*dataFile `json:"files"`
}

// origin says which history of which cluster a backup is a moment of.
type origin struct {
	Cluster string `json:"cluster"`
	// Fenced counts the nodes that unsafe recoveries have fenced. Those may undo writes, and leave no trace in the keys.
	Fenced    uint64      `json:"fenced,omitempty"`
	Timestamp kv.OracleTS `json:"timestamp"`
	// Number is the cluster's count of backups, just after the snapshot.
	Number uint64 `json:"number,omitempty"`
	// Token tells this backup from one that got its number after the cluster was put back.
	Token uint64 `json:"token,omitempty,string"`
}

// dataFile is a manifest's record of one data file.
type dataFile struct {
	Number int    `json:"number"`
	Start  []byte `json:"start,omitempty"`
	End    []byte `json:"end,omitempty"`
	// Keys counts its entries, and Values those that have a value.
	Keys   int64 `json:"keys"`
	Values int64 `json:"values"`
	// Bytes is the size of its keys and their values, wherever those are stored.
	Bytes  int64  `json:"bytes"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

func (f *dataFile) span() kv.Span { return kv.Span{Start: f.Start, End: f.End} }

func (m *manifest) span() kv.Span { return kv.Span{Start: m.Prefix, End: router.PrefixEnd(m.Prefix)} }

// nameOf returns the name of one of the backup's data files.
func (m *manifest) nameOf(f *dataFile) string { return fmt.Sprintf("%s/%06d.data", m.ID, f.Number) }

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (m *manifest) encode() ([]byte, error) {
	line, err := json.Marshal(m)
	return fmt.Appendf(line, "\n%s\n", hash(line)), err
}

// readManifest reads and checks the manifest of a backup.
func readManifest(ctx context.Context, store Store, id string) (*manifest, error) {
	name := id + "/" + manifestName
	data, err := get(ctx, store, name)
	if err != nil {
		return nil, err
	}
	line, sum, _ := bytes.Cut(data, []byte("\n"))
	if string(sum) != hash(line)+"\n" {
		return nil, damaged(store, name, "does not match its checksum")
	}
	var m manifest
	err = json.Unmarshal(line, &m) // it fills in what it can, even if other fields have changed their types
	switch {
	case m.Format > Format:
		return nil, fmt.Errorf("%w: %s/%s has format %d, and this build reads up to %d; use a later shardd", ErrNewerFormat, store, name, m.Format, Format)
	case err != nil || !m.wellFormed():
		return nil, damaged(store, name, "is not a manifest")
	case m.ID != id:
		return nil, damaged(store, name, fmt.Sprintf("belongs to backup %q", m.ID))
	}
	return &m, nil
}

// wellFormed checks what reading the backup relies on.
func (m *manifest) wellFormed() bool {
	if m.Format < 1 || (m.Base != "" && (!idPattern.MatchString(m.Base) || compareIDs(m.Base, m.ID) >= 0)) {
		return false
	}
	for i, f := range m.Files {
		if f == nil || (i > 0 && (kv.Span{Start: f.Start}).Overlaps(m.Files[i-1].span())) {
			return false
		}
	}
	return true
}

// get reads a file that must exist.
func get(ctx context.Context, store Store, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(store, name, "is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s/%s: %w", store, name, err)
	}
	return data, nil
}

func (m *manifest) info(size int64) Info {
	info := Info{ID: m.ID, Size: size, Base: m.Base, Time: m.Time, Cluster: m.Cluster, Prefix: m.Prefix}
	for _, f := range m.Files {
		info.Values += f.Values
	}
	return info
}
