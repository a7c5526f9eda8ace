package readpool

import (
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
)

const (
	// workers is enough to overlap waits for the disk.
	workers = 16
	// smallResponseBytes is the size up to which a response is sent however many others are waiting.
	smallResponseBytes = 4 << 10
)

var errCongested = errors.New("it has too many responses that clients have yet to take")

// Pool is the tasks that execute reads. Each serves all that it finds waiting from one view of the engine.
type Pool struct {
	machine  *apply.Machine
	refuse   func(*Read, error)
	queues   []*sched.Queue[*Read]
	rotation rotation
}

// New starts a pool that lives as long as tasks, which it cancels if the disk fails. Its
// workers call refuse for the reads that the client should try again.
func New(tasks *sched.Group, machine *apply.Machine, refuse func(*Read, error)) *Pool {
	p := &Pool{machine: machine, refuse: refuse}
	for range workers {
		queue := sched.NewQueue[*Read](tasks)
		p.queues = append(p.queues, queue)
		tasks.Go(func() {
			for ctx := tasks.Context(); ctx.Err() == nil; {
				if reads := queue.Take(ctx, sched.Forever); len(reads) > 0 {
					start := tasks.Now()
					tasks.CancelOn(p.serve(reads))
					p.rotation.observe(len(reads), tasks.Now().Sub(start))
				}
			}
		})
	}
	return p
}

// Submit takes over a bound read. Only the loop may call it, and it does not block.
func (p *Pool) Submit(read *Read) { p.queues[p.rotation.next()].Push(read, 0) }

func (p *Pool) serve(reads []*Read) error {
	v := p.machine.NewView()
	for _, read := range reads {
		response, err := p.execute(v, read)
		if v.Err() != nil { // then nothing that was read can be trusted
			break
		}
		if err != nil {
			p.refuse(read, err)
		} else {
			read.Reply(response)
		}
	}
	return v.Close()
}

func (p *Pool) execute(v *mvcc.View, read *Read) (api.Response, error) {
	if read.Congested(0) {
		return api.Response{}, errCongested
	}
	if !p.machine.Epoch.Holds(read.epoch) && !read.stillHeld(v.View) {
		return api.Response{}, ranges.ErrStale
	}
	response := read.execute(v)
	if size := len(response.Body); size > smallResponseBytes && read.Congested(size) {
		return api.Response{}, errCongested
	}
	return response, nil
}
