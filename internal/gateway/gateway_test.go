package gateway

import (
	"context"
	"errors"
	"testing"

	"connectrpc.com/connect"

	"github.com/shardd/shardd/internal/client"
)

func TestAnUnknownOutcomeIsNeverTakenForAnotherError(t *testing.T) {
	for _, ended := range []error{nil, context.Canceled, context.DeadlineExceeded, client.ErrClosed} {
		err := translate(client.UnknownOutcome("no answer", ended))
		status, _ := errors.AsType[*connect.Error](err)
		if status.Code() != connect.CodeUnknown || status.Meta().Get(ReasonHeader) != "UNKNOWN_OUTCOME" || (ended != nil && errors.Is(err, ended)) {
			t.Errorf("after %v: %v, with %v", ended, err, status.Meta())
		}
	}
}

func TestLargeCallsLeaveMemoryForSmallOnes(t *testing.T) {
	m := newMemory(0)
	first, second, small := account{memory: m}, account{memory: m}, account{memory: m}
	if err := first.charge(leastMemory * 3 / 4); err != nil {
		t.Fatal(err)
	}
	if err := second.charge(smallCallBytes + 1); !errors.Is(err, errOverloaded) {
		t.Errorf("a second large call got %v", err)
	}
	if err := small.charge(smallCallBytes); err != nil {
		t.Errorf("a small call got %v", err)
	}
	for _, a := range []*account{&first, &second, &small} {
		a.close()
	}
	if used := m.used.Load(); used != 0 {
		t.Errorf("%d bytes are left", used)
	}
}
