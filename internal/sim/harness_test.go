package sim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// scenario is what a test's script works with to stage one known failure. The script runs as
// a task of the driver process, and calls the cluster through db.
type scenario struct {
	*simulation
	ctx context.Context
	db  *router.DB
	// c makes the driver's calls that are recorded in the history.
	c *caller
}

// low and high are counters on either side of the usual split key, cut.
var low, high = keyIndex([]byte("b#")), keyIndex([]byte("h#"))

const cut = "f"

// runSeeds runs a script under so many seeds, and stops at the first that fails.
func runSeeds(t *testing.T, runs int, o Options, nodes int, f script) {
	t.Helper()
	o.Log = traceLog()
	for _, seed := range chosenSeeds(runs) {
		if failure := simulate(seed, o, nodes, f).Failure; failure != nil {
			t.Fatalf("seed %d: %v\n%s", seed, failure, replay(t, seed))
		}
	}
}

func newScenario(ctx context.Context, s *simulation, db *router.DB) scenario {
	return scenario{simulation: s, ctx: ctx, db: db, c: s.workload.newCaller(s.driver, db)}
}

// awaitAllJoined waits for the nodes that bootstrap did not need for its replicas.
func (sc scenario) awaitAllJoined() {
	sc.until("every node has joined", func() bool {
		return !slices.ContainsFunc(sc.machines, func(m *machine) bool { return m.id == 0 })
	})
}

// setup describes a scenario's cluster: by default three nodes, with one range and short logs.
type setup struct {
	nodes int
	// splits lists the keys at which the cluster is split first, with spaces between them.
	splits string
	adjust func(*Options)
	// noMoves keeps placement from moving replicas, and so from undoing the script's own moves.
	noMoves bool
}

// run runs a scenario whose calls go into the history. It ends as a random run does: the
// cluster is healed, and its final state and the history are checked.
func (u setup) run(t *testing.T, f func(scenario)) {
	t.Helper()
	set := settings.Defaults
	o := Options{Settings: &set, Limits: &multiraft.Limits{LogBytes: 500, TruncateBytes: 1}}
	if u.adjust != nil {
		u.adjust(&o)
	}
	runSeeds(t, scaled(1, 3), o, cmp.Or(u.nodes, 3), func(s *simulation, ctx context.Context, db *router.DB) error {
		sc := newScenario(ctx, s, db)
		sc.awaitAllJoined()
		if u.noMoves {
			sc.allowMoves(0)
		}
		sc.splitAt(u.splits)
		sc.increment(low, high)
		f(sc)
		if u.noMoves {
			sc.allowMoves(set.MaxMoves)
		}
		sc.heal()
		return s.checkFinalState(ctx, db)
	})
}

// runUnrecorded runs a scenario that uses keys of its own, outside the history, and so makes
// all of its own checks. Its cluster splits only at the given keys.
func runUnrecorded(t *testing.T, runs, nodes int, splits string, f func(scenario)) {
	t.Helper()
	set := settings.Defaults
	set.AutoSplit = false
	set.History = 5 * time.Second
	runSeeds(t, runs, Options{Settings: &set}, nodes, func(s *simulation, ctx context.Context, db *router.DB) error {
		sc := newScenario(ctx, s, db)
		sc.awaitAllJoined()
		sc.splitAt(splits)
		f(sc)
		return nil
	})
}

func (sc scenario) splitAt(keys string) {
	for key := range strings.FieldsSeq(keys) {
		sc.must(sc.db.Split(sc.ctx, []byte(key)))
	}
}

// expect ends the run at the next wait, unless ok.
func (sc scenario) expect(ok bool, format string, args ...any) {
	if !ok {
		sc.w.failf(format, args...)
	}
}

func (sc scenario) must(err error) { sc.expect(err == nil, "%v", err) }

func (sc scenario) until(what string, holds func() bool) {
	sc.expect(sc.within(recoveryTimeout, holds), "timed out waiting until %s", what)
}

