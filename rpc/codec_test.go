package rpc

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

func TestMessagesRoundTripAndSurviveDamage(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, m := range []Message{
		&RequestFrame{Seq: 9, Requests: []api.Request{{Tag: 1, Op: api.OpGet, Range: 2, Generation: 3, Term: 4, ReadTS: 5, Key: []byte("key"), Body: nil}, {Tag: 2, Key: []byte{}, Body: []byte{0}}}},
		&ResponseFrame{[]api.Response{{Tag: 1, Code: api.Mismatch, MaxWriteTS: kv.Timestamp{Oracle: 2, Logical: 3}, Recent: true, Body: []byte{}}, {Tag: 2}}},
		&Record[Hello]{Hello{Protocol, ForRaft, 5, 6, kv.Address{Node: 1, Incarnation: 2, Addr: "a:1"}, 7, "v1", api.Credentials{Lineage: kv.Lineage{{Nonce: 8}}, Witnessed: kv.SyncPoint{Syncs: 9}}, true, 10, "app[1]@host"}},
	} {
		decode := func(data []byte) (Message, error) {
			fresh := reflect.New(reflect.TypeOf(m).Elem()).Interface().(Message)
			return fresh, Unmarshal(data, fresh)
		}
		data := slices.Concat(Marshal(m)...)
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

func TestLargeBodiesAreSentWithoutACopyAndArriveInPlace(t *testing.T) {
	var sent ResponseFrame
	for i, size := range []int{sharedBytes, 1, sharedBytes - 1, 3 * sharedBytes, sharedBytes} {
		sent.Responses = append(sent.Responses, api.Response{Tag: 1, Body: slices.Repeat([]byte{byte(i)}, size)})
	}
	parts := Marshal(&sent)
	for _, response := range sent.Responses {
		shared := slices.ContainsFunc(parts, func(part []byte) bool { return len(part) > 0 && &part[0] == &response.Body[0] })
		if shared != (len(response.Body) >= sharedBytes) {
			t.Errorf("a body of %d bytes is shared: %v", len(response.Body), shared)
		}
	}
	var received ResponseFrame
	must(t, Unmarshal(slices.Concat(parts...), &received))
	if !reflect.DeepEqual(received, sent) {
		t.Error("the frame has changed on its way")
	}
}

func TestFullestFramesDecode(t *testing.T) {
	const most = math.MaxUint64
	requests := slices.Repeat([]api.Request{{Tag: most, Op: math.MaxUint8, Range: most, Generation: most, Term: most}}, 3*maxFrameCalls)
	responses := slices.Repeat([]api.Response{{Tag: most, MaxWriteTS: kv.Timestamp{Oracle: most, Logical: most}}}, 3*maxFrameCalls)
	must(t, Unmarshal(slices.Concat(Marshal(&RequestFrame{Seq: most, Requests: requests[:frameLen(requests, (*api.Request).Size)]})...), new(RequestFrame)))
	must(t, Unmarshal(slices.Concat(Marshal(&ResponseFrame{responses[:frameLen(responses, (*api.Response).Size)]})...), new(ResponseFrame)))
}

func TestFinalErrorsCrossUnchanged(t *testing.T) {
	for _, kind := range []error{kv.ErrInvalid, kv.ErrTooLarge, api.ErrRefused} {
		sent := fmt.Errorf("%w: for a reason", kind)
		response, _ := api.Final(sent)
		if got := response.Err(); !errors.Is(got, kind) || got.Error() != sent.Error() {
			t.Errorf("%q arrived as %v", sent, got)
		}
	}
	if _, final := api.Final(kv.ErrUnavailable); final {
		t.Error("an error worth a retry is final")
	}
}
