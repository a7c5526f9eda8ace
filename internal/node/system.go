package node

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

// lookupAhead is how many following routes come with the one asked for.
const lookupAhead = 63

// systemLeader is the duties of the system range's leader, for one term. Its
// methods wait.
type systemLeader struct {
	leader *leader
	system *sysrange.State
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

func (s *systemLeader) answer(ctx context.Context, call *rpc.Call) (api.Response, error) {
	switch call.Op {
	case api.GetTimestamp.Op:
		return run(ctx, call, api.GetTimestamp, s.tick)
	case api.Lookup.Op:
		return run(ctx, call, api.Lookup, s.lookup)
	case api.Publish.Op:
		return run(ctx, call, api.Publish, s.publish)
	case api.NewRangeID.Op:
		return run(ctx, call, api.NewRangeID, s.newRangeID)
	case api.Register.Op:
		return run(ctx, call, api.Register, s.register)
	case api.Overview.Op:
		return run(ctx, call, api.Overview, s.overview)
	case api.Set.Op:
		return run(ctx, call, api.Set, s.set)
	case api.Decommission.Op:
		return run(ctx, call, api.Decommission, s.placer.decommission)
	case api.ProtectTimestamp.Op:
		return run(ctx, call, api.ProtectTimestamp, s.pins.pin)
	case api.OldestProtected.Op:
		return run(ctx, call, api.OldestProtected, s.pins.oldest)
	default:
		return api.Response{}, unknownOp(call.Op)
	}
}

// tickWindow is how many ticks one entry makes room for.
const tickWindow = 1 << 20

// oracle hands out ticks from a window below the replicated ceiling. A term starts
// with none, so all of its ticks are above all of every earlier term's.
type oracle struct {
	mu         sync.Mutex
	last, roof kv.OracleTS
}

func (o *oracle) take(ceiling kv.OracleTS) (kv.OracleTS, bool) {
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
func (s *systemLeader) tick(context.Context, api.None) (kv.OracleTS, error) {
	if _, err := s.leader.confirm(); err != nil {
		return 0, err
	}
	for ceiling := kv.OracleTS(0); ; {
		if tick, ok := s.oracle.take(ceiling); ok {
			return tick, nil
		}
		e, err := commit(s.leader, sysrange.Allocate{Counter: sysrange.Timestamps, Count: tickWindow})
		if err != nil {
			return 0, err
		}
		ceiling = kv.OracleTS(e.Number)
	}
}

// lookup does not confirm leadership: the directory is only a hint.
func (s *systemLeader) lookup(_ context.Context, q api.LookupRequest) (hint api.Hint, err error) {
	for _, desc := range s.system.Lookup(q.Key, q.Before, lookupAhead) {
		hint.Routes = append(hint.Routes, api.Route{Desc: desc})
	}
	hint.Addresses = s.leader.book.Addresses(hint.Routes)
	return hint, nil
}

func (s *systemLeader) publish(_ context.Context, descs []*kv.Descriptor) (none api.None, err error) {
	for _, desc := range descs {
		if desc == nil || desc.ID == kv.SystemRange || desc.Span.Empty() {
			return none, fmt.Errorf("%w: not the descriptor of a user range", kv.ErrInvalid)
		}
	}
	descs = slices.DeleteFunc(descs, s.system.Knows)
	if len(descs) > 0 {
		_, err = commit(s.leader, sysrange.Publish{Descs: descs})
		s.placer.nudge()
	}
	return none, err
}

func (s *systemLeader) newRangeID(context.Context, api.None) (kv.RangeID, error) {
	e, err := commit(s.leader, sysrange.Allocate{Counter: sysrange.RangeIDs, Count: 1})
	if err != nil {
		return 0, err
	}
	return kv.RangeID(e.Number), nil
}

func (s *systemLeader) register(_ context.Context, record kv.NodeRecord) (api.Registration, error) {
	e, err := commit(s.leader, sysrange.Register{Record: record})
	if err != nil {
		return api.Registration{}, err
	}
	if record.Address.Node == 0 {
		s.leader.note(api.Event{Kind: api.EventJoin, Node: kv.NodeID(e.Number), Reason: "started at " + record.Address.Addr})
	}
	s.placer.nudge()
	return api.Registration{Node: kv.NodeID(e.Number), Roster: roster(s.leader.book, s.system.Nodes())}, nil
}

// roster adds the recorded addresses to the book, and returns the result.
func roster(book *rpc.NodeDirectory, nodes []kv.NodeRecord) api.Roster {
	var recorded api.Roster
	for _, n := range nodes {
		if !n.Blank() {
			recorded.Addresses = append(recorded.Addresses, n.Address)
		}
		if n.Membership == kv.Removed {
			recorded.Removed = append(recorded.Removed, n.Address.Node)
		}
	}
	book.Learn(recorded)
	return book.Roster()
}

func (s *systemLeader) overview(context.Context, api.None) (api.Cluster, error) {
	if _, err := s.leader.confirm(); err != nil {
		return api.Cluster{}, err
	}
	cluster := api.Cluster{Settings: s.system.Settings()}
	for _, record := range slices.DeleteFunc(s.system.Nodes(), kv.NodeRecord.Blank) {
		cluster.Nodes = append(cluster.Nodes, api.NodeOverview{Record: record, Dead: s.placer.health(record.Address.Node) == placement.Dead})
	}
	return cluster, nil
}

func (s *systemLeader) set(_ context.Context, q api.Setting) (none api.None, err error) {
	name, value, err := settings.Check(q.Name, q.Value)
	if err == nil {
		_, err = commit(s.leader, sysrange.Set{Name: name, Value: value})
		s.placer.nudge()
	}
	return none, err
}
