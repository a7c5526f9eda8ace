package replica

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/multiraft"
)

// stateMachine is the node's multiraft.StateMachine. It runs on the apply stage, and
// passes the effects of entries to the loop.
type stateMachine struct {
	exec    executor
	machine *apply.Machine
	table   *table
	ops     RangeOps
}

// Apply implements multiraft.StateMachine.
func (s *stateMachine) Apply(work []multiraft.Committed) (func(), error) {
	effects, err := s.machine.Apply(work)
	if err != nil {
		return nil, err
	}
	for i := range effects {
		if e := &effects[i]; e.ChecksumView != nil {
			s.startDigest(e)
		}
	}
	return func() {
		for i := range effects {
			s.table.applied(&effects[i])
		}
	}, nil
}

// startDigest starts the job from here, so that its view is closed even if the loop has stopped.
func (s *stateMachine) startDigest(e *apply.Effect) {
	id := e.Range
	d := &digest{index: e.State.Applied.Index, response: api.DigestResponse{State: api.DigestRunning}}
	s.exec.post(func() {
		r := s.table.index.byID[id]
		r.digests = r.digests.with(d)
	})
	s.ops.Digest(DigestJob{Range: id, View: e.ChecksumView, Done: func(response api.DigestResponse) {
		s.exec.post(func() { d.response = response })
	}})
}
