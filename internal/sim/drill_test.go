package sim

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// A drill stages one known failure. Its calls go into the history, and it ends as a
// storm does: the cluster is healed and examined, and the history checked.
type drill struct {
	play
	c *caller // the director's
}

// Counters on either side of the usual cut.
var low, high = keyIndex([]byte("b#")), keyIndex([]byte("h#"))

const cut = "f"

// setup is a drill's cluster: by default three nodes, with one range and short logs.
type setup struct {
	nodes  int
	cuts   string
	adjust func(*Options)
	// still keeps placement from moving replicas, and so from undoing the story's own moves.
	still bool
}

func (u setup) rehearse(t *testing.T, story func(drill)) {
	t.Helper()
	set := settings.Defaults
	o := Options{Settings: &set, Limits: &multiraft.Limits{LogBytes: 500, TruncateBytes: 1}, Log: traceLog()}
	if u.nodes == 0 {
		u.nodes = 3
	}
	if u.adjust != nil {
		u.adjust(&o)
	}
	for _, seed := range chosenSeeds(scaled(1, 3)) {
		result := simulate(seed, o, u.nodes, func(s *scenario, ctx context.Context, db *router.DB) error {
			d := drill{play{s, ctx, db}, s.workload.newCaller(s.director, db)}
			if u.still {
				d.allowMoves(0)
			}
			for key := range strings.FieldsSeq(u.cuts) {
				d.must(db.Split(ctx, []byte(key)))
			}
			d.bump(low, high)
			story(d)
			if u.still {
				d.allowMoves(set.MaxMoves)
			}
			d.mend()
			return s.examine(ctx, db)
		})
		if result.Failure != nil {
			t.Fatalf("seed %d: %v\n%s", seed, result.Failure, replay(t, seed))
		}
	}
}

// allowMoves goes by the nodes' defaults, since no user may choose zero.
func (d drill) allowMoves(n int) {
	d.settings.MaxMoves = n
	d.restart(d.machines...)
}

func (d drill) mend() { (&nemesis{scenario: d.scenario}).heal() }

func (d drill) bump(counters ...int) {
	for _, key := range counters {
		d.must(d.c.increment(d.ctx, key))
	}
}

// soon is until, for a state that may not last.
func (d drill) soon(what string, holds func() bool) {
	for deadline := d.w.now + calmWithin; !holds(); d.director.sleep(time.Millisecond) {
		d.expect(d.w.now < deadline, "timed out waiting until %s", what)
	}
}

// awaiting returns a function that waits until something has happened once more.
func (d drill) awaiting(what string) func() {
	before := d.w.reached[what]
	return func() { d.until(what, func() bool { return d.w.reached[what] > before }) }
}

func (d drill) desc(key int) *kv.Descriptor { return d.holders()[key].Desc }

func (d drill) info(key int) router.RangeInfo {
	infos, err := d.db.Ranges(d.ctx)
	d.must(err)
	id := d.desc(key).ID
	return infos[slices.IndexFunc(infos, func(r router.RangeInfo) bool { return r.ID == id })]
}

// cast returns the machines in an order that the seed picks.
func (d drill) cast() []*machine {
	ms := slices.Clone(d.machines)
	d.w.Shuffle(len(ms), func(i, j int) { ms[i], ms[j] = ms[j], ms[i] })
	return ms
}

// lead is patient, since a transfer to a node that has only just restarted is refused.
func (d drill) lead(key int, m *machine) {
	d.until(m.addr+" leads", func() bool { return d.db.Transfer(d.ctx, []byte(keys[key]), m.id) == nil })
}

func (d drill) leadSystem(m *machine) {
	_, err := router.Invoke(d.ctx, d.db, router.Target{System: true}, api.Transfer, api.TransferRequest{To: m.id})
	d.must(err)
}

// move puts a range on the given machines, under the first.
func (d drill) move(key int, to ...*machine) {
	var voters []kv.NodeID
	for _, m := range to {
		voters = append(voters, m.id)
	}
	slices.Sort(voters)
	d.soon("the range has moved", func() bool {
		if members := d.desc(key).Members; members.Stable() && slices.Equal(members.Voters(), voters) {
			return true
		}
		_, err := router.Invoke(d.ctx, d.db, router.Target{Key: []byte(keys[key])}, api.Colocate, voters)
		d.must(err)
		return false
	})
	d.lead(key, to[0])
}

