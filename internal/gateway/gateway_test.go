package gateway

import (
	"context"
	"errors"
	"testing"

	"connectrpc.com/connect"

	"github.com/shardd/shardd/internal/client"
	pb "github.com/shardd/shardd/proto/shardd/v1"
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

func TestGRPCServesEveryMethodOfTheService(t *testing.T) {
	served, defined := grpcMethods(&service{}), pb.File_shardd_v1_kv_proto.Services().Get(0).Methods()
	for i := range defined.Len() {
		if name := string(defined.Get(i).Name()); served[name] == nil {
			t.Errorf("%s is not served", name)
		}
	}
}
