package node

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/wiretest"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// raw sends a node whatever it is given, as no router would.
type raw struct {
	*alone
	client *rpc.Client
	tasks  *sched.Group
}

func startRaw(t *testing.T) *raw {
	r := &raw{alone: startAlone(t, "/data", store.Options{FS: vfs.NewMem()}, quiet), tasks: sched.NewGroup(context.Background(), sched.Real{})}
	must(t, r.Put(t.Context(), []byte("b"), []byte("1")))
	r.client = rpc.NewClient(r.tasks, func(ctx context.Context, id rpc.SessionID) (rpc.Stream, error) {
		return rpc.Open(ctx, sched.Real{}, r.node.Local(), "", rpc.Hello{Purpose: rpc.ForCalls, Session: id})
	})
	return r
}

// send gives a request the generation and term that get it past the door.
func (r *raw) send(q rpc.Request, patience time.Duration) (rpc.Response, error) {
	s := r.node.server.Load()
	_, _ = onLoop(s.env, func() (rpc.None, error) {
		if replica := s.table.byID[q.Range]; replica != nil {
			q.Generation, q.Term = replica.state.Desc.Generation, replica.route().Term
		}
		return rpc.None{}, nil
	})
	return r.client.Call(r.node.Context(), q, patience)
}

func (r *raw) stop() error {
	r.tasks.Cancel(nil)
	r.tasks.Wait()
	return r.alone.stop()
}

const firstRange = kv.SystemRange + 1

func script(requests ...rpc.Request) (b []byte) {
	for _, q := range requests {
		b = wire.AppendBytes(wire.AppendBytes(wire.AppendUint(append(b, byte(q.Op), byte(q.Range)), q.At), q.Key), q.Body)
	}
	return b
}

func method[Q, R any](id kv.RangeID, m rpc.Method[Q, R], q Q) rpc.Request {
	return rpc.Request{Op: m.Op, Range: id, Key: []byte("a"), Body: wire.Marshal(&q)}
}

func scripts() [][]byte {
	a, b, txn := []byte("a"), []byte("b"), kv.RequestID{Client: 1, Seq: 1}
	spans := kv.Spans{{Start: a, End: []byte("c")}}
	step := kv.Step{ReadAt: 9, Born: 9, CommitAt: 10, Anchor: a, Spans: spans, Mutations: []kv.Mutation{{Key: a, Value: b}, {Key: b}}}
	write := func(kind kv.WriteKind, value []byte) rpc.Request {
		return rpc.Request{Op: rpc.OpWrite, Range: firstRange, Body: (&kv.Write{Kind: kind, ID: txn, Key: a, Value: value, Delta: 1}).Encode()}
	}
	read := func(op rpc.Op, body []byte) rpc.Request {
		return rpc.Request{Op: op, Range: firstRange, At: 9, Key: a, Body: body}
	}
	desc := kv.Descriptor{ID: firstRange, Generation: 9, Members: kv.Members{{Replica: 1, Node: 1}}}
	return [][]byte{
		script(write(kv.Put, b), write(kv.CompareAndSwap, b), write(kv.Increment, nil), write(kv.Erase, nil), write(kv.Commit, step.Encode())),
		script(write(kv.Lock, step.Encode()), write(kv.Decide, step.Encode()), write(kv.Forget, step.Encode())),
		script(write(kv.Lock, step.Encode()), write(kv.Judge, step.Encode()), write(kv.Resolve, step.Encode())),
		script(read(rpc.OpGet, nil), read(rpc.OpGetMany, wire.AppendBytes(wire.AppendBytes(nil, a), b)),
			read(rpc.OpScan, rpc.ScanRequest{Span: spans[0], Limit: 2}.Encode()), read(rpc.OpValidate, rpc.Validation{ReadAt: 1, Spans: spans}.Encode())),
		script(read(rpc.OpScan, rpc.ScanRequest{Reverse: true, Limit: -1}.Encode()), read(rpc.OpScan, rpc.ScanRequest{Limit: 1 << 62}.Encode())),
		script(method(firstRange, rpc.Split, rpc.SplitRequest{Key: b}), method(firstRange, rpc.Merge, b), method(firstRange, rpc.Transfer, rpc.TransferRequest{To: 1})),
		script(method(firstRange, rpc.Raise, rpc.RaiseRequest{ID: txn, For: time.Second}), write(kv.Put, b),
			method(firstRange, rpc.Lower, rpc.LowerRequest{Barrier: rpc.Barrier{ID: txn, Range: firstRange}, Floor: 9})),
		script(method(firstRange, rpc.Claim, rpc.ClaimRequest{Rank: 1, Spans: spans.Append(nil)}), method(firstRange, rpc.Touch, txn), method(firstRange, rpc.Checksum, rpc.None{})),
		script(method(kv.SystemRange, rpc.Lookup, rpc.LookupRequest{Key: a, Before: true}), method(kv.SystemRange, rpc.Set, rpc.Setting{Name: "history", Value: "9s"}),
			method(kv.SystemRange, rpc.Pin, rpc.PinRequest{Oldest: 1}), method(kv.SystemRange, rpc.Decommission, rpc.DecommissionRequest{Node: 1, Start: true})),
		script(method(0, rpc.Status, rpc.StatusRequest{}), method(0, rpc.Digest, rpc.DigestRequest{Range: firstRange, Index: 1}), method(0, rpc.Init, rpc.InitRequest{Replicas: 1}),
			method(0, rpc.Observe, rpc.Bookmark{Incarnation: 1, Events: 1}), method(0, rpc.Inspect, firstRange)),
		script(method(kv.SystemRange, rpc.Publish, []*kv.Descriptor{&desc}), method(kv.SystemRange, rpc.Register, kv.NodeRecord{Token: 1}),
			method(0, rpc.Brief, rpc.Briefing{Orders: []rpc.Order{{Kind: rpc.OrderMerge, Desc: &desc}}})),
		script(method(firstRange, rpc.Freeze, desc), method(firstRange, rpc.Thaw, desc), method(firstRange, rpc.Align, []kv.NodeID{1}),
			method(0, rpc.Bar, rpc.BarRequest{Nodes: []kv.NodeID{2}}), method(0, rpc.Adopt, rpc.Adoption{Source: &desc, Generation: 10, Spans: spans})),
	}
}