// sever cuts a process from machines, in both directions.
func (d drill) sever(name string, from ...*machine) {
	for _, m := range from {
		d.net.cuts[[2]string{name, m.addr}], d.net.cuts[[2]string{m.addr, name}] = true, true
	}
}

func (d drill) restart(ms ...*machine) {
	for _, m := range ms {
		m.crash(false)
	}
	for _, m := range ms {
		m.start()
	}
}

// starve keeps from a replica all that its leader sends.
func (d drill) starve(m *machine, group kv.RangeID) (release func()) {
	return d.watch.withhold(func(_, to *machine, g kv.RangeID, msg *pb.Message) bool {
		return to == m && g == group && (msg.GetType() == pb.MsgApp || msg.GetType() == pb.MsgHeartbeat)
	})
}

// outrun writes until the leader's log no longer has what m needs.
func (d drill) outrun(m, leader *machine, key int) {
	d.outrunBy(m, leader, d.desc(key).ID, func() { d.bump(key) })
}

func (d drill) outrunBy(m, leader *machine, group kv.RangeID, write func()) {
	d.soon("the log is truncated", func() bool {
		write()
		d.director.sleep(10 * time.Millisecond)
		s, _ := m.disk.replica(group)
		return leader.disk.truncated(group) > s.Applied.Index+2 // m may hold entries that it has not applied
	})
}

// hold takes the messages that match out of the network, until they are released.
func (d drill) hold(matches func(from, to *process, m rpc.Message) bool) (held *[]func(), release func()) {
	held = new([]func())
	d.net.intercept = func(from, to *process, m rpc.Message, deliver func()) bool {
		if !matches(from, to, m) {
			return false
		}
		*held = append(*held, deliver)
		return true
	}
	return held, func() {
		d.net.intercept = nil
		for _, deliver := range *held {
			deliver()
		}
	}
}

// carries reports whether m is a Raft frame with a message of some type.
func carries(m rpc.Message, kind pb.MessageType) (found bool) {
	if chunk, ok := m.(*rpc.Chunk); ok { // a snapshot's chunk is no frame, and carries none
		_, _ = multiraft.FilterFrame(chunk.Payload, func(_ kv.RangeID, msg *pb.Message) bool {
			found = found || msg.GetType() == kind
			return true
		})
	}
	return found
}

// user is an actor whose calls go into the history.
type user struct {
	*actor
	c *caller
}

// newUser returns one that knows the routes of some keys.
func (d drill) newUser(warm ...int) user {
	a := d.newActor()
	u := user{a, d.workload.newCaller(a.p, a.db)}
	u.spawn(func() {
		for _, key := range warm {
			d.must(u.c.increment(d.ctx, key))
		}
	})
	u.join()
	return u
}

// load keeps incrementing counters, and no call may fail, until it is stopped.
func (d drill) load(counters ...int) (stop func()) {
	u, stopped := d.newUser(), false
	for _, key := range counters {
		u.spawn(func() {
			for ; !stopped; u.p.sleep(50 * time.Millisecond) {
				d.must(u.c.increment(d.ctx, key))
			}
		})
	}
	return func() {
		stopped = true
		u.join()
	}
}

// prepare begins a transaction that reads and overwrites keys, and returns its commit.
func (d drill) prepare(c *caller, written ...int) (commit func(context.Context) error) {
	op := c.begin()
	tx, err := c.db.Begin(d.ctx)
	d.must(err)
	for _, key := range written {
		old, err := tx.GetMany(d.ctx, [][]byte{[]byte(keys[key])})
		d.must(err)
		value := c.fresh()
		d.must(tx.Put([]byte(keys[key]), []byte(value)))
		op.accesses = append(op.accesses, access{kind: saw, key: key, value: string(old[0])}, access{kind: wrote, key: key, value: value})
		c.ledger.open[intent{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{op}
	}
	return func(ctx context.Context) error { return c.end(op, tx.Commit(ctx)) }
}

// crashAtStep crashes m at the nth thing that its disk does from now on, sees that
// each replica's data is just what its state accounts for, and starts it again.
func (d drill) crashAtStep(m *machine, n int) (disarm func() (struck bool)) {
	m.disk.onStep = func() {
		n--
		if n != 0 {
			return
		}
		d.w.after(0, func() {
			m.crash(false)
			d.must(m.disk.accountedFor())
			m.start()
		})
	}
	return func() bool {
		m.disk.onStep = nil
		return n <= 0
	}
}
