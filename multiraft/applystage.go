package multiraft

import (
	"cmp"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base/sched"
)

// applyJob is one group's part in a batch of the apply stage.
type applyJob struct {
	group   *Group
	leading bool
	msg     *pb.Message
}

// maxDeferredBytes is how much of followers' entries is enough for a batch.
const maxDeferredBytes = 1 << 20

// applyStage hands the committed entries of all groups to the state machine.
type applyStage struct {
	stage[applyJob]
	// backlog is the size of the entries that are not yet applied. The loop owns it, and the
	// next three fields.
	backlog int
	// Nobody waits for what followers apply, and large batches cost the engine much less. So
	// their jobs are deferred until there are enough, or until the next releaseDeferred.
	deferred      []applyJob
	deferredBytes int
	release       bool

	// The stage's goroutine owns these. The slices are reused from batch to batch.
	machine   StateMachine
	committed []Committed
	entries   []Entry
}

func newApplyStage(tasks *sched.Group, loop *sched.Queue[func()], machine StateMachine) *applyStage {
	s := &applyStage{machine: machine}
	s.stage = newStage(tasks, loop, s.apply)
	return s
}

// add runs on the loop, and queues a job. A leader's must not pass its group's deferred ones.
func (s *applyStage) add(job applyJob) {
	group := &job.group.jobs
	size := entriesSize(job.msg.Entries)
	s.backlog += size
	group.applying++
	if job.leading && !group.appliesDeferred {
		s.next = append(s.next, job)
		return
	}
	group.appliesDeferred = true
	s.deferred = append(s.deferred, job)
	s.deferredBytes += size
	if job.leading || s.deferredBytes > maxDeferredBytes {
		s.releaseDeferred()
	}
}

// releaseDeferred runs on the loop, and has the deferred jobs queued at the end of the round.
func (s *applyStage) releaseDeferred() { s.release = true }

// start runs on the loop, at the end of a round.
func (s *applyStage) start() {
	if s.release {
		for _, job := range s.deferred {
			job.group.jobs.appliesDeferred = false
		}
		s.next = append(s.next, s.deferred...)
		clear(s.deferred)
		s.deferred = s.deferred[:0]
		s.deferredBytes = 0
		s.release = false
	}
	s.stage.start()
}

// apply runs on the stage, and gives a batch to the state machine in one call.
func (s *applyStage) apply(jobs []applyJob) (done func(), err error) {
	if err := s.gather(jobs); err != nil {
		return nil, err
	}
	machineDone, err := s.machine.Apply(s.committed)
	clear(s.entries)
	clear(s.committed)
	return func() {
		if machineDone != nil {
			machineDone()
		}
		for i := range jobs {
			s.backlog -= entriesSize(jobs[i].msg.Entries)
			jobs[i].group.applied(&jobs[i])
		}
	}, err
}

// gather fills s.committed from the jobs, and joins those of one group into one run.
func (s *applyStage) gather(jobs []applyJob) error {
	s.committed = s.committed[:0]
	s.entries = s.entries[:0]
	slices.SortStableFunc(jobs, func(x, y applyJob) int { return cmp.Compare(x.group.id, y.group.id) })
	runStart := 0
	for i, job := range jobs {
		for _, e := range job.msg.Entries {
			data := e.Data
			if e.GetType() == pb.EntryConfChangeV2 {
				var change pb.ConfChangeV2
				if err := proto.Unmarshal(data, &change); err != nil {
					return fmt.Errorf("entry %d of group %d: %w", e.GetIndex(), job.group.id, err)
				}
				data = change.Context
			}
			s.entries = append(s.entries, Entry{position(e), data})
		}
		runEnds := i+1 == len(jobs) || jobs[i+1].group != job.group || jobs[i+1].leading != job.leading
		if runEnds {
			s.committed = append(s.committed, Committed{job.group.id, job.leading, s.entries[runStart:]})
			runStart = len(s.entries)
		}
	}
	return nil
}
