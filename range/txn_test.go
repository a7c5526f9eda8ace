package ranges_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// ledger is the ranges of one node, which restarts before every entry: what a step
// relies on must have been stored.
type ledger struct {
	*testing.T
	engine store.Engine
	ids    []kv.RangeID
}

func newLedger(t *testing.T) *ledger {
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	l := &ledger{t, engine, []kv.RangeID{kv.SystemRange + 1}}
	l.must(err)
	t.Cleanup(func() { l.must(engine.Close()) })
	b := engine.NewBatch()
	ranges.Bootstrap(b, kv.NodeRecord{Address: kv.Address{Node: 1}}, nil)
	l.must(b.Commit(false))
	return l
}

func (l *ledger) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *ledger) state(key string) (s ranges.State) {
	v := store.NewView(l.engine)
	defer func() { l.must(v.Close()) }()
	for _, id := range l.ids {
		s, _ = ranges.Load(v, id)
		if s.Desc.Span.Contains([]byte(key)) {
			break
		}
	}
	return s
}

func (l *ledger) apply(s ranges.State, data []byte) ranges.Effect {
	l.Helper()
	effect := l.offer(s, data)
	l.must(effect.Refusal)
	return effect
}

// offer is apply for an entry that may be refused.
func (l *ledger) offer(s ranges.State, data []byte) ranges.Effect {
	l.Helper()
	entry := multiraft.Entry{Position: kv.Position{Index: s.Applied.Index + 1, Term: s.Applied.Term}, Data: data}
	rows, err := rowcache.New(1)
	l.must(err)
	effects, err := ranges.NewMachine(l.engine, rows, 1).Apply([]multiraft.Committed{{Group: s.Desc.ID, Leading: true, Entries: []multiraft.Entry{entry}}})
	l.must(err)
	return effects[0]
}

func (l *ledger) split(key string) {
	s, id := l.state(key), l.ids[len(l.ids)-1]+1
	l.apply(s, ranges.Encode(ranges.Split{Generation: s.Desc.Generation, Key: []byte(key), Right: id}))
	l.ids = append(l.ids, id)
}

// mergeLast undoes the last split, which was at key, with the range that holds left.
func (l *ledger) mergeLast(left, key string) {
	right := l.state(key).Desc
	l.apply(l.state(left), ranges.Encode(ranges.BeginMerge{Generation: l.state(left).Desc.Generation, Right: right}))
	l.apply(l.state(key), ranges.Encode(ranges.Freeze{Right: right}))
	l.apply(l.state(left), ranges.Encode(ranges.CommitMerge{Right: right}))
}

// collect collects all garbage of key's range.
func (l *ledger) collect(key string) {
	s, v := l.state(key), store.NewView(l.engine)
	l.must(errors.Join(ranges.FindGarbage(v, &s, ranges.AgeMark{MaxWriteTS: s.MaxWriteTS, OracleTS: s.MaxWriteTS.Oracle + 1}, func(c ranges.GC) error {
		l.apply(l.state(key), ranges.Encode(c))
		return nil
	}), v.Close()))
}

// holds checks the newest values, and then the locks and verdicts.
func (l *ledger) holds(want string) {
	l.Helper()
	var got []string
	v := store.NewView(l.engine)
	for key, ver := range v.Scan(kv.Span{}, kv.MaxTimestamp, false) {
		got = append(got, fmt.Sprintf("%s=%s", key, ver.Value))
	}
	l.must(v.Close())
	for key, more := "", true; more; more = key != "" {
		s := l.state(key)
		for lock := range s.Locks.Within(kv.Span{}) {
			got = append(got, fmt.Sprintf("%s:%s", map[bool]string{false: "lock", true: "verdict"}[lock.IsTxnRecord()], lock.Key))
		}
		key = string(s.Desc.Span.End)
	}
	if strings.Join(got, " ") != want {
		l.Fatalf("the ranges hold %q, want %q", got, want)
	}
}

// party sends the steps of one transaction, which writes its number and is anchored at a.
type party struct {
	*ledger
	n     uint64
	born  kv.OracleTS
	retry bool
}

var everywhere = kv.Spans{{Start: []byte("a")}}

func (p party) send(want api.Code, kind kv.WriteKind, key string, step kv.TxnStep) []byte {
	p.Helper()
	s := p.state(key)
	w := kv.Write{Kind: kind, ID: kv.RequestID{Client: 1, Seq: p.n}, Retry: p.retry, Key: []byte(key), Value: step.Encode()}
	floor := s.MaxWriteTS.Max(p.born.Timestamp()).Max(step.CommitTS.Timestamp())
	result := p.apply(s, append(ranges.BeginWrites(nil, s.Desc.Generation, floor), w.Encode()...)).Results[0]
	if result.Code != want {
		p.Fatalf("step %d of transaction %d at %s gave code %d (%q), want %d", kind, p.n, key, result.Code, result.Body, want)
	}
	return result.Body
}

func (p party) write(want api.Code, kind kv.WriteKind, keys ...string) {
	p.Helper()
	step := kv.TxnStep{StartTS: p.born, Primary: []byte("a")}
	for _, key := range keys {
		step.Mutations = append(step.Mutations, kv.Mutation{Key: []byte(key), Value: fmt.Append(nil, p.n)})
	}
	p.send(want, kind, keys[0], step)
}

func (p party) forget() {
	p.Helper()
	p.send(api.OK, kv.DropTxnRecords, "a", kv.TxnStep{ResolvedRecords: []kv.TxnRecordID{{Primary: []byte("a"), Txn: kv.RequestID{Client: 1, Seq: p.n}}}})
}

