package ranges_test

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	ranges "github.com/shardd/shardd/range"
)

// testTxn sends the steps of one transaction, which writes its number and has the primary key a.
type testTxn struct {
	*testNode
	n       uint64
	startTS kv.OracleTS
	retry   bool
}

var everywhere = kv.Spans{{Start: []byte("a")}}

func (p testTxn) send(want api.Code, kind kv.WriteKind, key string, step kv.TxnStep) []byte {
	p.Helper()
	s := p.state(key)
	w := kv.Write{Kind: kind, ID: kv.RequestID{Client: 1, Seq: p.n}, Retry: p.retry, Key: []byte(key), Value: step.Encode()}
	base := s.MaxWriteTS.Max(p.startTS.Timestamp()).Max(step.CommitTS)
	result := p.apply(s, append(ranges.BeginWrites(nil, s.Desc.Generation, base), w.Encode()...)).Results[0]
	if result.Code != want {
		p.Fatalf("step %d of transaction %d at %s gave code %d (%q), want %d", kind, p.n, key, result.Code, result.Body, want)
	}
	return result.Body
}

func (p testTxn) write(want api.Code, kind kv.WriteKind, keys ...string) {
	p.Helper()
	step := kv.TxnStep{StartTS: p.startTS, Primary: []byte("a")}
	for _, key := range keys {
		step.Mutations = append(step.Mutations, kv.Mutation{Key: []byte(key), Value: fmt.Append(nil, p.n)})
	}
	p.send(want, kind, keys[0], step)
}

func (p testTxn) dropRecord() {
	p.Helper()
	p.send(api.OK, kv.DropTxnRecords, "a", kv.TxnStep{ResolvedRecords: []kv.TxnRecordID{{Primary: []byte("a"), Txn: kv.RequestID{Client: 1, Seq: p.n}}}})
}

func (p testTxn) commit(want api.Code, at kv.OracleTS) kv.Spans {
	p.Helper()
	return kv.ReadSpans(wire.NewReader(p.send(want, kv.Commit, "a", kv.TxnStep{CommitTS: at.Timestamp(), Spans: everywhere})))
}

func (p testTxn) checkStatus(want kv.OracleTS) {
	p.Helper()
	if got := kv.OracleTS(wire.NewReader(p.send(api.OK, kv.CheckTxnStatus, "a", kv.TxnStep{StartTS: p.startTS})).Uint()); got != want {
		p.Fatalf("transaction %d is said to have committed at %d, want %d", p.n, got, want)
	}
}

func (p testTxn) resolve(key string, at kv.OracleTS) (rest string) {
	p.Helper()
	return string(p.send(api.OK, kv.ResolveLocks, key, kv.TxnStep{CommitTS: at.Timestamp(), Spans: kv.Spans{{Start: []byte(key)}}}))
}

func TestLateStepsCannotCommitAnAbortedTransaction(t *testing.T) {
	for name, change := range map[string]func(*testNode){
		"as it was":           func(*testNode) {},
		"split and collected": func(node *testNode) { node.split("B"); node.collect("a") },
		"merged":              func(node *testNode) { node.mergeLast("", "A") },
	} {
		for _, primaryLocked := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", primaryLocked), func(t *testing.T) {
				node := newTestNode(t)
				node.split("m")
				node.split("A")
				late, older, newer := testTxn{testNode: node, n: 1, startTS: 10}, testTxn{testNode: node, n: 2, startTS: 5}, testTxn{testNode: node, n: 3, startTS: 11}
				late.write(api.OK, kv.Prewrite, "x")
				if primaryLocked {
					late.write(api.OK, kv.Prewrite, "a")
				}
				late.checkStatus(0)
				older.checkStatus(0)
				change(node)
				for _, late.retry = range []bool{false, true} {
					late.write(api.Aborted, kv.Prewrite, "a")
					late.commit(api.Aborted, 20)
				}
				newer.write(api.OK, kv.Prewrite, "a")
				late.commit(api.Aborted, 20)
				late.checkStatus(0)
				late.resolve("x", 0)
				node.holds("lock:a")
			})
		}
	}
}

