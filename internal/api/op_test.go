package api

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// A new operation is open to clients only if it is added here on purpose.
func TestClientsMayCallOnlyTheseOperations(t *testing.T) {
	want := []string{
		"Get", "GetMany", "Scan", "Validate", "Witness", "Write",
		"Describe", "Init", "Status", "Digest", "Observe", "Inspect", "DamagedFiles",
		"Lookup", "GetTimestamp", "Overview", "Set", "Decommission", "ProtectTimestamp",
		"Split", "Transfer", "Checksum", "Merge", "RaiseBarrier", "LowerBarrier", "Claim", "TxnKeepalive",
		"Lock", "Unlock", "RenewLocks", "ReleaseLocks", "InspectLock", "ListLocks",
		"AwaitChanges", "ReadChanges", "CloseTimestamp", "RaiseBarriers", "SetHold", "ReleaseHold", "ListHolds",
		"Export", "GetEpoch", "NoteBackup", "NoteRestore",
		"GetStale", "RangeTime", "Diagnose", "ReadSystemReplica",
	}
	var open []string
	for number := range 256 {
		if info := Op(number).Info(); !info.NodeOnly {
			open = append(open, info.Name)
		}
	}
	slices.Sort(open)
	slices.Sort(want)
	if !slices.Equal(open, want) {
		t.Errorf("clients may call %v, want %v", open, want)
	}
}

func TestEveryFailedCodeCarriesItsOwnError(t *testing.T) {
	for number := range 256 {
		code := Code(number)
		info := code.Info()
		if (info.Outcome == Failed) != (info.Err != nil) {
			t.Errorf("code %d has outcome %d and error %v", code, info.Outcome, info.Err)
		}
		if info.Err == nil {
			continue
		}
		sent := fmt.Errorf("%w: the details", info.Err)
		response, _ := Final(sent)
		received := response.Err()
		if response.Code != code || !errors.Is(received, info.Err) || received.Error() != sent.Error() {
			t.Errorf("%q came back as code %d and %q", sent, response.Code, received)
		}
	}
}
