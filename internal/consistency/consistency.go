// Package consistency compares the replicas of a range. A Checksum entry has each replica
// digest its contents at the entry's index. Compare collects the digests, and a Result
// says which replicas, if any, a majority shows to be wrong.
//
// Compare waits for other nodes, so it runs on a task and never on the Raft loop.
package consistency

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
)

// catchUpTimeout is how long a replica may take to reach the Checksum's index.
const catchUpTimeout = 10 * time.Second

// ErrIncomplete means that no replicas were found to differ, but some gave no answer.
var ErrIncomplete = errors.New("could not be compared")

// Ask calls api.Digest on a node.
type Ask func(context.Context, kv.NodeID, api.DigestRequest) (api.DigestResponse, error)

// Answer is what came of asking one replica. Only one of Digest, Damage and Err is set.
type Answer struct {
	Node   kv.NodeID
	Digest *api.ReplicaDigest
	// Damage is why the replica cannot read its own data.
	Damage string
	// Err is why nothing is known of the replica.
	Err error
}

// Result is the answers of a range's replicas at one index.
type Result struct {
	api.ChecksumStarted
	Answers []Answer
}

// Voters returns the nodes whose replicas count towards a majority.
func Voters(members kv.Members) (nodes []kv.NodeID) {
	for _, m := range members {
		if m.Role != kv.Learner {
			nodes = append(nodes, m.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Compare waits for the answers of the replicas on the given nodes.
func Compare(ctx context.Context, rt sched.Runtime, ask Ask, started api.ChecksumStarted, nodes []kv.NodeID) Result {
	result := Result{ChecksumStarted: started}
	q, giveUp := api.DigestRequest{Range: started.Desc.ID, Index: started.Index}, rt.Now().Add(catchUpTimeout)
	for _, node := range nodes {
		response, err := ask(ctx, node, q)
		for err == nil && (response.State == api.DigestRunning || (response.State == api.DigestBehind && rt.Now().Before(giveUp))) {
			response, err = ask(ctx, node, q) // the node has done the waiting
		}
		answer := Answer{Node: node, Err: err}
		switch {
		case err != nil:
		case response.State == api.DigestBehind:
			answer.Err = fmt.Errorf("node %d: its replica has not reached index %d", node, q.Index)
		case response.Damage != "":
			answer.Damage = response.Damage
		default:
			answer.Digest = &response.Digest
		}
		result.Answers = append(result.Answers, answer)
	}
	return result
}

func (r Result) holds(node kv.NodeID, digest api.ReplicaDigest) bool {
	return slices.ContainsFunc(r.Answers, func(a Answer) bool { return a.Node == node && a.Digest != nil && *a.Digest == digest })
}

// majority returns the digest that a majority of all the range's voters gave, if there is one.
func (r Result) majority() *api.ReplicaDigest {
	for _, a := range r.Answers {
		if a.Digest != nil && r.Desc.Members.Quorum(func(m kv.Member) bool { return r.holds(m.Node, *a.Digest) }) {
			return a.Digest
		}
	}
	return nil
}

// Decided reports whether a majority agrees.
func (r Result) Decided() bool { return r.majority() != nil }

// Wrong returns the nodes whose replicas are damaged or differ from a majority that
// agrees. Without such a majority nobody can tell which is right, and it returns none.
func (r Result) Wrong() (nodes []kv.NodeID) {
	right := r.majority()
	for _, a := range r.Answers {
		if right != nil && a.Err == nil && !r.holds(a.Node, *right) {
			nodes = append(nodes, a.Node)
		}
	}
	return nodes
}

// Disputed reports whether the digests differ, and none has a majority.
func (r Result) Disputed() bool {
	digests := map[api.ReplicaDigest]bool{}
	for _, a := range r.Answers {
		if a.Digest != nil {
			digests[*a.Digest] = true
		}
	}
	return len(digests) > 1 && !r.Decided()
}

// Err describes all that is amiss, or returns nil if every replica gave the same digest.
func (r Result) Err() error {
	var (
		findings, accounts []string
		wrong, incomplete  = r.Wrong(), false
	)
	for _, a := range r.Answers {
		switch {
		case a.Err != nil:
			incomplete, accounts = true, append(accounts, a.Err.Error())
		case a.Digest == nil:
			findings = append(findings, fmt.Sprintf("the replica on node %d is damaged", a.Node))
			accounts = append(accounts, fmt.Sprintf("node %d: %s", a.Node, a.Damage))
		default:
			if slices.Contains(wrong, a.Node) {
				findings = append(findings, fmt.Sprintf("the replica on node %d differs from the majority", a.Node))
			}
			accounts = append(accounts, fmt.Sprintf("node %d: %x", a.Node, a.Digest[:8]))
		}
	}
	detail := strings.Join(accounts, "; ")
	switch {
	case r.Disputed():
		findings = append(findings, "the replicas differ and no majority agrees, so none is rebuilt")
	case len(findings) > 0 && len(wrong) == 0:
		findings = append(findings, "no majority is sound, so none is rebuilt")
	case len(findings) == 0 && incomplete:
		return fmt.Errorf("the replicas of %v %w (%s)", r.Desc, ErrIncomplete, detail)
	case len(findings) == 0:
		return nil
	}
	return fmt.Errorf("%v at index %d: %s (%s)", r.Desc, r.Index, strings.Join(findings, "; "), detail)
}
