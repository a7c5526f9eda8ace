package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// clients is a frontend's connections. It is the engine's process list, with no record of progress.
// Any goroutine may call it.
type clients struct {
	sql.EmptyProcessList
	gone sync.WaitGroup

	mu     sync.Mutex
	byID   map[uint32]*client
	closed bool
}

// add reports whether the frontend is still open, and so has taken the client.
func (l *clients) add(c *client) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.byID[c.id] = c
		l.gone.Add(1)
	}
	return !l.closed
}

func (l *clients) remove(c *client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byID[c.id] == c {
		delete(l.byID, c.id)
		l.gone.Done()
	}
}

func (l *clients) find(id uint32) *client {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byID[id]
}

func (l *clients) all() []*client {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.byID), func(a, b *client) int { return cmp.Compare(a.id, b.id) })
}

// Processes is for SHOW PROCESSLIST.
func (l *clients) Processes() (processes []sql.Process) {
	for _, c := range l.all() {
		processes = append(processes, c.process())
	}
	return processes
}

// Kill ends a client's statement.
func (l *clients) Kill(id uint32) {
	if c := l.find(id); c != nil {
		c.interrupt(sqlerr.Interrupted.New())
	}
}

func (l *clients) hangUp(id uint32) error {
	if c := l.find(id); c != nil {
		c.hangUp()
	}
	return nil
}

// close hangs up on all clients, and waits until their transactions are rolled back.
func (l *clients) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	for _, c := range l.all() {
		c.hangUp()
	}
	l.gone.Wait()
}