func TestTxnRecordDecidesEveryKeyWhereverItMoves(t *testing.T) {
	node := newTestNode(t)
	p, other := testTxn{testNode: node, n: 1, startTS: 10}, testTxn{testNode: node, n: 2, startTS: 10}
	p.write(api.OK, kv.Prewrite, "a", "b", "x", "y")
	other.write(api.Blocked, kv.Prewrite, "c", "x")
	other.write(api.Busy, kv.OnePhaseCommit, "c", "x")
	node.split("m")
	node.holds("lock:a lock:b lock:x lock:y")
	p.commit(api.OK, 20)
	node.holds("a=1 b=1 record:a lock:x lock:y")

	other.write(api.OK, kv.Prewrite, "a") // a transaction record locks nothing
	other.resolve("x", 0)
	node.split("y")
	node.split("A")
	node.collect("a")
	node.mergeLast("", "A")
	p.checkStatus(20)
	p.resolve("x", 20)
	p.resolve("y", 20)
	p.dropRecord()
	node.holds("a=1 b=1 x=1 y=1 lock:a")
}

func TestRetryLearnsTheOutcomeOrThatItIsUnknown(t *testing.T) {
	for name, commit := range map[string]func(testTxn, api.Code){
		"one entry": func(p testTxn, want api.Code) { p.write(want, kv.OnePhaseCommit, "a", "x") },
		"two phases": func(p testTxn, want api.Code) {
			if !p.retry {
				p.write(api.OK, kv.Prewrite, "a", "x")
			}
			p.commit(want, 20)
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := newTestNode(t)
			p := testTxn{testNode: node, n: 1, startTS: 10}
			commit(p, api.OK)
			testTxn{testNode: node, n: 2, startTS: 30}.write(api.OK, kv.OnePhaseCommit, "a")
			testTxn{testNode: node, n: 3, startTS: 30}.write(api.OK, kv.Prewrite, "a")
			node.split("m")
			p.retry = true
			commit(p, api.OK)
			node.collect("a")
			commit(p, api.OutcomeCollected)
			node.holds("a=2 x=1 lock:a")
		})
	}
}

func TestManyLocksEndOverSeveralSteps(t *testing.T) {
	node := newTestNode(t)
	p := testTxn{testNode: node, n: 1, startTS: 10}
	keys, want := []string{"a"}, "a=1"
	for i := range 400 {
		keys = append(keys, fmt.Sprintf("b%08000d", i))
		want += " " + keys[i+1] + "=1"
	}
	p.write(api.OK, kv.Prewrite, keys...)
	if left := p.commit(api.OK, 20); !left.Contains([]byte(keys[400])) {
		t.Fatalf("one step is said to leave only %v", left)
	}
	p.checkStatus(20)
	steps := 0
	for rest := "a"; rest != ""; rest = p.resolve(rest, 20) {
		steps++
	}
	p.dropRecord()
	node.holds(want)
	if steps < 2 {
		t.Errorf("the rest took %d steps", steps)
	}
}

func TestReadsBelowWhatWasCollectedCannotBeChecked(t *testing.T) {
	node := newTestNode(t)
	testTxn{testNode: node, n: 1, startTS: 10}.send(api.OK, kv.OnePhaseCommit, "a", kv.TxnStep{Mutations: []kv.Mutation{{Key: []byte("a")}}})
	stale, p := kv.TxnStep{ReadTS: 5, Primary: []byte("a"), Mutations: []kv.Mutation{{Key: []byte("a"), Read: true}}}, testTxn{testNode: node, n: 2, startTS: 20}
	for _, want := range []api.Code{api.Conflict, api.TooOld} {
		p.send(want, kv.OnePhaseCommit, "a", stale)
		p.send(want, kv.Prewrite, "a", stale)
		node.collect("a") // the tombstone that showed the change
	}
	node.holds("")
}
