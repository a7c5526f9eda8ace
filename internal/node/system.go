package node

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/settings"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// lookupAhead is how many following routes come with the one asked for.
const lookupAhead = 63

// systemLeader is the duties of the system range's leader, for one term. Its
// methods wait.
type systemLeader struct {
	leader *leader
	system *ranges.System
	oracle oracle
	placer *placer
	pins   *pins
}

func newSystemLeader(l *leader) *systemLeader {
	return &systemLeader{
		leader: l, system: l.machine.System(), placer: startPlacer(l),
		pins: &pins{env: l.env, began: l.tasks.Now(), byClient: map[kv.ClientID]pin{}},
	}
}

func (s *systemLeader) answer(ctx context.Context, call *rpc.Call) (rpc.Response, error) {
	switch call.Op {
	case rpc.Tick.Op:
		return run(ctx, call, rpc.Tick, s.tick)
	case rpc.Lookup.Op:
		return run(ctx, call, rpc.Lookup, s.lookup)
	case rpc.Publish.Op:
		return run(ctx, call, rpc.Publish, s.publish)
	case rpc.NewRangeID.Op:
		return run(ctx, call, rpc.NewRangeID, s.newRangeID)
	case rpc.Register.Op:
		return run(ctx, call, rpc.Register, s.register)
	case rpc.Overview.Op:
		return run(ctx, call, rpc.Overview, s.overview)
	case rpc.Set.Op:
		return run(ctx, call, rpc.Set, s.set)
	case rpc.Decommission.Op:
		return run(ctx, call, rpc.Decommission, s.placer.decommission)
	case rpc.Pin.Op:
		return run(ctx, call, rpc.Pin, s.pins.pin)
	case rpc.OldestPin.Op:
		return run(ctx, call, rpc.OldestPin, s.pins.oldest)
	default:
		return rpc.Response{}, unknownOp(call.Op)
	}
}

// tickWindow is how many ticks one entry makes room for.
const tickWindow = 1 << 20

// oracle hands out ticks from a window below the replicated ceiling. A term starts
// with none, so all of its ticks are above all of every earlier term's.
type oracle struct {
	mu         sync.Mutex
	last, roof kv.Tick
}

func (o *oracle) take(ceiling kv.Tick) (kv.Tick, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if ceiling > o.roof {
		o.last, o.roof = ceiling-tickWindow, ceiling
	}
	if o.last == o.roof {
		return 0, false
	}
	o.last++
	return o.last, true
}

// tick confirms leadership first: a later term may have given out higher ticks.
func (s *systemLeader) tick(context.Context, rpc.None) (kv.Tick, error) {
	if _, err := s.leader.confirm(); err != nil {
		return 0, err
	}
	for ceiling := kv.Tick(0); ; {
		if tick, ok := s.oracle.take(ceiling); ok {
			return tick, nil
		}
		e, err := commit(s.leader, ranges.Allot{Counter: ranges.Ticks, Count: tickWindow})
		if err != nil {
			return 0, err
		}
		ceiling = kv.Tick(e.Number)
	}
}

// lookup does not confirm leadership: the directory is only a hint.
func (s *systemLeader) lookup(_ context.Context, q rpc.LookupRequest) (hint rpc.Hint, err error) {
	for _, desc := range s.system.Lookup(q.Key, q.Before, lookupAhead) {
		hint.Routes = append(hint.Routes, rpc.Route{Desc: desc})
	}
	hint.Addresses = s.leader.book.Addresses(hint.Routes)
	return hint, nil
}

func (s *systemLeader) publish(_ context.Context, descs []*kv.Descriptor) (none rpc.None, err error) {
	for _, desc := range descs {
		if desc == nil || desc.ID == kv.SystemRange || desc.Span.Empty() {
			return none, fmt.Errorf("%w: not the descriptor of a user range", kv.ErrInvalid)
		}
	}
	if descs = slices.DeleteFunc(descs, s.system.Knows); len(descs) > 0 {
		_, err = commit(s.leader, ranges.Publish{Descs: descs})
		s.placer.nudge()
	}
	return none, err
}

func (s *systemLeader) newRangeID(context.Context, rpc.None) (kv.RangeID, error) {
	e, err := commit(s.leader, ranges.Allot{Counter: ranges.RangeIDs, Count: 1})
	if err != nil {
		return 0, err
	}
	return kv.RangeID(e.Number), nil
}

func (s *systemLeader) register(_ context.Context, record kv.NodeRecord) (rpc.Registration, error) {
	e, err := commit(s.leader, ranges.Register{Record: record})
	if err != nil {
		return rpc.Registration{}, err
	}
	if record.Address.Node == 0 {
		s.leader.note(rpc.Event{Kind: rpc.EventJoin, Node: kv.NodeID(e.Number), Reason: "started at " + record.Address.Addr})
	}
	s.placer.nudge()
	return rpc.Registration{Node: kv.NodeID(e.Number), Roster: roster(s.leader.book, s.system.Nodes())}, nil
}

// roster adds the recorded addresses to the book, and returns the result.
func roster(book *rpc.Book, nodes []kv.NodeRecord) rpc.Roster {
	var recorded rpc.Roster
	for _, n := range nodes {
		if !n.Blank() {
			recorded.Addresses = append(recorded.Addresses, n.Address)
		}
		if n.Standing == kv.Removed {
			recorded.Removed = append(recorded.Removed, n.Address.Node)
		}
	}
	book.Learn(recorded)
	return book.Roster()
}

func (s *systemLeader) overview(context.Context, rpc.None) (rpc.Cluster, error) {
	if _, err := s.leader.confirm(); err != nil {
		return rpc.Cluster{}, err
	}
	cluster := rpc.Cluster{Settings: s.system.Settings()}
	for _, record := range slices.DeleteFunc(s.system.Nodes(), kv.NodeRecord.Blank) {
		cluster.Nodes = append(cluster.Nodes, rpc.NodeOverview{Record: record, Dead: s.placer.health(record.Address.Node) == placement.Dead})
	}
	return cluster, nil
}

func (s *systemLeader) set(_ context.Context, q rpc.Setting) (none rpc.None, err error) {
	name, value, err := settings.Check(q.Name, q.Value)
	if err == nil {
		_, err = commit(s.leader, ranges.Set{Name: name, Value: value})
		s.placer.nudge()
	}
	return none, err
}
