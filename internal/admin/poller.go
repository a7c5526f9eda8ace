package admin

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// pollWidth is how many nodes are asked at once.
const pollWidth = 64

// Report is what one node says of itself and all of its replicas. The fields are those of
// api.NodeStatus. A report is never changed once it has been returned.
type Report struct {
	Node        kv.NodeID
	Version     uint64
	Stopping    bool
	Full, Tight bool
	Lag         time.Duration
	Slow        bool
	Settings    uint32
	Replicas    []api.ReplicaStatus
}

// Poller fetches nodes' reports. It keeps those of its last poll, so that a node sends only
// what has changed since. Only one goroutine at a time may use it.
type Poller struct {
	client *client.Client
	last   map[kv.NodeID]*Report
}

// NewPoller returns a poller that has no reports yet.
func NewPoller(c *client.Client) *Poller { return &Poller{client: c} }

// Poll asks each node once. For each it returns, in the same order, a report or an error.
func (p *Poller) Poll(ctx context.Context, nodes []kv.NodeID) ([]*Report, []error) {
	reports := make([]*Report, len(nodes))
	errs := make([]error, len(nodes))
	_ = sched.Each(p.client.Tasks, len(nodes), pollWidth, func(i int) error {
		reports[i], errs[i] = FetchReport(ctx, p.client, nodes[i], p.last[nodes[i]])
		return nil
	})
	p.last = make(map[kv.NodeID]*Report, len(nodes))
	for i, node := range nodes {
		p.last[node] = reports[i]
	}
	return reports, errs
}

// FetchReport reads a node's status page by page. It reuses whatever has not changed since
// last, which may be nil.
func FetchReport(ctx context.Context, c *client.Client, node kv.NodeID, last *Report) (*Report, error) {
	var q api.StatusRequest
	if last != nil {
		q.Seen = last.Version
	}
	first, err := client.InvokeNode(ctx, c, node, api.Status, q)
	if err != nil {
		return nil, err
	}
	if last != nil && first.Version == last.Version {
		same := *last
		same.Lag, same.Slow, same.Settings = first.Lag, first.Slow, first.Settings
		return &same, nil
	}
	replicas := first.Replicas
	for page := first; page.More && len(page.Replicas) > 0; {
		q.After = replicas[len(replicas)-1].Route.Desc.ID
		page, err = client.InvokeNode(ctx, c, node, api.Status, q)
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, page.Replicas...)
	}
	if last != nil && first.Partial {
		replicas = overlay(last.Replicas, replicas)
	}
	return &Report{
		Node: node, Version: first.Version, Stopping: first.Stopping, Full: first.Full, Tight: first.Tight,
		Lag: first.Lag, Slow: first.Slow, Settings: first.Settings, Replicas: replicas,
	}, nil
}

// overlay merges two lists that are in order of range ID, preferring the newer.
func overlay(older, newer []api.ReplicaStatus) []api.ReplicaStatus {
	all := make([]api.ReplicaStatus, 0, len(older)+len(newer))
	for _, r := range newer {
		id := r.Route.Desc.ID
		for len(older) > 0 && older[0].Route.Desc.ID <= id {
			if older[0].Route.Desc.ID < id {
				all = append(all, older[0])
			}
			older = older[1:]
		}
		all = append(all, r)
	}
	return append(all, older...)
}
