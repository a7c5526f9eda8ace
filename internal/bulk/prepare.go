package bulk

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
)

const (
	// SplitWidth is how many splits are under way at once.
	SplitWidth = 64
	// spreadStall is how long a load waits for placement, while no replica moves.
	spreadStall = 3 * time.Second
	spreadPoll  = 250 * time.Millisecond
)

// Sample stands for the Bytes of a load that lie between Key and the next sample's key.
type Sample struct {
	Key   []byte
	Bytes int64
}

// RangeBytes returns how much a load should put in one range, which leaves it room to grow.
// It is zero if the cluster's operator makes all cuts.
func RangeBytes(ctx context.Context, c *client.Client) (int64, error) {
	cluster, err := client.Invoke(ctx, c, client.SystemRange, api.Overview, api.None{})
	if err != nil {
		return 0, err
	}
	set := settings.Defaults.With(cluster.Settings)
	if !set.AutoSplit {
		return 0, nil
	}
	return set.RangeMaxBytes / 2, nil
}

// Prepare makes ranges of about rangeBytes for a load whose samples are in key order, and
// then calls load. The cuts count as a user's until that returns, or the empty ranges would
// be merged again. The same samples give the same cuts, so a load that is run again also
// releases those of a run that was killed.
func Prepare(ctx context.Context, c *client.Client, samples []Sample, rangeBytes int64, load func() error) error {
	cuts := chooseCuts(samples, rangeBytes)
	if len(cuts) == 0 {
		return load()
	}
	defer release(context.WithoutCancel(ctx), c, cuts)
	if err := SplitAll(ctx, c, cuts); err != nil {
		return err
	}
	awaitSpread(ctx, c)
	return load()
}

func chooseCuts(samples []Sample, rangeBytes int64) (cuts [][]byte) {
	if rangeBytes == 0 {
		return nil
	}
	var size int64
	for _, sample := range samples {
		// The byte that is added keeps a cut from being one that a user has made, and would lose.
		cut := kv.After(sample.Key)
		if size >= rangeBytes && kv.CheckKey(cut) == nil {
			cuts = append(cuts, cut)
			size = 0
		}
		size += sample.Bytes
	}
	return slices.CompactFunc(cuts, bytes.Equal)
}

// SplitAll makes a range start at each of some sorted keys. A range can make only one split
// at a time, so each round splits at the medians of the keys that still share a range.
func SplitAll(ctx context.Context, c *client.Client, keys [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	for groups := [][][]byte{keys}; len(groups) > 0; {
		err := sched.Each(c.Tasks, len(groups), SplitWidth, func(i int) error {
			key := groups[i][len(groups[i])/2]
			if _, err := client.Invoke(ctx, c, api.Target{Key: key}, api.Split, api.SplitRequest{Key: key}); err != nil {
				return fmt.Errorf("splitting at %s: %w", kv.Quote(key), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		var halves [][][]byte
		for _, group := range groups {
			median := len(group) / 2
			halves = append(halves, group[:median], group[median+1:])
		}
		groups = slices.DeleteFunc(halves, func(half [][]byte) bool { return len(half) == 0 })
	}
	return nil
}

// release lets the cluster merge across cuts again. A failure only leaves a cut in place.
func release(ctx context.Context, c *client.Client, cuts [][]byte) {
	_ = sched.Each(c.Tasks, len(cuts), SplitWidth, func(i int) error {
		_, err := client.Invoke(ctx, c, api.Target{Key: cuts[i]}, api.Split, api.SplitRequest{Key: cuts[i], Release: true})
		return err
	})
}

// awaitSpread waits until placement has evened out the nodes' replicas, or has stopped moving them.
func awaitSpread(ctx context.Context, c *client.Client) {
	surveyor := admin.NewSurveyor(c, client.BriefTimeout)
	// Only a new best counts as progress, so the wait ends even if the counts never come to rest.
	best, progressAt := -1, c.Tasks.Now()
	for c.Tasks.Now().Sub(progressAt) < spreadStall {
		gap := replicaGap(surveyor.Survey(ctx))
		if best < 0 || gap < best {
			best, progressAt = gap, c.Tasks.Now()
		}
		if gap <= 2 || !sched.Sleep(ctx, c.Tasks, spreadPoll) {
			return
		}
	}
}

// replicaGap returns how many more voting replicas one live node has than another, at most.
func replicaGap(s *admin.Survey) int {
	replicas := map[kv.NodeID]int{}
	for _, n := range s.Nodes {
		if n.State() == admin.NodeLive {
			replicas[n.Record.Address.Node] = 0
		}
	}
	if len(replicas) == 0 {
		return 0
	}
	for _, r := range s.Ranges {
		for _, node := range r.Route.Desc.Members.Voters() {
			if _, live := replicas[node]; live {
				replicas[node]++
			}
		}
	}
	counts := slices.Collect(maps.Values(replicas))
	return slices.Max(counts) - slices.Min(counts)
}
