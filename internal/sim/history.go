package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/tools/linear"
)

// keys is the whole keyspace of a run, in order. Those that end in "#" are counters.
var keys = [...]string{"\x00", "a", "a\x00", "b#", "c", "d", "e#", "f", "g", "h#", "i", "\xff"}

func keyIndex(key []byte) int { return slices.Index(keys[:], string(key)) }

// contents is the model's state: each key's value, or "" if it has none.
type contents [len(keys)]string

// access is one step of an operation.
type access struct {
	kind  accessKind
	key   int
	value string // read, written, or expected not to be there
	delta int64
	// expiring has the values that were written with a TTL, if the access is about those.
	expiring map[string]bool
}

type accessKind uint8

const (
	saw    accessKind = iota // the key had value
	sawNot                   // the key did not have value
	wrote
	added
	sawExpiring // the key had one of the expiring values
)

func (a access) String() string {
	verb := [...]string{"saw", "saw not", "wrote", "added " + strconv.FormatInt(a.delta, 10), "saw an expiring value"}[a.kind]
	return fmt.Sprintf("%q %s %q", keys[a.key], verb, a.value)
}

type outcome uint8

const (
	unknown outcome = iota // also of an operation whose client died
	done
	notDone
)

// operation is a call as its client saw it. Its accesses happen at one instant.
type operation struct {
	client       int
	began, ended time.Duration
	accesses     []access
	outcome      outcome
	// appliedAt is when the write tracker first saw its writes, or zero.
	appliedAt time.Duration
	commitTS  kv.Timestamp // of those writes
	// appliedKeys has a bit for each key that the write tracker saw it write, unless it is a DeleteRange.
	appliedKeys uint
}

func (op *operation) String() string {
	return fmt.Sprintf("client %d, %v to %v: %v", op.client, op.began, op.ended, op.accesses)
}

// Step implements linear.Action.
func (op *operation) Step(c contents) (bool, contents) {
	for _, a := range op.accesses {
		switch value := &c[a.key]; a.kind {
		case saw, sawNot:
			if (*value == a.value) != (a.kind == saw) {
				return false, c
			}
		case sawExpiring:
			if !a.expiring[*value] {
				return false, c
			}
		case wrote:
			*value = a.value
		case added:
			n, _ := strconv.ParseInt(*value, 10, 64) // absent counts as zero
			*value = strconv.FormatInt(n+a.delta, 10)
		}
	}
	return true, c
}

// checkHistory returns an error unless the operations are strictly serializable:
// linearizable, with the whole keyspace as one object.
func checkHistory(ops []*operation) error {
	var history []linear.Call[contents]
	for _, op := range ops {
		ended := op.ended
		switch {
		case op.outcome == notDone && op.appliedAt != 0:
			return fmt.Errorf("reported as not done, but applied at %v: %v", op.appliedAt, op)
		case op.outcome == unknown && op.appliedAt != 0:
			ended = max(ended, op.appliedAt)
		case op.outcome != done:
			continue
		}
		history = append(history, linear.Call[contents]{Action: op, Began: op.began, Ended: ended})
	}
	err := linear.Check(history)
	// Slow writes are what make the search long. An order in which each takes effect
	// shortly before it was applied is an order of the whole history too.
	for _, lead := range []time.Duration{0, 50 * time.Millisecond, time.Second} {
		if errors.Is(err, linear.ErrUndecided) && linear.Check(narrow(history, lead)) == nil {
			return nil
		}
	}
	return err
}

// narrow has each write begin at most lead before the write tracker saw it, within its own call.
// Those that it saw together are a nanosecond apart, in the order of their timestamps.
func narrow(history []linear.Call[contents], lead time.Duration) []linear.Call[contents] {
	history = slices.SortedStableFunc(slices.Values(history), func(a, b linear.Call[contents]) int {
		x, y := a.Action.(*operation), b.Action.(*operation)
		return cmp.Or(cmp.Compare(x.appliedAt, y.appliedAt), x.commitTS.Compare(y.commitTS))
	})
	at := time.Duration(math.MaxInt64)
	for i := range slices.Backward(history) {
		c := &history[i]
		if applied := c.Action.(*operation).appliedAt; applied != 0 {
			at = min(at-1, applied)
			c.Ended = min(max(c.Began, at), c.Ended)
			c.Began = min(max(c.Began, at-lead), c.Ended)
		}
	}
	return history
}
