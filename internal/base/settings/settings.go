// Package settings defines a cluster's settings: their names, meanings, defaults
// and checks. The system range stores them as text.
package settings

import (
	"fmt"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// Settings is the value of every setting.
type Settings struct {
	Replicas      int
	RangeMaxBytes int64
	AutoSplit     bool
	SplitLoad     int
	AutoMerge     bool
	MergeAfter    time.Duration
	DeadAfter     time.Duration
	MaxMoves      int
	SnapshotRate  int64
	History       time.Duration
	CheckEvery    time.Duration
	ReaderTimeout time.Duration
	ClaimTimeout  time.Duration
}

// Defaults is a cluster on which nothing has been set.
var Defaults = Settings{
	Replicas: 3, RangeMaxBytes: 64 << 20, AutoSplit: true, SplitLoad: 5000, AutoMerge: true, MergeAfter: 5 * time.Minute,
	DeadAfter: time.Minute, MaxMoves: 16, SnapshotRate: 64 << 20, History: 30 * time.Second,
	CheckEvery: day, ReaderTimeout: time.Hour, ClaimTimeout: time.Minute,
}

// Replicas is the name of the replication factor.
const Replicas = "replicas"

// Setting is one field of a Settings, as users see it.
type Setting struct {
	Name, Meaning string
	Value         Value
}

// List returns every setting. Each Value points to a field of s, which it reads and changes.
func (s *Settings) List() []Setting {
	return []Setting{
		{Replicas, "copies of each range: 1, 3 or 5", factor{&s.Replicas}},
		{"range-max-size", "a range splits above this size, and merges below a quarter of it", size{&s.RangeMaxBytes, 64 << 10, 8 << 30}},
		{"auto-split", "split ranges that are too large or too busy", toggle{&s.AutoSplit}},
		{"split-load", "requests a second at which a range is too busy", count{&s.SplitLoad, 10, 100_000_000}},
		{"auto-merge", "merge small, cold neighbours, unless a user made the cut", toggle{&s.AutoMerge}},
		{"merge-after", "how long a range must be quiet to count as cold", period{&s.MergeAfter, time.Second, 365 * day}},
		{"dead-after", "how long a node may be silent before its replicas are rebuilt", period{&s.DeadAfter, 3 * time.Second, 365 * day}},
		{"max-moves", "replica moves under way at once", count{&s.MaxMoves, 2, 1024}},
		{"snapshot-rate", "bytes a second that each node may send as snapshots", size{&s.SnapshotRate, 4 << 20, 64 << 30}},
		{"history", "how long old versions are kept for retries and silent readers", period{&s.History, 5 * time.Second, 30 * day}},
		{"reader-timeout", "how long a transaction, snapshot or scan may make no call and keep its view", period{&s.ReaderTimeout, 5 * time.Second, 365 * day}},
		{"claim-timeout", "how long one run of a transaction may keep other writers waiting", period{&s.ClaimTimeout, 5 * time.Second, 365 * day}},
		{"check-every", "how often each range's replicas are compared in the background", period{&s.CheckEvery, 10 * time.Second, 365 * day}},
	}
}

// With returns s, overridden by the values in set. It ignores a value that does not parse: only
// checked values are stored, so such a value must come from a later release.
func (s Settings) With(set map[string]string) Settings {
	for _, setting := range s.List() {
		if text, ok := set[setting.Name]; ok {
			_ = setting.Value.Set(text)
		}
	}
	return s
}

// Find returns the setting with a name, in any case and with any separator.
func (s *Settings) Find(name string) (Setting, error) {
	wanted := strings.NewReplacer("_", "-", " ", "-", ".", "-").Replace(strings.ToLower(strings.TrimSpace(name)))
	var names []string
	for _, setting := range s.List() {
		if setting.Name == wanted {
			return setting, nil
		}
		names = append(names, setting.Name)
	}
	return Setting{}, fmt.Errorf("%w: there is no setting %s; choose from %s", kv.ErrInvalid, kv.Quote([]byte(name)), strings.Join(names, ", "))
}

// Check returns the stored form of a setting's name and value, or says what is wrong.
func Check(name, value string) (storedName, storedValue string, err error) {
	s := Defaults
	setting, err := s.Find(name)
	if err != nil {
		return "", "", err
	}
	if text := strings.ToLower(strings.TrimSpace(value)); text != "default" {
		if err := setting.Value.Set(text); err != nil {
			return "", "", fmt.Errorf("%w: %s cannot be %s: %w", kv.ErrInvalid, setting.Name, kv.Quote([]byte(value)), err)
		}
	}
	return setting.Name, setting.Value.String(), nil
}
