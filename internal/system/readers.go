package system

import (
	"time"

	"github.com/shardd/shardd/internal/api"
)

// readerSilence is how long after its last renewal a reader is taken to have ended.
const readerSilence = 3 * time.Second

// List returns the oldest readers that garbage collection is waiting for.
func (p *ProtectedTimestamps) List() (readers []api.Reader) {
	now := p.clock.Now()
	for _, hold := range p.holds() {
		if !hold.Expired(now) { // its versions are as old as its watcher's last move
			readers = append(readers, api.Reader{Hold: hold.Name, Age: hold.Age(now), Idle: hold.Age(now)})
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for client, held := range p.byClient {
		// A client renews several times a second, and sends nothing when its last reader ends.
		if now.Sub(held.renewed) < readerSilence {
			readers = append(readers, api.Reader{Client: api.Client{ID: client}, Age: held.age, Idle: held.idle})
		}
	}
	return api.NotableReaders(readers)
}
