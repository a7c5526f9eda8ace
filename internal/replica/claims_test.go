package replica

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

// claimKey asks for a claim on one key, and returns where its answers arrive.
func claimKey(cs *claims, priority kv.Priority, key string) *[]bool {
	answers := new([]bool)
	cs.request(new(recordedCall), priority, kv.Spans{kv.Point([]byte(key))}, true, func(granted bool) { *answers = append(*answers, granted) })
	return answers
}

func TestOnlyALaterClaimOnTheSameKeyWaits(t *testing.T) {
	var cs claims
	claimKey(&cs, 5, "k")
	later, elsewhere := claimKey(&cs, 6, "k"), claimKey(&cs, 7, "other")
	if len(*later) != 0 || !slices.Equal(*elsewhere, []bool{true}) {
		t.Fatalf("a later claim got %v, and one on another key %v", *later, *elsewhere)
	}
	cs.set(1, 5, nil, false)
	if earlier := claimKey(&cs, 4, "k"); !slices.Equal(*later, []bool{true}) || !slices.Equal(*earlier, []bool{true}) {
		t.Errorf("after the release, the later claim got %v, and an earlier one %v", *later, *earlier)
	}
}

func TestARenewedClaimBlocksWritesOnlyUntilTheTimeout(t *testing.T) {
	const scans = 3 * claimScans
	var cs claims
	spans := kv.Spans{kv.Point([]byte("k"))}
	cs.set(1, 5, spans, true)
	blocked := 0
	for range 2 * scans {
		if cs.block(new(recordedCall), &kv.Write{Kind: kv.Put, Key: []byte("k")}, new(kv.TxnStep)) {
			blocked++
		}
		cs.set(1, 5, spans, false)
		cs.scan(scans * ScanInterval)
	}
	if blocked != scans {
		t.Errorf("writes were blocked for %d scans, want %d", blocked, scans)
	}
}
