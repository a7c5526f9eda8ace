// Package linear checks that a history is linearizable. If its object is a whole set
// of keys, that is strict serializability. A check runs on its caller's goroutine.
package linear

import (
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// Action is what a call did to a state S, and saw of it.
type Action[S comparable] interface {
	fmt.Stringer
	// Step reports whether it can have happened in a state, and returns the next one.
	Step(S) (bool, S)
}

// Call is an action that happened at some instant between two times.
type Call[S comparable] struct {
	Action       Action[S]
	Began, Ended time.Duration
}

// maxSteps bounds the search for an order, which can take exponential time and
// memory. A history that needs more fails, as one that has no order may.
const maxSteps = 1_000_000

// ErrUndecided is the failure of a history whose search was given up.
var ErrUndecided = fmt.Errorf("has no order that %d steps could find", maxSteps)

// Check returns an error unless some order of the calls, from the zero state, explains them.
func Check[S comparable](calls []Call[S]) error {
	history := make([]porcupine.Operation, len(calls))
	for i, c := range calls {
		history[i] = porcupine.Operation{Input: c.Action, Call: int64(c.Began), Return: int64(c.Ended), Output: i}
	}
	steps, seed := 0, maphash.MakeSeed()
	model := porcupine.Model{
		Init: func() any { return *new(S) },
		Hash: func(state any) uint64 { return maphash.Comparable(seed, state.(S)) },
		Step: func(state, action, _ any) (bool, any) {
			steps++
			if steps > maxSteps {
				return false, state
			}
			return action.(Action[S]).Step(state.(S))
		},
	}
	if porcupine.CheckOperations(model, history) {
		return nil
	}
	failure := errors.New("is not linearizable")
	if steps > maxSteps {
		failure = ErrUndecided
	}
	steps = 0
	_, info := porcupine.CheckOperationsVerbose(model, history, 0)
	return fmt.Errorf("the history %w\n%s", failure, explain(calls, info))
}

// explain shows where the longest explanation of a history comes to an end.
func explain[S comparable](calls []Call[S], info porcupine.LinearizationInfo) string {
	var longest []porcupine.Operation
	for _, partial := range info.PartialLinearizationsOperations()[0] {
		if len(partial) > len(longest) {
			longest = partial
		}
	}
	var (
		b      strings.Builder
		state  S
		placed = make([]bool, len(calls))
	)
	for n, o := range longest {
		i := o.Output.(int)
		_, state = calls[i].Action.Step(state)
		placed[i] = true
		if n >= len(longest)-8 {
			fmt.Fprintf(&b, "  after %v\n", calls[i].Action)
		}
	}
	fmt.Fprintf(&b, "  the keys hold %q, and none of these can be next:\n", any(state))
	for shown, i := 0, 0; i < len(calls) && shown < 8; i++ {
		if !placed[i] {
			fmt.Fprintf(&b, "    %v\n", calls[i].Action)
			shown++
		}
	}
	return b.String()
}
