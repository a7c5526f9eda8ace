package apply

import (
	"bytes"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire/wiretest"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/internal/system/sysrange"
	ranges "github.com/shardd/shardd/range"
)

func decode(entry []byte) (raftcmd.Command, error) {
	if raftcmd.KindOf(entry).IsSystem() {
		return sysrange.Decode(entry)
	}
	return ranges.Decode(entry)
}

// FuzzEntry checks that a command means the same once a follower has passed it on.
func FuzzEntry(f *testing.F) {
	desc := &kv.Descriptor{ID: 2, Members: kv.Members{{Replica: 1, Node: 1}}}
	for k := range raftcmd.SetMembership + 1 {
		f.Add([]byte{byte(k), 0x90})
	}
	f.Add(raftcmd.Encode(ranges.Split{Key: []byte("k")}))
	f.Add(raftcmd.Encode(ranges.BeginMerge{Right: desc}))
	f.Add(raftcmd.Encode(sysrange.Publish{Descs: []*kv.Descriptor{desc}}))
	f.Add(raftcmd.Encode(ranges.GC{Garbage: []byte{2, 'u', 0}}))
	f.Add(append(ranges.BeginWrites(nil, 1, kv.Timestamp{}), (&kv.Write{Kind: kv.Put, Key: []byte("k")}).Encode()...))
	f.Fuzz(func(t *testing.T, entry []byte) {
		if len(entry) == 0 {
			return
		}
		var (
			command raftcmd.Command
			err     error
		)
		wiretest.Frugal(t, entry, func() {
			ranges.Grows(entry)
			command, err = decode(entry)
		})
		if err != nil {
			return
		}
		if again, err := decode(raftcmd.Encode(command)); err != nil || again.Kind() != raftcmd.KindOf(entry) || !bytes.Equal(raftcmd.Encode(again), raftcmd.Encode(command)) {
			t.Errorf("%+v came back as %+v (%v)", command, again, err)
		}
	})
}
