package multiraft

import (
	"cmp"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// logJob is one group's part in a batch of the log stage.
type logJob struct {
	group               *Group
	snapshot            *Snapshot // installed before the rest is written
	entries             []*pb.Entry
	dropFirst, dropLast Index    // the entries to delete, if dropFirst is not zero
	truncated           Position // the new start of the log, if it is not zero
	hard                store.HardState
	saveHard            bool
	sync                bool
	// responses wait until this job and all earlier ones are durable.
	responses []*pb.Message
}

func (j *logJob) writes() bool { return j.snapshot != nil || j.saveHard || len(j.entries) > 0 }

func (j *logJob) size() int { return entriesSize(j.entries) }

// maxBatchBytes is where the log stage starts another batch under the same sync. A batch
// is a second copy of its entries, and the engine keeps a large one until it is flushed.
const maxBatchBytes = 2 << 20

// logStage writes the Raft logs and hard states of all groups.
type logStage struct {
	stage[logJob]
	// backlog is the size of the entries that are not yet written. The loop owns it.
	backlog int

	// The stage's goroutine owns these.
	engine store.Engine
	lag    *lagMonitor
	log    store.LogWriter
}

func newLogStage(tasks *sched.Group, loop *sched.Queue[func()], engine store.Engine, lag *lagMonitor) *logStage {
	s := &logStage{engine: engine, lag: lag}
	s.stage = newStage(tasks, loop, s.write)
	return s
}

// add runs on the loop, and puts a job in the next batch.
func (s *logStage) add(job logJob) {
	job.group.jobs.writing++
	s.backlog += job.size()
	s.next = append(s.next, job)
}

// write runs on the stage. It writes a batch of jobs, with at most one sync at the end.
func (s *logStage) write(jobs []logJob) (done func(), err error) {
	// The engine takes keys faster in order.
	slices.SortStableFunc(jobs, func(x, y logJob) int { return cmp.Compare(x.group.id, y.group.id) })
	batch := s.engine.NewBatch()
	size := 0
	sync := false
	for i := range jobs {
		job := &jobs[i]
		if size > maxBatchBytes || job.snapshot != nil {
			if err := batch.Commit(false); err != nil {
				return nil, fmt.Errorf("writing the Raft log: %w", err)
			}
			if job.snapshot != nil {
				// The commit index is left out: the entries after the snapshot are not written yet.
				hard := store.HardState{Term: job.hard.Term, Vote: job.hard.Vote}
				if err := job.snapshot.install(job.group.id, hard); err != nil {
					return nil, err
				}
				// The ingestion is durable already. The sync lets an engine that counts its
				// syncs count this promise too.
				sync = true
			}
			batch = s.engine.NewBatch()
			size = 0
		}
		s.addToBatch(batch, job)
		size += job.size()
		sync = sync || job.sync
	}
	if err := s.lag.commit(batch, sync); err != nil {
		return nil, fmt.Errorf("writing the Raft log: %w", err)
	}
	return func() {
		for i := range jobs {
			s.backlog -= jobs[i].size()
			jobs[i].group.written(&jobs[i])
		}
	}, nil
}

func (s *logStage) addToBatch(batch store.Batch, job *logJob) {
	id := job.group.id
	for _, e := range job.entries {
		s.log.Append(batch, id, store.Entry{Position: position(e), Type: byte(e.GetType()), Data: e.Data})
	}
	if job.dropFirst > 0 {
		s.log.Drop(batch, id, job.dropFirst, job.dropLast)
	}
	if job.truncated.Index > 0 {
		store.SetTruncated(batch, id, job.truncated)
	}
	if job.saveHard {
		store.SetHardState(batch, id, job.hard)
	}
}
