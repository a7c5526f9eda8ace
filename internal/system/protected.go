package system

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
)

// maxRenewalWait is the longest that a new leader waits for clients to protect their timestamps again.
const maxRenewalWait = 10 * time.Second

// ProtectedTimestamps has the oldest read timestamp of each client that has a long reader.
// Garbage collection leaves the versions that those need. They are kept only in memory:
// losing one can cause ErrTooOld, but never a wrong answer. It is safe for concurrent use.
type ProtectedTimestamps struct {
	clock    sched.Runtime
	settings *settings.Current
	holds    func() []kv.Hold
	log      *slog.Logger
	began    time.Time

	mu       sync.Mutex
	byClient map[kv.ClientID]protection
	// pruneAbove is the size of the map at which its expired entries are next dropped.
	pruneAbove int
}

type protection struct {
	ts      kv.OracleTS
	expires time.Time
	// age and idle are the reader's, as of when the protection was renewed.
	renewed   time.Time
	age, idle time.Duration
}

func newProtectedTimestamps(clock sched.Runtime, current *settings.Current, holds func() []kv.Hold, log *slog.Logger) *ProtectedTimestamps {
	return &ProtectedTimestamps{clock: clock, settings: current, holds: holds, log: log, began: clock.Now(), byClient: map[kv.ClientID]protection{}}
}

// Protect sets a client's timestamp, for as long as the history setting. It returns the
// reader-timeout setting, or zero while that is not known.
func (p *ProtectedTimestamps) Protect(_ context.Context, q api.ProtectRequest) (readerTimeout time.Duration, err error) {
	if e := q.Expired; e != nil {
		p.log.Warn("idle readers lost their hold on old versions",
			"client", fmt.Sprintf("%.200s", e.Program), "readers", e.Count, "age", e.Age.Round(time.Second))
	}
	if known := p.settings.Known(); known != nil { // the default may be shorter than what users chose
		readerTimeout = known.ReaderTimeout
	}
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byClient[q.Client] = protection{ts: q.Oldest, expires: now.Add(p.settings.Get().History), renewed: now, age: q.Age, idle: q.Idle}
	if len(p.byClient) > p.pruneAbove {
		p.prune(now)
	}
	return readerTimeout, nil
}

func (p *ProtectedTimestamps) prune(now time.Time) {
	maps.DeleteFunc(p.byClient, func(_ kv.ClientID, held protection) bool { return now.After(held.expires) })
	p.pruneAbove = 2 * len(p.byClient)
}

// Oldest returns the lowest timestamp that a client or a hold protects. It is zero, which protects
// everything, until clients have had time to find this leader.
func (p *ProtectedTimestamps) Oldest(context.Context, api.None) (kv.OracleTS, error) {
	now := p.clock.Now()
	if now.Sub(p.began) < min(p.settings.Get().History, maxRenewalWait) {
		return 0, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prune(now)
	oldest := kv.MaxTimestamp.Oracle
	for _, held := range p.byClient {
		oldest = min(oldest, held.ts)
	}
	for _, hold := range p.holds() {
		if !hold.Expired(now) {
			oldest = min(oldest, hold.TS)
		}
	}
	return oldest, nil
}
