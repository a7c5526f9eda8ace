package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// node is one start of a host on a data directory. It is also the group's multiraft.Handler.
type node struct {
	id      multiraft.NodeID
	network *network
	engine  *store.Pebble
	host    *multiraft.Host

	// ctx ends when the host has stopped, and tasks waits for all that uses the engine.
	ctx    context.Context
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup

	// replica is nil until the node has one. Only the loop uses it.
	replica *multiraft.Group
	// receiving admits one snapshot at a time.
	receiving sync.Mutex
}

// bootstrap stores a new group's first state in the directory of one of its members.
func bootstrap(dir string, members multiraft.Members) error {
	engine, err := store.Open(dir, store.Options{CacheBytes: cacheBytes})
	if err != nil {
		return err
	}
	batch := engine.NewBatch()
	store.Save(batch, store.AppliedKey(group), &state{Applied: multiraft.InitialPosition, Members: members})
	return errors.Join(batch.Commit(true), engine.Close())
}

const cacheBytes = 8 << 20

// startNode opens a directory and resumes the replica in it, if there is one.
func startNode(net *network, dir string, id multiraft.NodeID, incarnation multiraft.Incarnation) (*node, error) {
	engine, err := store.Open(dir, store.Options{CacheBytes: cacheBytes})
	if err != nil {
		return nil, err
	}
	n := &node{id: id, network: net, engine: engine}
	n.host = multiraft.NewHost(multiraft.Config{
		Node:        id,
		Incarnation: incarnation,
		Engine:      engine,
		Transport:   transport{net, id},
		StateMachine: &machine{
			engine:     engine,
			setMembers: func(members multiraft.Members) { n.replica.SetMembers(members) },
		},
		Limits: multiraft.Limits{Tick: 20 * time.Millisecond},
		Logger: slog.New(slog.DiscardHandler),
	})
	s, found, err := loadState(engine)
	if found {
		n.replica, err = n.host.Add(group, s.Members, s.Applied, n)
	}
	if err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.tasks.Go(func() { n.cancel(n.host.Run(n.ctx)) })
	net.attach(n)
	return n, nil
}

// stop returns the error that stopped the host, if one already had.
func (n *node) stop() error {
	failure := context.Cause(n.ctx)
	n.network.detach(n)
	n.cancel(nil)
	n.tasks.Wait()
	return errors.Join(failure, n.engine.Close())
}

// onLoop runs f on the host's loop, and waits until it has run or the host has stopped.
func (n *node) onLoop(f func() error) error {
	result := make(chan error, 1)
	n.host.Do(func() { result <- f() })
	return n.await(result)
}

func (n *node) await(result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-n.ctx.Done():
		return context.Cause(n.ctx)
	}
}

// propose fails with multiraft.ErrDropped unless this node leads.
func (n *node) propose(c command) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return n.onLoop(func() (err error) {
		switch {
		case n.replica == nil:
			err = multiraft.ErrDropped
		case c.To != nil:
			_, err = n.replica.ProposeMembers(c.To, data)
		default:
			_, err = n.replica.Propose(data, true)
		}
		return err
	})
}

// StatusChanged implements multiraft.Handler. This program polls instead.
func (n *node) StatusChanged() {}

// Propose implements multiraft.Handler. This program never calls WantPropose.
func (n *node) Propose() {}

// SendSnapshot implements multiraft.Handler. It runs on the loop, and so leaves the work to
// another goroutine. After a failure the host asks again.
func (n *node) SendSnapshot(request multiraft.SnapshotRequest) {
	n.tasks.Go(func() {
		c, err := readContents(n.engine)
		if err == nil {
			err = n.network.call(request.To.Node, func(to *node) error { return to.receiveSnapshot(n.id, request, c) })
		}
		n.host.Do(func() { n.replica.SnapshotSent(request, err == nil) })
	})
}

// receiveSnapshot creates this node's replica, or catches it up.
func (n *node) receiveSnapshot(from multiraft.NodeID, request multiraft.SnapshotRequest, c contents) error {
	n.receiving.Lock()
	defer n.receiving.Unlock()
	snapshot := &multiraft.Snapshot{
		From: request.From, FromNode: from, Term: request.Term,
		Position: c.state.Applied, Members: c.state.Members,
		Install: func(raftRecords store.Records) error { return c.install(n.engine, raftRecords) },
	}
	_, exists, err := loadState(n.engine)
	if err != nil {
		return err
	}
	if exists {
		return n.restore(snapshot)
	}
	// This program never removes a replica, so none with this ID can have been here before.
	if err := snapshot.Create(group); err != nil {
		return err
	}
	return n.onLoop(func() (err error) {
		n.replica, err = n.host.Add(group, snapshot.Members, snapshot.Position, n)
		return err
	})
}

func (n *node) restore(snapshot *multiraft.Snapshot) error {
	result := make(chan error, 1)
	snapshot.Done = func(installed bool) {
		if installed {
			result <- nil
		} else {
			result <- errors.New("the replica did not need the snapshot")
		}
	}
	n.host.Do(func() { n.replica.Restore(snapshot) })
	return n.await(result)
}
