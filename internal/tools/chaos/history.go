package chaos

import (
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/tools/linear"
)

// A search for an order costs more with every call that is in doubt, and none can be
// ruled out while its keys are in use. So the calls keep moving on to fresh keys, and
// each key group's history is checked by itself, with a last read at the end of the run.
const (
	groupKeys          = 6
	maxCallsPerGroup   = 150
	maxUnknownPerGroup = 4
	// counterKey is the one that is incremented, and never otherwise written.
	counterKey = groupKeys - 1
)

// contents is each key's value, without its padding, or "" if it has none.
type contents [groupKeys]string

// keyGroup is some neighbouring keys, and all calls that were made on them.
type keyGroup struct {
	prefix string

	mu           sync.Mutex
	calls        []linear.Call[contents]
	unknownCalls int
	seen         contents // the values seen last, which a compare-and-swap expects
}

func (e *keyGroup) key(i int) []byte { return fmt.Appendf(nil, "%s/%d", e.prefix, i) }

func (e *keyGroup) usedUp() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.calls) >= maxCallsPerGroup || e.unknownCalls >= maxUnknownPerGroup
}

func (e *keyGroup) lastSeen(key int) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.seen[key]
}

func (e *keyGroup) record(c *call) {
	e.mu.Lock()
	defer e.mu.Unlock()
	ended := c.ended
	if c.unknown {
		e.unknownCalls++
		ended = math.MaxInt64
	}
	for _, a := range c.accesses {
		if a.verb == saw || a.verb == wrote {
			e.seen[a.key] = a.value
		}
	}
	e.calls = append(e.calls, linear.Call[contents]{Action: c, Began: c.began, Ended: ended})
}

func (e *keyGroup) check() error {
	if err := linear.Check(e.calls); err != nil {
		return fmt.Errorf("keys under %s: %w", e.prefix, err)
	}
	return nil
}

type verb string

const (
	saw         verb = "saw"
	sawNot      verb = "saw not"
	wrote       verb = "wrote"
	incremented verb = "incremented"
)

type access struct {
	key   int
	verb  verb
	value string
}

// call is what a caller did at one instant, or may have done, if its outcome is unknown.
type call struct {
	kind         string
	began, ended time.Duration
	accesses     []access
	unknown      bool
}

func (c *call) note(key int, v verb, value string) {
	c.accesses = append(c.accesses, access{key, v, value})
}

func (c *call) String() string {
	return fmt.Sprintf("%s, %v to %v, unknown=%v: %v", c.kind, c.began, c.ended, c.unknown, c.accesses)
}

// Step implements linear.Action. A call of unknown outcome that never happened fits after all others.
func (c *call) Step(before contents) (bool, contents) {
	after := before
	for _, a := range c.accesses {
		switch value := &after[a.key]; a.verb {
		case saw, sawNot:
			if (*value == a.value) != (a.verb == saw) {
				return c.unknown, before
			}
		case wrote:
			*value = a.value
		case incremented:
			n, _ := strconv.Atoi(*value) // absent counts as zero
			*value = strconv.Itoa(n + 1)
		}
	}
	return true, after
}
