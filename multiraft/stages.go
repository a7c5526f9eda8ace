package multiraft

import (
	"cmp"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// stallTicks is how long a stage may spend on one batch before the node counts
// as stalled, and falls silent so that others take over its groups.
const stallTicks = 50

// stage does jobs off the loop, in order and one batch at a time. Jobs that come
// while it is busy form the next batch.
type stage[Job any] struct {
	host    *Host
	batches *sched.Queue[[]Job]
	// work runs on the stage, and returns what the loop must do next.
	work func([]Job) (done func(), err error)

	next, spare []Job
	busy        bool
	busyTicks   int
	lastTicks   int // that the last batch took
}

func newStage[Job any](h *Host, work func([]Job) (func(), error)) stage[Job] {
	return stage[Job]{host: h, batches: sched.NewQueue[[]Job](h.tasks), work: work}
}

func (s *stage[Job]) start() {
	if !s.busy && len(s.next) > 0 {
		s.batches.Push(s.next, 0)
		s.next, s.spare, s.busy = s.spare, nil, true
	}
}

// tick returns how many ticks the current batch has taken.
func (s *stage[Job]) tick() int {
	if s.busy {
		s.busyTicks++
	}
	return s.busyTicks
}

func (s *stage[Job]) run() {
	for ctx := s.host.tasks.Context(); ctx.Err() == nil; {
		for _, jobs := range s.batches.Take(ctx, sched.Forever) {
			done, err := s.work(jobs)
			if err != nil {
				s.host.tasks.Cancel(err)
				return
			}
			s.host.Do(func() {
				s.lastTicks = min(s.busyTicks, stallTicks)
				done()
				clear(jobs)
				s.spare, s.busy, s.busyTicks = jobs[:0], false, 0
			})
		}
	}
}

// logJob is one group's part in a batch of the log stage.
type logJob struct {
	group               *Group
	snapshot            *Snapshot // installed before the rest is written
	entries             []*pb.Entry
	dropFirst, dropLast kv.Index
	truncated           Position
	hard                store.HardState
	saveHard            bool
	sync                bool
	// responses wait until this job and all earlier ones are durable.
	responses []*pb.Message
}

func (j *logJob) writes() bool { return j.snapshot != nil || j.saveHard || len(j.entries) > 0 }

func (j *logJob) size() int { return entriesSize(j.entries) }

func entriesSize(entries []*pb.Entry) (n int) {
	for _, e := range entries {
		n += entrySize(e.Data)
	}
	return n
}

// maxBatchBytes is where the log stage starts another batch under the same sync. A batch
// is a second copy of its entries, and the engine keeps a large one until it is flushed.
const maxBatchBytes = 2 << 20

// writer is the log stage.
type writer struct {
	stage[logJob]
	bytes int // of entries not yet written; the loop's
	log   store.LogWriter
}

func newWriter(h *Host) *writer {
	w := &writer{}
	w.stage = newStage(h, w.write)
	return w
}

func (w *writer) add(job logJob) {
	job.group.writing++
	w.bytes += job.size()
	w.next = append(w.next, job)
}

func (w *writer) write(jobs []logJob) (func(), error) {
	engine := w.host.engine
	batch, sync, size := engine.NewBatch(), false, 0
	// The engine takes keys faster in order.
	slices.SortStableFunc(jobs, func(x, y logJob) int { return cmp.Compare(x.group.id, y.group.id) })
	for i := range jobs {
		job := &jobs[i]
		id := job.group.id
		if size > maxBatchBytes {
			if err := batch.Commit(false); err != nil {
				return nil, fmt.Errorf("writing the Raft log: %w", err)
			}
			batch, size = engine.NewBatch(), 0
		}
		size += job.size()
		if job.snapshot != nil {
			if err := batch.Commit(false); err != nil {
				return nil, fmt.Errorf("writing the Raft log: %w", err)
			}
			// The entries that follow the snapshot are not written yet.
			hard := store.HardState{Term: job.hard.Term, Vote: job.hard.Vote}
			if err := job.snapshot.install(id, hard); err != nil {
				return nil, err
			}
			// The ingestion is durable already. The sync lets an engine that counts its
			// syncs count this promise too.
			batch, sync = engine.NewBatch(), true
		}
		for _, e := range job.entries {
			w.log.Append(batch, id, store.Entry{Position: position(e), Type: byte(e.GetType()), Data: e.Data})
		}
		if job.dropFirst > 0 {
			w.log.Drop(batch, id, job.dropFirst, job.dropLast)
		}
		if job.truncated.Index > 0 {
			store.SetTruncated(batch, id, job.truncated)
		}
		if job.saveHard {
			store.SetHardState(batch, id, job.hard)
		}
		sync = sync || job.sync
	}
	if err := w.host.lag.commit(batch, sync); err != nil {
		return nil, fmt.Errorf("writing the Raft log: %w", err)
	}
	return func() {
		for i := range jobs {
			w.bytes -= jobs[i].size()
			jobs[i].group.written(&jobs[i])
		}
	}, nil
}

func position(e *pb.Entry) Position {
	return Position{Index: kv.Index(e.GetIndex()), Term: kv.Term(e.GetTerm())}
}

// applyJob is one group's part in a batch of the apply stage.
type applyJob struct {
	group   *Group
	leading bool
	msg     *pb.Message
}

const maxHeldBytes = 1 << 20

// applier is the apply stage.
type applier struct {
	stage[applyJob]
	machine StateMachine
	bytes   int // of entries not yet applied; the loop's
	// Nobody waits for what followers apply, and large batches cost the engine much
	// less, so their jobs are held until there are enough, or a tick, or a hurry.
	held      []applyJob
	heldBytes int
	hurried   bool

	committed []Committed
	entries   []Entry
}

func newApplier(h *Host, machine StateMachine) *applier {
	a := &applier{machine: machine}
	a.stage = newStage(h, a.apply)
	return a
}

func (a *applier) add(job applyJob) {
	g, size := job.group, entriesSize(job.msg.Entries)
	a.bytes += size
	g.applying++
	if job.leading && !g.held {
		a.next = append(a.next, job)
		return
	}
	g.held, a.held = true, append(a.held, job)
	a.heldBytes += size
	a.hurried = a.hurried || job.leading || a.heldBytes > maxHeldBytes
}

// hurry lets go of the held jobs at the end of the round.
func (a *applier) hurry() { a.hurried = true }

func (a *applier) start() {
	if a.hurried {
		for _, job := range a.held {
			job.group.held = false
		}
		a.next = append(a.next, a.held...)
		clear(a.held)
		a.held, a.heldBytes, a.hurried = a.held[:0], 0, false
	}
	a.stage.start()
}

func (a *applier) apply(jobs []applyJob) (func(), error) {
	a.committed, a.entries = a.committed[:0], a.entries[:0]
	slices.SortStableFunc(jobs, func(x, y applyJob) int { return cmp.Compare(x.group.id, y.group.id) })
	first := 0
	for i, job := range jobs {
		for _, e := range job.msg.Entries {
			data := e.Data
			if e.GetType() == pb.EntryConfChangeV2 {
				var change pb.ConfChangeV2
				if err := proto.Unmarshal(data, &change); err != nil {
					return nil, fmt.Errorf("entry %d of group %d: %w", e.GetIndex(), job.group.id, err)
				}
				data = change.Context
			}
			a.entries = append(a.entries, Entry{position(e), data})
		}
		if i+1 == len(jobs) || jobs[i+1].group != job.group || jobs[i+1].leading != job.leading {
			a.committed, first = append(a.committed, Committed{job.group.id, job.leading, a.entries[first:]}), len(a.entries)
		}
	}
	done, err := a.machine.Apply(a.committed)
	clear(a.entries)
	clear(a.committed)
	return func() {
		if done != nil {
			done()
		}
		for i := range jobs {
			a.bytes -= entriesSize(jobs[i].msg.Entries)
			jobs[i].group.applied(&jobs[i])
		}
	}, err
}
