package expiry

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

// The agenda has room for a few keys only, so it keeps dropping some and scanning again.
func TestASmallAgendaMissesNoDeadline(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 0))
	const maxBytes = 10 * entryOverhead
	a, stored, expired := newAgenda(), map[string]kv.WallTime{}, 0
	for now := kv.WallTime(100); now < 600; now++ {
		for range random.IntN(4) {
			d := kv.KeyDeadline{Key: fmt.Append(nil, random.IntN(100)), Deadline: now + kv.WallTime(random.IntN(3)*random.IntN(40))}
			stored[string(d.Key)] = d.Deadline
			a.add(d)
		}
		for next := a.next(); next != 0 && next <= now; next = a.next() {
			keys, _ := a.takeDue(now)
			for _, key := range keys {
				if deadline, ok := stored[string(key)]; ok && deadline <= now {
					delete(stored, string(key))
					expired++
				}
			}
			if len(keys) == 0 {
				a.beginScan(now+20, maxBytes)
				for i := range 100 {
					if deadline, ok := stored[fmt.Sprint(i)]; ok {
						a.add(kv.KeyDeadline{Key: fmt.Append(nil, i), Deadline: deadline})
					}
				}
			}
		}
		for key, deadline := range stored {
			if deadline <= now {
				t.Fatalf("at %d, key %s with deadline %d is left", now, key, deadline)
			}
		}
		if a.bytes > maxBytes {
			t.Fatalf("the agenda holds %d bytes", a.bytes)
		}
	}
	if expired < 300 {
		t.Errorf("only %d keys expired", expired)
	}
}
