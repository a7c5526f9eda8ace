package node

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/base/wire/wiretest"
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

// send gives a request the generation and term that the range expects.
func (r *raw) send(q api.Request, timeout time.Duration) (api.Response, error) {
	status, _ := r.node.state.server.Load().loop.Status(api.StatusRequest{})
	for _, replica := range status.Replicas {
		if route := replica.Route; route.Desc.ID == q.Range {
			q.Generation, q.Term = route.Desc.Generation, route.Term
		}
	}
	return r.client.Call(r.node.Context(), q, timeout)
}

func (r *raw) stop() error {
	r.tasks.Cancel(nil)
	r.tasks.Wait()
	return r.alone.stop()
}

const firstRange = kv.SystemRange + 1

func script(requests ...api.Request) (b []byte) {
	for _, q := range requests {
		b = wire.AppendBytes(wire.AppendBytes(wire.AppendUint(append(b, byte(q.Op), byte(q.Range)), q.ReadTS), q.Key), q.Body)
	}
	return b
}

func method[Q, R any](id kv.RangeID, m api.Method[Q, R], q Q) api.Request {
	return api.Request{Op: m.Op, Range: id, Key: []byte("a"), Body: wire.Marshal(&q)}
}

func scripts() [][]byte {
	a, b, txn := []byte("a"), []byte("b"), kv.RequestID{Client: 1, Seq: 1}
	spans := kv.Spans{{Start: a, End: []byte("c")}}
	step := kv.TxnStep{ReadTS: 9, StartTS: 9, CommitTS: kv.Timestamp{Oracle: 10}, Primary: a, Spans: spans, Mutations: []kv.Mutation{{Key: a, Value: b}, {Key: b}}}
	write := func(kind kv.WriteKind, value []byte) api.Request {
		return api.Request{Op: api.OpWrite, Range: firstRange, Body: (&kv.Write{Kind: kind, ID: txn, Key: a, Value: value, Delta: 1}).Encode()}
	}
	read := func(op api.Op, body []byte) api.Request {
		return api.Request{Op: op, Range: firstRange, ReadTS: 9, Key: a, Body: body}
	}
	desc := kv.Descriptor{ID: firstRange, Generation: 9, Members: kv.Members{{Replica: 1, Node: 1}}}
	return [][]byte{
		script(write(kv.Put, b), write(kv.CompareAndSwap, b), write(kv.Increment, nil), write(kv.DeleteRange, nil), write(kv.OnePhaseCommit, step.Encode())),
		script(write(kv.Prewrite, step.Encode()), write(kv.Commit, step.Encode()), write(kv.DropTxnRecords, step.Encode())),
		script(write(kv.Prewrite, step.Encode()), write(kv.CheckTxnStatus, step.Encode()), write(kv.ResolveLocks, step.Encode())),
		script(read(api.OpGet, nil), read(api.OpGetMany, wire.AppendBytes(wire.AppendBytes(nil, a), b)),
			read(api.OpScan, api.ScanRequest{Span: spans[0], Limit: 2}.Encode()), read(api.OpValidate, api.Validation{ReadTS: 1, Spans: spans}.Encode())),
		script(read(api.OpScan, api.ScanRequest{Reverse: true, Limit: -1}.Encode()), read(api.OpScan, api.ScanRequest{Limit: 1 << 62}.Encode())),
		script(method(firstRange, api.Split, api.SplitRequest{Key: b}), method(firstRange, api.Merge, b), method(firstRange, api.Transfer, api.TransferRequest{To: 1})),
		script(method(firstRange, api.RaiseBarrier, api.RaiseRequest{ID: txn, For: time.Second, Spans: kv.Spans{{}}.Append(nil)}), write(kv.Put, b),
			method(firstRange, api.LowerBarrier, api.LowerRequest{Barrier: api.Barrier{ID: txn, Range: firstRange}, ReadTS: 9})),
		script(read(api.OpLock, api.LockRequest{Mode: kv.LockShared, Keys: [][]byte{a, b}}.Encode()), method(firstRange, api.InspectLock, api.None{}),
			method(firstRange, api.ReleaseLocks, kv.LockOwner(1)), method(0, api.ListLocks, api.None{}), method(0, api.TakeLocks, api.TakeLocksRequest{})),
		script(method(firstRange, api.Claim, api.ClaimRequest{Priority: 1, Spans: spans.Append(nil)}), method(firstRange, api.TxnKeepalive, txn), method(firstRange, api.Checksum, api.None{})),
		script(method(kv.SystemRange, api.Lookup, api.LookupRequest{Key: a, Before: true}), method(kv.SystemRange, api.Set, api.Setting{Name: "history", Value: "9s"}),
			method(kv.SystemRange, api.ProtectTimestamp, api.ProtectRequest{Oldest: 1}), method(kv.SystemRange, api.Decommission, api.DecommissionRequest{Node: 1, Start: true})),
		script(method(0, api.Status, api.StatusRequest{}), method(0, api.Digest, api.DigestRequest{Range: firstRange, Index: 1}), method(0, api.Init, api.InitRequest{Replicas: 1}),
			method(0, api.Observe, api.EventCursor{Incarnation: 1, Events: 1}), method(0, api.Inspect, firstRange), method(0, api.DamagedFiles, api.None{})),
		script(method(kv.SystemRange, api.Publish, []*kv.Descriptor{&desc}), method(kv.SystemRange, api.Register, kv.NodeRecord{Token: 1}),
			method(0, api.Instruct, api.Instructions{Operators: []api.Operator{{Kind: api.MergeRight, Desc: &desc}}})),
		script(method(firstRange, api.Freeze, desc), method(firstRange, api.Unfreeze, desc), method(firstRange, api.Colocate, []kv.NodeID{1}),
			method(0, api.Fence, api.FenceRequest{Nodes: []kv.NodeID{2}}), method(0, api.UnsafeRecover, api.UnsafeRecoverRequest{Source: &desc, Generation: 10, Spans: spans})),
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
			q := api.Request{Op: api.Op(in.Byte()), Range: kv.RangeID(in.Byte() % 4), ReadTS: kv.OracleTS(in.Uint()), Key: in.Bytes(), Body: in.Bytes()}
			trusted = trusted || q.Op.Info().NodeOnly
			_, _ = r.send(q, 20*time.Millisecond) // it may be waiting for a lock
		}
		// Some damage shows only when the next entry applies.
		last := kv.Write{Kind: kv.Put, Key: []byte{0}, Value: []byte{}}
		_, _ = r.send(api.Request{Op: api.OpWrite, Range: firstRange, Body: last.Encode()}, 20*time.Millisecond)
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
	step := func(s kv.TxnStep) []byte {
		return (&kv.Write{Kind: kv.ResolveLocks, ID: kv.RequestID{Seq: 1}, Key: []byte("a"), Value: s.Encode()}).Encode()
	}
	r := startRaw(t)
	for name, q := range map[string]api.Request{
		"keys":        {Op: api.OpGetMany, Body: slices.Repeat([]byte{2, 'k'}, size/2)},
		"validation":  {Op: api.OpValidate, Body: api.Validation{Spans: spans}.Encode()},
		"claim":       method(firstRange, api.Claim, api.ClaimRequest{Spans: spans.Append(nil)}),
		"step, spans": {Op: api.OpWrite, Body: step(kv.TxnStep{Spans: spans})},
		"step, spent": {Op: api.OpWrite, Body: step(kv.TxnStep{ResolvedRecords: make([]kv.TxnRecordID, size/10)})},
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