// allowMoves sets max-moves through the nodes' defaults, since no user may choose zero.
func (sc scenario) allowMoves(n int) {
	sc.settings.MaxMoves = n
	sc.restart(sc.machines...)
}

func (sc scenario) heal() { (&faultInjector{simulation: sc.simulation}).heal() }

func (sc scenario) increment(counters ...int) {
	for _, key := range counters {
		sc.must(sc.c.increment(sc.ctx, key))
	}
}

// pollUntil is like until, but checks every millisecond, for a state that may not last.
func (sc scenario) pollUntil(what string, holds func() bool) {
	for deadline := sc.w.now + recoveryTimeout; !holds(); sc.driver.sleep(time.Millisecond) {
		sc.expect(sc.w.now < deadline, "timed out waiting until %s", what)
	}
}

// awaiting returns a function that waits until something has happened once more.
func (sc scenario) awaiting(what string) func() {
	before := sc.w.reached[what]
	return func() { sc.until(what, func() bool { return sc.w.reached[what] > before }) }
}

func (sc scenario) awaitingStep(step events.Step) func() { return sc.awaiting(string(step)) }

// traced returns how many times nodes have taken a step.
func (sc scenario) traced(step events.Step) int { return sc.w.reached[string(step)] }

func (sc scenario) desc(key int) *kv.Descriptor { return sc.holders()[key].Desc }

func (sc scenario) info(key int) router.RangeInfo {
	infos, err := sc.db.Ranges(sc.ctx)
	sc.must(err)
	id := sc.desc(key).ID
	return infos[slices.IndexFunc(infos, func(r router.RangeInfo) bool { return r.ID == id })]
}

// shuffledMachines returns the machines in an order that the seed picks.
func (sc scenario) shuffledMachines() []*machine {
	ms := slices.Clone(sc.machines)
	sc.w.Shuffle(len(ms), func(i, j int) { ms[i], ms[j] = ms[j], ms[i] })
	return ms
}

// transferLeader retries, since a transfer to a node that has only just restarted is refused.
func (sc scenario) transferLeader(key int, m *machine) {
	sc.until(m.addr+" leads", func() bool { return sc.db.Transfer(sc.ctx, []byte(keys[key]), m.id) == nil })
}

func (sc scenario) transferSystemLeader(m *machine) {
	_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{System: true}, api.Transfer, api.TransferRequest{To: m.id})
	sc.must(err)
}

// move puts a range on the given machines, under the first.
func (sc scenario) move(key int, to ...*machine) {
	var voters []kv.NodeID
	for _, m := range to {
		voters = append(voters, m.id)
	}
	slices.Sort(voters)
	sc.pollUntil("the range has moved", func() bool {
		if members := sc.desc(key).Members; members.Stable() && slices.Equal(members.Voters(), voters) {
			return true
		}
		_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{Key: []byte(keys[key])}, api.Colocate, voters)
		sc.must(err)
		return false
	})
	sc.transferLeader(key, to[0])
}

// cutLinks cuts a process from machines, in both directions.
func (sc scenario) cutLinks(name string, from ...*machine) {
	for _, m := range from {
		sc.net.cuts[[2]string{name, m.addr}], sc.net.cuts[[2]string{m.addr, name}] = true, true
	}
}

func (sc scenario) restart(ms ...*machine) {
	for _, m := range ms {
		m.crash(false)
	}
	for _, m := range ms {
		m.start()
	}
}

// withholdFromReplica keeps from a replica all that its leader sends.
func (sc scenario) withholdFromReplica(m *machine, group kv.RangeID) (release func()) {
	return sc.watch.withhold(func(_, to *machine, g kv.RangeID, msg *pb.Message) bool {
		return to == m && g == group && (msg.GetType() == pb.MsgApp || msg.GetType() == pb.MsgHeartbeat)
	})
}

