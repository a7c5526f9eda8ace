package consistency

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

func TestOnlyAMajorityOfAllVotersShowsAReplicaWrong(t *testing.T) {
	for _, c := range []struct {
		// A letter for each node is its digest. A ! is a damaged file, and a ? no answer.
		replicas string
		wrong    []kv.NodeID
		disputed bool
		says     string
	}{
		{replicas: "aaa", says: "<nil>"},
		{replicas: "aa?", says: "could not be compared"},
		{replicas: "baa", wrong: []kv.NodeID{1}, says: "node 1 differs"},
		{replicas: "a!a", wrong: []kv.NodeID{2}, says: "node 2 is damaged"},
		{replicas: "abaca", wrong: []kv.NodeID{2, 4}, says: "node 4 differs"},
		{replicas: "abc", disputed: true, says: "no majority agrees"},
		{replicas: "ab?", disputed: true, says: "no majority agrees"},
		{replicas: "aab??", disputed: true, says: "no majority agrees"},
		{replicas: "!!a", says: "no majority is sound"},
		{replicas: "!", says: "no majority is sound"},
	} {
		desc := &kv.Descriptor{ID: 2}
		for i := range c.replicas {
			desc.Members = append(desc.Members, kv.Member{Node: kv.NodeID(i + 1)})
		}
		calls := 0
		ask := func(_ context.Context, node kv.NodeID, _ api.DigestRequest) (api.DigestResponse, error) {
			calls++
			switch letter := c.replicas[node-1]; {
			case calls%2 == 1:
				return api.DigestResponse{State: api.DigestRunning}, nil
			case letter == '?':
				return api.DigestResponse{}, errors.New("it is down")
			case letter == '!':
				return api.DigestResponse{Damage: "a bad file"}, nil
			default:
				return api.DigestResponse{Digest: api.ReplicaDigest{letter}}, nil
			}
		}
		r := Compare(t.Context(), sched.Real{}, ask, api.ChecksumStarted{Desc: desc}, Voters(desc.Members))
		if !slices.Equal(r.Wrong(), c.wrong) || r.Disputed() != c.disputed || !strings.Contains(fmt.Sprint(r.Err()), c.says) {
			t.Errorf("%s: nodes %v are wrong, disputed is %v, and it says %v", c.replicas, r.Wrong(), r.Disputed(), r.Err())
		}
	}
}
