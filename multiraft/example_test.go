package multiraft_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"

	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// text is a group's state: all of its commands, end to end.
type text struct {
	Applied multiraft.Position
	Value   string
}

// textMachine is one node's state machine. It keeps a text for each group.
type textMachine struct {
	engine  store.Engine
	texts   map[multiraft.GroupID]text
	changes chan<- string
}

func (n *textMachine) Apply(work []multiraft.Committed) (done func(), err error) {
	batch := n.engine.NewBatch()
	for _, run := range work {
		t := n.texts[run.Group]
		for _, entry := range run.Entries {
			t = text{entry.Position, t.Value + string(entry.Data)}
			if len(entry.Data) > 0 {
				n.changes <- fmt.Sprintf("group %d: %s", run.Group, t.Value)
			}
		}
		n.texts[run.Group] = t
		// A restart would load this with store.Load, and give Applied to Add.
		store.Save(batch, store.AppliedKey(run.Group), &t)
	}
	return nil, batch.Commit(false)
}

// proposer is a group's handler. It proposes its word on coming to lead.
type proposer struct {
	group *multiraft.Group
	word  string
}

func (a *proposer) StatusChanged() {
	if a.group.Status().Serving {
		a.group.WantPropose()
	}
}

func (a *proposer) Propose() {
	if _, err := a.group.Propose([]byte(a.word), true); err != nil {
		log.Print(err)
	}
}

// SendSnapshot declines: these logs are too short ever to be truncated.
func (a *proposer) SendSnapshot(s multiraft.SnapshotRequest) { a.group.SnapshotSent(s, false) }

// transport carries one node's frames to hosts in the same process.
type transport struct {
	from  multiraft.NodeID
	hosts map[multiraft.NodeID]*multiraft.Host
	ctx   context.Context
}

func (t transport) Send(to multiraft.NodeID, frame []byte) {
	go func() { _ = t.hosts[to].Receive(t.ctx, t.from, frame) }() // Raft makes up for lost frames
}

// Three nodes run two groups, each of which replicates one word.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	var (
		ctx, stop = context.WithCancel(context.Background())
		members   = multiraft.Members{{Replica: 1, Node: 1}, {Replica: 2, Node: 2}, {Replica: 3, Node: 3}}
		words     = map[multiraft.GroupID]string{1: "hello", 2: "world"}
		hosts     = map[multiraft.NodeID]*multiraft.Host{}
		changes   = make(chan string, 64)
	)
	for _, m := range members {
		dir, err := os.MkdirTemp("", "multiraft")
		check(err)
		defer func() { check(os.RemoveAll(dir)) }()
		engine, err := store.Open(dir, store.Options{})
		check(err)
		defer func() { check(engine.Close()) }()

		host := multiraft.NewHost(multiraft.Config{
			Node: m.Node, Incarnation: 1, Engine: engine,
			Transport:    transport{m.Node, hosts, ctx},
			StateMachine: &textMachine{engine, map[multiraft.GroupID]text{}, changes},
		})
		for id, word := range words {
			a := &proposer{word: word}
			a.group, err = host.Add(id, members, multiraft.InitialPosition, a)
			check(err)
			if m.Node == 1 {
				a.group.Campaign() // or one of them would, after a second
			}
		}
		hosts[m.Node] = host
	}

	var running sync.WaitGroup
	for _, host := range hosts {
		running.Go(func() { _ = host.Run(ctx) })
	}
	for copies, complete := map[string]int{}, 0; complete < len(words); {
		change := <-changes
		copies[change]++
		if copies[change] == len(members) {
			fmt.Println(change, "on every node")
			complete++
		}
	}
	stop()
	running.Wait()
	// Unordered output:
	// group 1: hello on every node
	// group 2: world on every node
}