// truncatePast writes until the leader's log no longer has what m needs.
func (sc scenario) truncatePast(m, leader *machine, key int) {
	sc.truncatePastWith(m, leader, sc.desc(key).ID, func() { sc.increment(key) })
}

func (sc scenario) truncatePastWith(m, leader *machine, group kv.RangeID, write func()) {
	sc.pollUntil("the log is truncated", func() bool {
		write()
		sc.driver.sleep(10 * time.Millisecond)
		var end kv.Position
		m.disk.read(func(v *store.View) { end = v.LogEnd(group) })
		return leader.disk.truncated(group) > end.Index
	})
}

// hold takes the messages that match out of the network, until they are released.
func (sc scenario) hold(matches func(from, to *process, m rpc.Message) bool) (held *[]func(), release func()) {
	held = new([]func())
	released, next := false, sc.net.intercept
	sc.net.intercept = func(from, to *process, m rpc.Message, deliver func()) bool {
		if released || !matches(from, to, m) {
			return next != nil && next(from, to, m, deliver)
		}
		*held = append(*held, deliver)
		return true
	}
	return held, func() {
		released = true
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
func (sc scenario) newUser(warm ...int) user {
	a := sc.newActor()
	u := user{a, sc.workload.newCaller(a.p, a.db)}
	u.spawn(func() {
		for _, key := range warm {
			sc.must(u.c.increment(sc.ctx, key))
		}
	})
	u.join()
	return u
}

// load keeps incrementing counters, and no call may fail, until it is stopped.
func (sc scenario) load(counters ...int) (stop func()) {
	u, stopped := sc.newUser(), false
	for _, key := range counters {
		u.spawn(func() {
			for ; !stopped; u.p.sleep(50 * time.Millisecond) {
				sc.must(u.c.increment(sc.ctx, key))
			}
		})
	}
	return func() {
		stopped = true
		u.join()
	}
}

// prepare begins a transaction that reads and overwrites keys, and returns its commit. Across
// ranges that is an ordinary two-phase commit.
func (sc scenario) prepare(c *caller, written ...int) (commit func(context.Context) error) {
	return sc.prepareFor(kv.Commit, c, written...)
}

// prepareFor is prepare for a commit across ranges whose commit point is a given kind of write.
func (sc scenario) prepareFor(point kv.WriteKind, c *caller, written ...int) (commit func(context.Context) error) {
	op := c.begin()
	tx, err := c.db.Begin(sc.ctx)
	sc.must(err)
	sc.chooseCommitPoint(tx, point, keys[written[0]])
	for _, key := range written {
		old, err := tx.GetMany(sc.ctx, [][]byte{[]byte(keys[key])})
		sc.must(err)
		value := c.uniqueValue()
		sc.must(tx.Put([]byte(keys[key]), []byte(value)))
		op.accesses = append(op.accesses, access{kind: saw, key: key, value: string(old[0])}, access{kind: wrote, key: key, value: value})
		c.writes.open[writeIdentity{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{op}
	}
	return func(ctx context.Context) error { return c.end(op, tx.Commit(ctx)) }
}

// chooseCommitPoint rules out an async commit, unless point asks for one, by reading a key just after a written one.
func (sc scenario) chooseCommitPoint(tx *router.Txn, point kv.WriteKind, written string) {
	if point != kv.AsyncPrewrite {
		sc.number(tx, written+"/unwritten")
	}
}

// crashAtStep crashes m at the nth thing that its disk does from now on, sees that
// each replica's data is just what its state accounts for, and starts it again.
func (sc scenario) crashAtStep(m *machine, n int) (disarm func() (struck bool)) {
	m.disk.onStep = func() {
		n--
		if n != 0 {
			return
		}
		sc.w.after(0, func() {
			m.crash(false)
			sc.must(m.disk.checkSizes())
			m.start()
		})
	}
	return func() bool {
		m.disk.onStep = nil
		return n <= 0
	}
}
