package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// Once one seed has answered, the others get a moment to show that they are of its cluster.
// They get longer if it has not heard of them: it may be a node that lost its directory,
// and bootstrapped a cluster of its own.
const (
	memberGrace   = rpc.SuspectAfter
	strangerGrace = time.Second
)

// Seed is an address that the user gave, and what the node there said of itself.
type Seed struct {
	Addr string
	api.Description
	Err error
	// pending is set while an attempt is under way, and took once it has ended.
	pending bool
	took    time.Duration
}

// Answered reports whether a node is there, even if it is not ready or refuses.
func (s *Seed) Answered() bool {
	_, notReady := errors.AsType[*api.Hint](s.Err)
	return s.Err == nil || notReady || IsFinal(s.Err)
}

// inCluster reports whether the seed has named its cluster.
func (s *Seed) inCluster() bool { return s.Err == nil && s.Node != 0 }

// SeedPoll asks a client's seeds who they are, in rounds. An attempt that is merely slow
// is left running from one round to the next: a client that is short of CPU would never
// finish one if it kept starting again. Only one goroutine may use a SeedPoll.
type SeedPoll struct {
	attempts *sched.Group
	network  rpc.Network
	deadline time.Time
	seeds    []Seed
	replies  *sched.Queue[seedReply]
}

type seedReply struct {
	index int
	seed  Seed
}

// NewSeedPoll returns a poll that lasts until ctx ends or it is closed.
func NewSeedPoll(ctx context.Context, c *Client) *SeedPoll {
	p := &SeedPoll{
		attempts: sched.NewGroup(ctx, c.Tasks),
		network:  c.conns.network,
		deadline: c.Deadline(ctx),
		replies:  sched.NewQueue[seedReply](c.Tasks),
	}
	for _, addr := range c.conns.seeds {
		p.seeds = append(p.seeds, Seed{Addr: addr})
	}
	return p
}

// Close ends the attempts that are still under way.
func (p *SeedPoll) Close() { p.attempts.Cancel(nil) }

// Round asks every seed that has no attempt under way. It returns when all have answered
// or failed, a moment after the first answer that is useful, or after BriefTimeout without
// one. That moment is at most half of the time that the poll has left.
func (p *SeedPoll) Round(useful func(*Seed) bool) []Seed {
	for i := range p.seeds {
		if !p.seeds[i].pending {
			p.ask(i)
		}
	}
	var (
		first   *Seed
		firstAt time.Time
		until   = p.attempts.Now().Add(BriefTimeout)
	)
	for slices.ContainsFunc(p.seeds, func(s Seed) bool { return s.pending }) {
		if first != nil {
			until = firstAt.Add(min(p.graceAfter(first), p.deadline.Sub(firstAt)/2))
		}
		batch := p.replies.Take(p.attempts.Context(), max(until.Sub(p.attempts.Now()), 0))
		if len(batch) == 0 {
			break
		}
		for _, r := range batch {
			p.seeds[r.index] = r.seed
			if first == nil && useful(&r.seed) {
				first = &p.seeds[r.index]
				firstAt = p.attempts.Now()
			}
		}
	}
	return slices.Clone(p.seeds)
}

// ask starts an attempt at one seed, which may take all the time that the poll has left.
func (p *SeedPoll) ask(index int) {
	addr := p.seeds[index].Addr
	p.seeds[index] = Seed{Addr: addr, Err: noAnswerAt(addr, rpc.ErrNoAnswer), pending: true}
	began := p.attempts.Now()
	p.attempts.Go(func() {
		d, err := invokeAt(p.attempts.Context(), p.attempts.Runtime, p.network, addr, api.Describe, api.None{}, p.deadline.Sub(began))
		seed := Seed{Addr: addr, Description: d, Err: err, took: p.attempts.Now().Sub(began)}
		p.replies.Push(seedReply{index: index, seed: seed}, 0)
	})
}

// graceAfter returns how long the pending seeds get, once first has answered.
func (p *SeedPoll) graceAfter(first *Seed) time.Duration {
	for _, s := range p.seeds {
		if s.pending && nodeAt(first.Roster, s.Addr) == 0 {
			return strangerGrace
		}
	}
	return memberGrace
}

// nodeAt returns the latest node to have had an address, or zero.
func nodeAt(roster api.Roster, addr string) kv.NodeID {
	for _, a := range slices.Backward(roster.Addresses) {
		if a.Addr == addr {
			return a.Node
		}
	}
	return 0
}

func noAnswerAt(addr string, cause error) error {
	return fmt.Errorf("no answer from %s (%w); check the address, and that shardd is running there", addr, cause)
}

func noClusterAt(addr string) error {
	return fmt.Errorf("the node at %s belongs to no cluster yet; if the cluster is new, run shardd init", addr)
}
