package sysrange

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// ReadStored answers api.ReadSystemReplica from what an engine has stored. A follower's State
// will not do, since that is empty until the follower has applied an entry.
func ReadStored(engine store.Engine, q api.SystemReplicaRequest) (replica api.SystemReplica, err error) {
	var s State
	v := store.NewView(engine)
	s.Load(v)
	if err := v.Close(); err != nil {
		return replica, err
	}
	replica.Cluster.Settings = s.settings
	for _, record := range s.nodes {
		if !record.Blank() {
			replica.Cluster.Nodes = append(replica.Cluster.Nodes, api.NodeOverview{Record: record})
		}
	}
	if !q.WantRanges {
		return replica, nil
	}
	size := 0
	for interval := range s.directory.Within(kv.Span{Start: q.From}) {
		if size >= api.FrameBytes {
			replica.Next = interval.Start
			break
		}
		if interval.Desc != nil {
			replica.Ranges = append(replica.Ranges, interval.Desc)
			size += interval.Desc.Size()
		}
	}
	return replica, nil
}
