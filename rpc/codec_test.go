package rpc

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
)

func TestMessagesRoundTripAndSurviveDamage(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, m := range []Message{
		&RequestFrame{Seq: 9, Requests: []Request{{1, OpGet, 2, 3, 4, 5, []byte("key"), nil}, {Tag: 2, Key: []byte{}, Body: []byte{0}}}},
		&ResponseFrame{[]Response{{1, Mismatch, kv.Timestamp{Tick: 2, Sub: 3}, true, []byte{}, origin{}}, {Tag: 2}}},
		&Record[Hello]{Hello{Protocol, ForRaft, 5, 6, kv.Address{Node: 1, Incarnation: 2, Addr: "a:1"}, 7, "v1", Credentials{kv.Lineage{{Nonce: 8}}, kv.SyncPoint{Syncs: 9}}, true}},
	} {
		decode := func(data []byte) (Message, error) {
			fresh := reflect.New(reflect.TypeOf(m).Elem()).Interface().(Message)
			return fresh, Unmarshal(data, fresh)
		}
		data := slices.Concat(Marshal(m))
		if got, err := decode(data); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("got %+v, %v; want %+v", got, err, m)
		}
		for n := range data {
			if _, err := decode(data[:n]); !errors.Is(err, wire.ErrMalformed) {
				t.Errorf("%T cut to %d bytes: %v", m, n, err)
			}
		}
		for range 2000 {
			damaged := slices.Clone(data)
			damaged[rng.IntN(len(data))] = byte(rng.Uint32())
			if _, err := decode(damaged); err != nil && !errors.Is(err, wire.ErrMalformed) {
				t.Fatalf("%x: %v", damaged, err)
			}
		}
	}
}

func TestFullestFramesDecode(t *testing.T) {
	const most = math.MaxUint64
	requests := slices.Repeat([]Request{{Tag: most, Op: math.MaxUint8, Range: most, Generation: most, Term: most}}, 3*maxFrameCalls)
	responses := slices.Repeat([]Response{{Tag: most, Stamp: kv.Timestamp{Tick: most, Sub: most}}}, 3*maxFrameCalls)
	must(t, Unmarshal(slices.Concat(Marshal(&RequestFrame{Seq: most, Requests: requests[:frameLen(requests, (*Request).Size)]})), new(RequestFrame)))
	must(t, Unmarshal(slices.Concat(Marshal(&ResponseFrame{responses[:frameLen(responses, (*Response).Size)]})), new(ResponseFrame)))
}

func TestFinalErrorsCrossUnchanged(t *testing.T) {
	for _, kind := range []error{kv.ErrInvalid, kv.ErrTooLarge, ErrRefused} {
		sent := fmt.Errorf("%w: for a reason", kind)
		response, _ := Final(sent)
		if got := response.Err(); !errors.Is(got, kind) || got.Error() != sent.Error() {
			t.Errorf("%q arrived as %v", sent, got)
		}
	}
	if _, final := Final(kv.ErrUnavailable); final {
		t.Error("an error worth a retry is final")
	}
}
