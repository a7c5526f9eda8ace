package locktable

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

var key = []byte("k")

// script asks for locks on key, and notes the answers.
type script struct {
	*Table
	t       *testing.T
	answers []string
}

func (s *script) ask(owner kv.LockOwner, mode kv.LockMode) {
	p := api.LockParty{Owner: owner, Mode: mode}
	note := func(o Outcome) {
		s.answers = append(s.answers, fmt.Sprint(owner, [...]string{" granted", " again", " timed out", " deadlocked"}[o]))
	}
	if s.Acquire(p, key) {
		note(Granted)
	} else {
		s.Wait(p, key, time.Minute, note)
	}
}

func (s *script) expect(answers ...string) {
	s.t.Helper()
	if !slices.Equal(s.answers, answers) {
		s.t.Fatalf("got %q, want %q", s.answers, answers)
	}
	s.answers = nil
}

func TestAReleaseWakesOnlyThoseWhoseTurnItIs(t *testing.T) {
	s := &script{Table: New(1 << 20), t: t}
	s.ask(1, kv.LockShared)
	s.ask(2, kv.LockExclusive)
	s.ask(3, kv.LockShared) // it could share with 1, and would starve 2
	s.ask(4, kv.LockShared)
	s.ask(5, kv.LockExclusive)
	s.expect("1 granted")
	s.Release(1)
	s.expect("2 granted")
	s.Release(2)
	s.expect("3 granted", "4 granted")
	s.ask(4, kv.LockExclusive)
	s.Release(3)
	s.expect("4 granted")
	s.Release(4)
	s.Release(5)
	s.expect("5 granted")
	if !s.Empty() || s.bytes != 0 {
		t.Fatalf("%d bytes are left", s.bytes)
	}
}

func TestWaitersWaitForHoldersAndOnlyThenForEachOther(t *testing.T) {
	s := &script{Table: New(1 << 20), t: t}
	s.ask(1, kv.LockShared)
	s.ask(2, kv.LockExclusive)
	s.ask(3, kv.LockExclusive)
	s.ask(4, kv.LockShared)
	s.Tick()
	if early := s.LongWaits(); early != nil {
		t.Fatalf("reported %v before a whole tick", early)
	}
	s.Tick()
	if got, want := fmt.Sprint(s.LongWaits()), "[{4 [2 3]} {3 [1]} {2 [1]}]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	s.Abort(2)
	s.Abort(3)
	s.expect("1 granted", "2 deadlocked", "3 deadlocked", "4 granted")
}

func TestAFullTableStillRecordsTheLocksOfSmallOwners(t *testing.T) {
	table := New(1)
	for i := range 2 * assuredLocks {
		table.Acquire(api.LockParty{Owner: 1, Mode: kv.LockExclusive}, fmt.Append(nil, i))
	}
	table.Acquire(api.LockParty{Owner: 2, Mode: kv.LockExclusive}, key)
	if locked := table.Report().Locked; locked != assuredLocks+1 || !table.KeepsOut(1, key) {
		t.Fatalf("%d keys are locked", locked)
	}
}

func TestANamedLockLapsesThoughItsOwnerRenewsAnother(t *testing.T) {
	table, p, kept := New(1<<20), api.LockParty{Owner: 1, Mode: kv.LockExclusive, Named: true}, []byte("kept")
	table.Acquire(p, key)
	for range lapseTicks + pollTicks {
		table.Acquire(p, kept)
		table.Tick()
	}
	if table.Holds(1, key) || !table.Holds(1, kept) {
		t.Fatalf("it has %v", table.Report().Locks)
	}
}

func TestANamedLockReturnsToItsModeWhenATransactionEnds(t *testing.T) {
	for _, handedOver := range []bool{false, true} {
		s := &script{Table: New(1 << 20), t: t}
		s.Acquire(api.LockParty{Owner: 1, Mode: kv.LockShared, Named: true}, key)
		s.ask(1, kv.LockExclusive)
		if handedOver {
			state := s.Take(kv.Span{}).Locks[0]
			s.Table = New(1 << 20)
			s.Restore(state)
		}
		s.ask(2, kv.LockShared)
		s.ask(3, kv.LockExclusive)
		s.expect("1 granted")
		s.Release(1)
		s.expect("2 granted")
		s.Release(2)
		s.expect()
		s.Unlock(1, key)
		s.expect("3 granted")
	}
}
