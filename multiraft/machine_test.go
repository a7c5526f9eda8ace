package multiraft

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// state is all of the tests' state machine. A command of zeros is counted, and
// any other is the next membership.
type state struct {
	Applied  Position
	Members  Members
	Commands int
}

type replica struct {
	*Group
	node  *node
	state state
}

func (n *node) load(id GroupID) (s state, err error) {
	v := store.NewView(n)
	if !store.Load(v, store.AppliedKey(id), &s) {
		s = state{Applied: InitialPosition, Members: trio}
	}
	return s, v.Close()
}

// Apply implements StateMachine.
func (n *node) Apply(work []Committed) (func(), error) {
	var reports []func()
	for _, run := range work {
		s, err := n.load(run.Group)
		r := n.replicas[run.Group-1]
		for _, e := range run.Entries {
			if e.Index != s.Applied.Index+1 {
				return nil, fmt.Errorf("entry %v follows %v", e.Position, s.Applied)
			}
			s.Applied = e.Position
			if len(e.Data) > 0 && e.Data[0] == 0 {
				s.Commands++
			} else if len(e.Data) > 0 {
				s.Members = nil
				err = cmp.Or(err, wire.Unmarshal(e.Data, &s.Members))
			}
			after := s
			reports = append(reports, func() {
				r.state = after
				r.SetMembers(after.Members)
			})
		}
		b := n.NewBatch()
		store.Save(b, store.AppliedKey(run.Group), &s)
		if err := cmp.Or(err, b.Commit(false)); err != nil {
			return nil, err
		}
	}
	return func() {
		for _, report := range reports {
			report()
		}
	}, nil
}

type handler struct{ *replica }

func (handler) StatusChanged() {}

func (handler) Propose() {}

func (h handler) SendSnapshot(request SnapshotRequest) {
	c, s := h.node.cluster, h.state
	to := c.node(request.To.Node)
	target := to.replicas[h.id-1]
	snapshot := &Snapshot{
		From: request.From, FromNode: h.node.id, Term: request.Term, Position: s.Applied, Members: s.Members,
		Install: func(records store.Records) error {
			to.installs.Add(1)
			store.Save(records, store.AppliedKey(h.id), &s)
			in := store.NewIngestion(to)
			defer in.Discard()
			return cmp.Or(in.ReplaceWith(store.ReplicaExtent(h.id), records), in.Commit())
		},
		Done: func(installed bool) {
			if installed {
				target.state = s
			}
			h.node.host.Do(func() { h.SnapshotSent(request, installed) })
		},
	}
	c.wire.Go(func() {
		time.Sleep(10 * latency)
		to.host.Do(func() { target.Restore(snapshot) })
	})
}