// FuzzCalls gives a fresh node a few calls. None may panic it, and none that a client's
// certificate allows may stop it.
func FuzzCalls(f *testing.F) {
	for _, s := range scripts() {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, trusted := startRaw(t), false
		for in, n := wire.NewReader(data), 0; in.More() && n < 8; n++ {
			q := rpc.Request{Op: rpc.Op(in.Byte()), Range: kv.RangeID(in.Byte() % 4), At: kv.Tick(in.Uint()), Key: in.Bytes(), Body: in.Bytes()}
			trusted = trusted || q.Op.NodeOnly()
			_, _ = r.send(q, 20*time.Millisecond) // it may be waiting for a lock
		}
		// Some damage shows only when the next entry applies.
		last := kv.Write{Kind: kv.Put, Key: []byte{0}, Value: []byte{}}
		_, _ = r.send(rpc.Request{Op: rpc.OpWrite, Range: firstRange, Body: last.Encode()}, 20*time.Millisecond)
		if err := r.stop(); err != nil && !trusted {
			t.Errorf("the node failed: %v", err)
		}
	})
}

func TestDensestCallsCostAFewTimesTheirSize(t *testing.T) {
	const size = 7 << 20
	var spans kv.Spans
	for i := range size / 10 {
		key := []byte{byte(i >> 16), byte(i >> 8), byte(i)}
		spans = append(spans, kv.Point(key))
	}
	step := func(s kv.Step) []byte {
		return (&kv.Write{Kind: kv.Resolve, ID: kv.RequestID{Seq: 1}, Key: []byte("a"), Value: s.Encode()}).Encode()
	}
	r := startRaw(t)
	for name, q := range map[string]rpc.Request{
		"keys":        {Op: rpc.OpGetMany, Body: slices.Repeat([]byte{2, 'k'}, size/2)},
		"validation":  {Op: rpc.OpValidate, Body: rpc.Validation{Spans: spans}.Encode()},
		"claim":       method(firstRange, rpc.Claim, rpc.ClaimRequest{Spans: spans.Append(nil)}),
		"step, spans": {Op: rpc.OpWrite, Body: step(kv.Step{Spans: spans})},
		"step, spent": {Op: rpc.OpWrite, Body: step(kv.Step{Spent: make([]kv.Verdict, size/10)})},
	} {
		var err error
		q.Range = firstRange
		bytes := wiretest.Allocated(func() { _, err = r.send(q, time.Minute) })
		if err != nil || bytes > 4*size {
			t.Errorf("%s: %d bytes cost %d (%v)", name, len(q.Body), bytes, err)
		}
	}
	must(t, errors.Join(r.Put(t.Context(), []byte("a"), nil), r.stop()))
}
