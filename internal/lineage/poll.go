package lineage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// ErrOtherCluster ends a node whose join list leads to a cluster not its own.
var ErrOtherCluster = errors.New("the data directory belongs to another cluster")

const (
	// attestTimeout is how long a peer has to answer. A frozen peer delays a start by this much.
	attestTimeout = time.Second
	// logsTimeout replaces attestTimeout when the peer has to read the end of every log.
	logsTimeout = 5 * time.Second
	pollWidth   = 64
)

// AskFunc makes one attempt to get an attestation from whatever node is at addr.
type AskFunc func(ctx context.Context, addr string, q api.AttestRequest) (api.Attestation, error)

// answer is the reply from one address. Its Attestation is zero if there was no reply.
type answer struct {
	addr string
	api.Attestation
}

func (a *answer) cluster() kv.ClusterID { return a.Roster.Cluster }

// poll asks the addresses concurrently, pollWidth at a time, and waits for all of them.
func poll(ctx context.Context, rt sched.Runtime, ask AskFunc, addrs []string, q api.AttestRequest) []answer {
	timeout := attestTimeout
	if q.WantLogs {
		timeout = logsTimeout
	}
	answers := make([]answer, len(addrs))
	_ = sched.Each(rt, len(addrs), pollWidth, func(i int) error {
		ctx, cancel := rt.WithTimeout(ctx, timeout)
		defer cancel()
		answers[i].addr = addrs[i]
		if attestation, err := ask(ctx, addrs[i], q); err == nil {
			answers[i].Attestation = attestation
		}
		return nil
	})
	return answers
}

// checkJoinList fails if most of the other nodes on the join list belong to another cluster, and
// none belongs to this node's. If nodes of another cluster answer at the stored addresses of
// this node's peers, it fails only if they answer at all of those addresses. A relocated copy
// counts for neither side, since it may be about to change its cluster ID.
func checkJoinList(join []string, answers []answer, self kv.NodeID, roster api.Roster, related func(*answer) bool) error {
	peerAddrs := addrsOf(roster, peersOf(roster, self)...)
	others, displaced := len(join), 0
	var strangers []answer
	for _, a := range answers {
		switch {
		case a.cluster() == 0 || a.Relocated:
		case !related(&a):
			if slices.Contains(peerAddrs, a.addr) {
				displaced++
			}
			if slices.Contains(join, a.addr) {
				strangers = append(strangers, a)
			}
		case a.Address.Node != self:
			return nil
		case slices.Contains(join, a.addr):
			others--
		}
	}
	if 2*len(strangers) <= others || (displaced > 0 && displaced < len(peerAddrs)) {
		return nil
	}
	return fmt.Errorf("%w: it is node %d of cluster %v, but %s is in cluster %v; correct the join list, or join with an empty directory",
		ErrOtherCluster, self, roster.Cluster, strangers[0].addr, strangers[0].cluster())
}
