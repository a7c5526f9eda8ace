package sim

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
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
}

type accessKind uint8

const (
	saw    accessKind = iota // the key had value
	sawNot                   // the key did not have value
	wrote
	added
)

func (a access) String() string {
	verb := [...]string{"saw", "saw not", "wrote", "added " + strconv.FormatInt(a.delta, 10)}[a.kind]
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
	// appliedAt is when the ledger first saw its writes, or zero.
	appliedAt time.Duration
	// landed has a bit for each key that the ledger saw it write, unless it is an erasure.
	landed uint
}

func (op *operation) String() string {
	return fmt.Sprintf("client %d, %v to %v: %v", op.client, op.began, op.ended, op.accesses)
}

func (op *operation) step(c contents) (bool, contents) {
	for _, a := range op.accesses {
		switch value := &c[a.key]; a.kind {
		case saw, sawNot:
			if (*value == a.value) != (a.kind == saw) {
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

var hashSeed = maphash.MakeSeed()

// maxSteps bounds the search for an order, which can take exponential time and
// memory. A history that needs more fails, as one that has no order may.
const maxSteps = 1_000_000

// checkHistory returns an error unless the operations are strictly serializable:
// linearizable, with the whole keyspace as one object.
func checkHistory(ops []*operation) error {
	var history []porcupine.Operation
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
		history = append(history, porcupine.Operation{ClientId: op.client, Input: op, Call: int64(op.began), Return: int64(ended)})
	}
	steps := 0
	model := porcupine.Model{
		Init: func() any { return contents{} },
		Hash: func(state any) uint64 { return maphash.Comparable(hashSeed, state.(contents)) },
		Step: func(state, op, _ any) (bool, any) {
			if steps++; steps > maxSteps {
				return false, state
			}
			return op.(*operation).step(state.(contents))
		},
	}
	if porcupine.CheckOperations(model, history) {
		return nil
	}
	verdict := "is not linearizable"
	if steps > maxSteps {
		verdict = fmt.Sprintf("has no order that %d steps could find", maxSteps)
	}
	steps = 0
	_, info := porcupine.CheckOperationsVerbose(model, history, 0)
	return fmt.Errorf("the history %s\n%s", verdict, explain(history, info))
}

// explain shows where the longest explanation of a history comes to an end.
func explain(history []porcupine.Operation, info porcupine.LinearizationInfo) string {
	var longest []porcupine.Operation
	for _, partial := range info.PartialLinearizationsOperations()[0] {
		if len(partial) > len(longest) {
			longest = partial
		}
	}
	var (
		b      strings.Builder
		state  contents
		placed = map[*operation]bool{}
	)
	for i, o := range longest {
		op := o.Input.(*operation)
		_, state = op.step(state)
		if placed[op] = true; i >= len(longest)-8 {
			fmt.Fprintf(&b, "  after %v\n", op)
		}
	}
	fmt.Fprintf(&b, "  the keys hold %q, and none of these can be next:\n", state)
	for shown, i := 0, 0; i < len(history) && shown < 8; i++ {
		if op := history[i].Input.(*operation); !placed[op] {
			fmt.Fprintf(&b, "    %v\n", op)
			shown++
		}
	}
	return b.String()
}