func (p party) decide(want api.Code, at kv.OracleTS) kv.Spans {
	p.Helper()
	return kv.ReadSpans(wire.NewReader(p.send(want, kv.Commit, "a", kv.TxnStep{CommitTS: at, Spans: everywhere})))
}

func (p party) judged(want kv.OracleTS) {
	p.Helper()
	if got := kv.OracleTS(wire.NewReader(p.send(api.OK, kv.CheckTxnStatus, "a", kv.TxnStep{StartTS: p.born})).Uint()); got != want {
		p.Fatalf("transaction %d is judged to commit at %d, want %d", p.n, got, want)
	}
}

func (p party) resolve(key string, at kv.OracleTS) (rest string) {
	p.Helper()
	return string(p.send(api.OK, kv.ResolveLocks, key, kv.TxnStep{CommitTS: at, Spans: kv.Spans{{Start: []byte(key)}}}))
}

func TestLateStepsCannotReviveAnAbortedTransaction(t *testing.T) {
	for name, reshape := range map[string]func(*ledger){
		"as it was":       func(*ledger) {},
		"split and swept": func(l *ledger) { l.split("B"); l.collect("a") },
		"merged":          func(l *ledger) { l.mergeLast("", "A") },
	} {
		for _, anchored := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", anchored), func(t *testing.T) {
				l := newLedger(t)
				l.split("m")
				l.split("A")
				late, older, newer := party{ledger: l, n: 1, born: 10}, party{ledger: l, n: 2, born: 5}, party{ledger: l, n: 3, born: 11}
				late.write(api.OK, kv.Prewrite, "x")
				if anchored {
					late.write(api.OK, kv.Prewrite, "a")
				}
				late.judged(0)
				older.judged(0)
				reshape(l)
				for _, late.retry = range []bool{false, true} {
					late.write(api.Aborted, kv.Prewrite, "a")
					late.decide(api.Aborted, 20)
				}
				newer.write(api.OK, kv.Prewrite, "a")
				late.decide(api.Aborted, 20)
				late.judged(0)
				late.resolve("x", 0)
				l.holds("lock:a")
			})
		}
	}
}

func TestVerdictDecidesEveryKeyWhereverItMoves(t *testing.T) {
	l := newLedger(t)
	p, other := party{ledger: l, n: 1, born: 10}, party{ledger: l, n: 2, born: 10}
	p.write(api.OK, kv.Prewrite, "a", "b", "x", "y")
	other.write(api.Blocked, kv.Prewrite, "c", "x")
	other.write(api.Busy, kv.OnePhaseCommit, "c", "x")
	l.split("m")
	l.holds("lock:a lock:b lock:x lock:y")
	p.decide(api.OK, 20)
	l.holds("a=1 b=1 verdict:a lock:x lock:y")

	other.write(api.OK, kv.Prewrite, "a") // a verdict locks nothing
	other.resolve("x", 0)
	l.split("y")
	l.split("A")
	l.collect("a")
	l.mergeLast("", "A")
	p.judged(20)
	p.resolve("x", 20)
	p.resolve("y", 20)
	p.forget()
	l.holds("a=1 b=1 x=1 y=1 lock:a")
}

func TestRetryLearnsTheOutcomeOrThatItIsUnknown(t *testing.T) {
	for name, commit := range map[string]func(party, api.Code){
		"one entry": func(p party, want api.Code) { p.write(want, kv.OnePhaseCommit, "a", "x") },
		"two phases": func(p party, want api.Code) {
			if !p.retry {
				p.write(api.OK, kv.Prewrite, "a", "x")
			}
			p.decide(want, 20)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			p := party{ledger: l, n: 1, born: 10}
			commit(p, api.OK)
			party{ledger: l, n: 2, born: 30}.write(api.OK, kv.OnePhaseCommit, "a")
			party{ledger: l, n: 3, born: 30}.write(api.OK, kv.Prewrite, "a")
			l.split("m")
			p.retry = true
			commit(p, api.OK)
			l.collect("a")
			commit(p, api.OutcomeCollected)
			l.holds("a=2 x=1 lock:a")
		})
	}
}

func TestManyLocksEndOverSeveralSteps(t *testing.T) {
	l := newLedger(t)
	p := party{ledger: l, n: 1, born: 10}
	keys, want := []string{"a"}, "a=1"
	for i := range 400 {
		keys = append(keys, fmt.Sprintf("b%08000d", i))
		want += " " + keys[i+1] + "=1"
	}
	p.write(api.OK, kv.Prewrite, keys...)
	if left := p.decide(api.OK, 20); !left.Contains([]byte(keys[400])) {
		t.Fatalf("one step is said to leave only %v", left)
	}
	p.judged(20)
	steps := 0
	for rest := "a"; rest != ""; rest = p.resolve(rest, 20) {
		steps++
	}
	p.forget()
	l.holds(want)
	if steps < 2 {
		t.Errorf("the rest took %d steps", steps)
	}
}

func TestReadsBelowWhatWasCollectedCannotBeChecked(t *testing.T) {
	l := newLedger(t)
	party{ledger: l, n: 1, born: 10}.send(api.OK, kv.OnePhaseCommit, "a", kv.TxnStep{Mutations: []kv.Mutation{{Key: []byte("a")}}})
	stale, p := kv.TxnStep{ReadTS: 5, Primary: []byte("a"), Mutations: []kv.Mutation{{Key: []byte("a"), Read: true}}}, party{ledger: l, n: 2, born: 20}
	for _, want := range []api.Code{api.Conflict, api.TooOld} {
		p.send(want, kv.OnePhaseCommit, "a", stale)
		p.send(want, kv.Prewrite, "a", stale)
		l.collect("a") // the tombstone that showed the change
	}
	l.holds("")
}
