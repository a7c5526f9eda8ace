package rpc

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

func TestRefusedClientKeepsTheReasonAndRedialsSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dials atomic.Int64
		refusal := newClientLimit(1, 1).check(1, false)
		client := NewClient(newTasks(t), opensLocal(func(s Stream) {
			defer s.Close()
			dials.Add(1)
			_ = Accept(t.Context(), sched.Real{}, s, func(Hello) (*api.Credentials, error) { return nil, refusal })
			time.Sleep(time.Millisecond)
		}))
		for end := time.Now().Add(ClientLimitPause * 3 / 2); time.Now().Before(end); time.Sleep(2 * redialPause) {
			_, err := client.Call(t.Context(), api.Request{}, time.Second)
			if !errors.Is(err, ErrTooManyClients) || !strings.HasSuffix(err.Error(), refusal.Error()) {
				t.Fatalf("the call failed with %v", err)
			}
		}
		if got := dials.Load(); got != 2 {
			t.Errorf("the client dialled %d times, want 2", got)
		}
	})
}
