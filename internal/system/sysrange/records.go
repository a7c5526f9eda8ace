package sysrange

import (
	"bytes"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// The kinds of stored record. Each value is msgpack.
const (
	backupRecord    = 'b' // by number: the backup's token
	counterRecord   = 'c' // by Counter: the last number allocated
	directoryRecord = 'd' // by first key: the directory's descriptor from there on
	holdRecord      = 'h' // by name
	nodeRecord      = 'n' // by node ID
	settingRecord   = 's' // by name: a value that is not the default
)

func saveCounter(b store.Setter, c Counter, last uint64) {
	store.Save(b, store.SystemKey(counterRecord, []byte{byte(c)}), &last)
}

func directoryKey(start []byte) []byte { return store.SystemKey(directoryRecord, start) }

func nodeKey(id kv.NodeID) []byte { return store.SystemKey(nodeRecord, wire.AppendFixed(nil, id)) }

func saveNode(b store.Setter, record kv.NodeRecord) {
	store.Save(b, nodeKey(record.Address.Node), &record)
}

func saveSetting(b store.Setter, name, value string) {
	store.Save(b, store.SystemKey(settingRecord, []byte(name)), &value)
}

func saveSettings(b store.Setter, settings map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		saveSetting(b, name, settings[name])
	}
}

// Load replaces the state with the records that a view holds. A malformed record is an
// error of the view.
func (s *State) Load(v *store.View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes = nil
	s.holds = nil
	s.backups = map[uint64]uint64{}
	s.counters = map[Counter]uint64{}
	s.settings = map[string]string{}
	s.directory = kv.IntervalMap[struct{}]{}
	for key, value := range v.All(store.SystemExtent()) {
		v.Fail(key, s.loadRecord(key, value))
	}
}

func (s *State) loadRecord(key, value []byte) (err error) {
	kind, name := store.SplitSystemKey(key)
	switch kind {
	case backupRecord:
		if len(name) != 8 {
			return wire.ErrMalformed
		}
		var token uint64
		err = wire.Unmarshal(value, &token)
		s.backups[wire.NewReader(name).Fixed()] = token
	case counterRecord:
		if len(name) != 1 {
			return wire.ErrMalformed
		}
		var last uint64
		err = wire.Unmarshal(value, &last)
		s.counters[Counter(name[0])] = last
	case directoryRecord:
		interval := kv.Interval[struct{}]{Start: bytes.Clone(name), Desc: &kv.Descriptor{}}
		err = wire.Unmarshal(value, interval.Desc)
		s.directory.Restore(interval)
	case holdRecord:
		var hold kv.Hold
		err = wire.Unmarshal(value, &hold)
		s.holds = append(s.holds, hold)
	case nodeRecord:
		var record kv.NodeRecord
		err = wire.Unmarshal(value, &record)
		s.nodes = append(s.nodes, record)
	case settingRecord:
		var text string
		err = wire.Unmarshal(value, &text)
		s.settings[string(name)] = text
	default:
		err = wire.ErrMalformed
	}
	return err
}
