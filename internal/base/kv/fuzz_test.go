package kv

import (
	"reflect"
	"testing"

	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/base/wire/wiretest"
)

// FuzzWrite checks that a write that a leader would accept means the same to every replica.
func FuzzWrite(f *testing.F) {
	key := []byte("a")
	step := TxnStep{ReadTS: 1, StartTS: 2, CommitTS: Timestamp{Oracle: 3, Logical: 1}, Primary: key, Spans: Spans{Point(key)}, Mutations: []Mutation{{Key: key, Value: key}, {Key: []byte("b")}}, ResolvedRecords: []TxnRecordID{{Primary: key}}}
	for kind := Put; kind <= DropTxnRecords; kind++ {
		f.Add((&Write{Kind: kind, ID: RequestID{1, 1}, Key: key, Value: step.Encode(), Delta: -1}).Encode())
	}
	decode := func(data []byte) (w Write, step TxnStep, err error) {
		r := wire.NewReader(data)
		if w, err = ReadWrite(r), r.Err(); err == nil {
			err = w.Check()
		}
		if err == nil && w.Kind.IsTxnStep() {
			step, err = DecodeTxnStep(&w)
			w.Value = step.Encode()
		}
		return w, step, err
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			w    Write
			step TxnStep
			err  error
		)
		wiretest.Frugal(t, data, func() { w, step, err = decode(data) })
		if err != nil {
			return
		}
		if w2, step2, err := decode(w.Encode()); err != nil || !reflect.DeepEqual(w, w2) || !reflect.DeepEqual(step, step2) {
			t.Errorf("%+v with %+v came back as %+v with %+v (%v)", w, step, w2, step2, err)
		}
	})
}
