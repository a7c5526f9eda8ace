package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

var errPinned = errors.New("a reader may still need the versions")

// pinsGather is the longest that a new leader waits for routers to pin again.
const pinsGather = 10 * time.Second

// pins is the oldest reader of each router that has an old one. They are kept only
// in the memory of the system range's leader: losing one can cause ErrTooOld, but
// never a wrong answer.
type pins struct {
	*env
	began time.Time

	mu       sync.Mutex
	byClient map[kv.ClientID]pin
	pruneAt  int
}

type pin struct {
	oldest kv.OracleTS
	until  time.Time
}

func (p *pins) pin(_ context.Context, q api.ProtectRequest) (readerTimeout time.Duration, err error) {
	if e := q.Expired; e != nil {
		p.log.Warn("idle readers lost their hold on old versions",
			"client", fmt.Sprintf("%.200s", e.Program), "readers", e.Count, "age", e.Age.Round(time.Second))
	}
	if set := p.settings.Load(); set != nil { // the default may be shorter than what users chose
		readerTimeout = set.ReaderTimeout
	}
	now, history := p.tasks.Now(), p.current().History
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byClient[q.Client] = (pin{q.Oldest, now.Add(history)})
	if len(p.byClient) > p.pruneAt {
		p.prune(now)
	}
	return readerTimeout, nil
}

func (p *pins) prune(now time.Time) {
	maps.DeleteFunc(p.byClient, func(_ kv.ClientID, pin pin) bool { return now.After(pin.until) })
	p.pruneAt = 2 * len(p.byClient)
}

func (p *pins) oldest(context.Context, api.None) (kv.OracleTS, error) {
	now := p.tasks.Now()
	if now.Sub(p.began) < min(p.current().History, pinsGather) {
		return 0, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prune(now)
	oldest := kv.MaxTimestamp.Oracle
	for _, pin := range p.byClient {
		oldest = min(oldest, pin.oldest)
	}
	return oldest, nil
}
