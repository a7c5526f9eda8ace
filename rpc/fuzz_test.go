package rpc

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/wiretest"
)

// FuzzMessages checks that whatever decodes as a message survives another trip.
func FuzzMessages(f *testing.F) {
	seeds := []Message{
		&RequestFrame{Seq: 9, Requests: []Request{{Tag: 1, Op: OpGet, Range: 2, Key: []byte("key")}, {Body: []byte{0}}}},
		&ResponseFrame{[]Response{{Tag: 1, Code: Mismatch, Body: []byte("value")}, {Code: roomGranted}}},
		&Record[Hello]{Hello{Protocol: Protocol, From: kv.Address{Node: 1, Addr: "a:1"}}},
		&Record[Verdict]{Verdict{Refusal: "no"}},
		&Record[SnapshotOffer]{SnapshotOffer{State: []byte("state")}},
		&Chunk{Payload: []byte("payload")},
	}
	for i, m := range seeds {
		f.Add(uint8(i), slices.Concat(Marshal(m)))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		fresh := func() Message {
			return reflect.New(reflect.TypeOf(seeds[int(which)%len(seeds)]).Elem()).Interface().(Message)
		}
		var err error
		first, second := fresh(), fresh()
		if wiretest.Frugal(t, data, func() { err = Unmarshal(data, first) }); err != nil {
			return
		}
		if err = Unmarshal(slices.Concat(Marshal(first)), second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}

// body is one type of request or response.
type body struct {
	seed  []byte
	again func(data []byte) ([]byte, error) // decodes and encodes
}

func record[T any](seed T) body {
	return body{wire.Marshal(&seed), func(data []byte) ([]byte, error) {
		var v T
		err := wire.Unmarshal(data, &v)
		return wire.Marshal(&v), err
	}}
}

func packed[T interface{ Encode() []byte }](seed T, decode func([]byte) (T, error)) body {
	return body{seed.Encode(), func(data []byte) ([]byte, error) {
		v, err := decode(bytes.Clone(data))
		return v.Encode(), err
	}}
}

// FuzzBodies checks the same of the bodies that hold keys, lists or maps.
func FuzzBodies(f *testing.F) {
	span := kv.Span{Start: []byte("a"), End: []byte("b")}
	desc := &kv.Descriptor{ID: 2, Span: span, Members: kv.Members{{Replica: 1, Node: 1}}}
	roster := Roster{1, desc, []kv.Address{{Node: 1, Addr: "a:1"}}, []kv.NodeID{2}, []kv.NodeID{3}}
	bodies := []body{
		packed(ScanRequest{span, true, 3}, DecodeScanRequest),
		packed(Page{[]byte("\x02k\x02v"), []byte("l")}, DecodePage),
		packed(Validation{ReadAt: 1, Spans: kv.Spans{span}}, DecodeValidation),
		record(Hint{"moved", []Route{{Desc: desc}}, roster.Addresses}),
		record(Description{Roster: roster}),
		record(Briefing{roster, map[string]string{"replicas": "3"}, []Order{{Desc: desc, Nodes: []kv.NodeID{1}}}, false, true}),
		record(NodeStatus{Replicas: []ReplicaStatus{{Route: Route{Desc: desc}, Lagging: []kv.NodeID{1}}}}),
		record(Cluster{Nodes: []NodeOverview{{}}}),
		record(Adoption{Roster: roster, Source: desc, Spans: kv.Spans{span}, Nodes: []kv.NodeRecord{{}}}),
		record(Observation{Events: []Event{{Kind: EventSplit, To: []kv.NodeID{1}}}}),
		record([]*kv.Descriptor{desc}),
		record(ClaimRequest{Spans: kv.Spans{span}.Append(nil)}),
		record(LowerRequest{Barrier: Barrier{Span: span}}),
		record(ReplicaDigest{}),
	}
	for i, b := range bodies {
		f.Add(uint8(i), b.seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		var (
			again = bodies[int(which)%len(bodies)].again
			first []byte
			err   error
		)
		if wiretest.Frugal(t, data, func() { first, err = again(data) }); err != nil {
			return
		}
		if second, err := again(first); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%x came back as %x (%v)", first, second, err)
		}
	})
}

func TestDeepNestingIsMalformed(t *testing.T) {
	nested := append([]byte{0x92, 0}, bytes.Repeat([]byte{0x91}, MaxMessageBytes)...) // in a field that is skipped
	if err := wire.Unmarshal(append(nested, 0), new(TransferRequest)); err == nil {
		t.Error("it decodes")
	}
}
