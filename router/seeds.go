package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// Once one seed has answered, the others get a moment to show that they are of its cluster.
// They get longer if it has not heard of them: it may be a node that lost its directory,
// and founded a cluster of its own.
const (
	memberGrace   = rpc.SuspectAfter
	strangerGrace = time.Second
)

// seed is an address that the user gave, and what the node there said of itself.
type seed struct {
	addr string
	api.Description
	err error
	// pending is set while the attempt has not ended, and took once it has.
	pending bool
	took    time.Duration
}

// inCluster reports whether the seed has named its cluster.
func (s *seed) inCluster() bool { return s.err == nil && s.Node != 0 }

// answered reports whether a node is there, even if it is not ready or refuses.
func (s *seed) answered() bool {
	_, notReady := errors.AsType[*api.Hint](s.err)
	return s.err == nil || notReady || final(s.err)
}

// askSeeds asks all seeds at once who they are. It returns when all have answered or
// failed, or a moment after the first that is useful. That moment is at most half of the
// time that ctx has left.
func (db *DB) askSeeds(ctx context.Context, useful func(*seed) bool) []seed {
	type reply struct {
		index int
		seed
	}
	asking, began := sched.NewGroup(ctx, db.tasks), db.tasks.Now()
	defer asking.Cancel(nil)
	replies, seeds := sched.NewQueue[reply](db.tasks), make([]seed, len(db.links.seeds))
	for i, addr := range db.links.seeds {
		seeds[i] = seed{addr: addr, pending: true, err: noAnswerAt(addr, rpc.ErrNoAnswer)}
		asking.Go(func() {
			d, err := InvokeAt(asking.Context(), db.tasks.Runtime, db.links.network, addr, api.Describe, api.None{})
			replies.Push(reply{i, seed{addr: addr, Description: d, err: err, took: db.tasks.Now().Sub(began)}}, 0)
		})
	}
	var first *seed
	for left := len(seeds); left > 0; {
		wait := sched.Forever
		if first != nil {
			grace := min(graceAfter(first, seeds), (db.deadline(ctx).Sub(began)-first.took)/2)
			wait = max(began.Add(first.took+grace).Sub(db.tasks.Now()), 0)
		}
		batch := replies.Take(ctx, wait)
		if len(batch) == 0 {
			break
		}
		for _, r := range batch {
			seeds[r.index] = r.seed
			if first == nil && useful(&r.seed) {
				first = &seeds[r.index]
			}
		}
		left -= len(batch)
	}
	return seeds
}

func graceAfter(first *seed, seeds []seed) time.Duration {
	for _, s := range seeds {
		if s.pending && nodeAt(first.Roster, s.addr) == 0 {
			return strangerGrace
		}
	}
	return memberGrace
}

// nodeAt returns the latest node to have had an address, or zero.
func nodeAt(roster api.Roster, addr string) NodeID {
	for _, a := range slices.Backward(roster.Addresses) {
		if a.Addr == addr {
			return a.Node
		}
	}
	return 0
}

// connect learns the cluster from the seeds.
func (db *DB) connect(ctx context.Context) error {
	return db.persist(ctx, func(ctx context.Context) error {
		seeds := db.askSeeds(ctx, (*seed).inCluster)
		members := slices.DeleteFunc(slices.Clone(seeds), func(s seed) bool { return !s.inCluster() })
		if len(members) == 0 {
			return whyNoCluster(seeds)
		}
		if err := checkOneCluster(members); err != nil {
			return err
		}
		db.links.setup = members[0].took
		for _, s := range members {
			db.links.book.Learn(s.Roster)
			db.links.setup = min(db.links.setup, s.took)
		}
		for _, s := range seeds {
			if node := nodeAt(db.links.book.Roster(), s.addr); s.pending && node != 0 {
				Suspect(db, node)
			}
		}
		return nil
	})
}

func whyNoCluster(seeds []seed) error {
	failures := make([]error, len(seeds))
	for i, s := range seeds {
		failures[i] = s.err
		if s.err == nil {
			failures[i] = noClusterAt(s.addr)
		}
	}
	return errors.Join(failures...)
}

// checkOneCluster refuses seeds that belong to more than one cluster.
func checkOneCluster(members []seed) error {
	var (
		clusters []kv.ClusterID
		addrs    = map[kv.ClusterID][]string{}
	)
	for _, s := range members {
		id := s.Roster.Cluster
		if addrs[id] == nil {
			clusters = append(clusters, id)
		}
		addrs[id] = append(addrs[id], s.addr)
	}
	if len(clusters) == 1 {
		return nil
	}
	accounts := make([]string, len(clusters))
	for i, id := range clusters {
		accounts[i] = fmt.Sprintf("cluster %v at %s", id, strings.Join(addrs[id], ", "))
	}
	return fmt.Errorf("%w: the addresses belong to different clusters (%s); name the nodes of one only. A node that starts on an empty directory without --join founds a new cluster",
		ErrInvalid, strings.Join(accounts, "; "))
}

func noAnswerAt(addr string, cause error) error {
	return fmt.Errorf("no answer from %s (%w); check the address, and that shardd is running there", addr, cause)
}

func noClusterAt(addr string) error {
	return fmt.Errorf("the node at %s belongs to no cluster yet; if the cluster is new, run shardd init", addr)
}
