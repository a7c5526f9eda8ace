package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/consistency"
)

const (
	// checkWidth is how many ranges are checked at once. Each is read in full.
	checkWidth = 8
	// checkTries is how often a range is compared before an incomplete result is reported.
	checkTries = 3
)

// CheckReport is the outcome of Check. router.CheckReport describes its fields.
type CheckReport struct {
	Ranges, Replicas int
	Problems         []string
}

// Check verifies that the ranges cover the keyspace, that the replicas of each agree, and
// that no node holds a file that it has found damaged.
func Check(ctx context.Context, c *client.Client) (CheckReport, error) {
	s, err := TakeCompleteSurvey(ctx, c)
	if err != nil {
		return CheckReport{}, err
	}
	reports := make([]CheckReport, len(s.Ranges)+1) // the last is the system range's
	_ = sched.Each(c.Tasks, len(reports), checkWidth, func(i int) error {
		if i < len(s.Ranges) {
			reports[i] = checkSpan(ctx, c, s.Ranges[i].Route.Desc.Span)
		} else if _, err := checkRange(ctx, c, client.SystemRange); err != nil {
			reports[i].Problems = []string{err.Error()}
		}
		return c.Ended(ctx, sched.Forever)
	})
	var total CheckReport
	for _, r := range reports {
		total.Ranges += r.Ranges
		total.Replicas += r.Replicas
		total.Problems = append(total.Problems, r.Problems...)
	}
	// This comes last, since a comparison may be what finds the damage.
	total.Problems = append(total.Problems, checkFiles(ctx, c, s.Nodes)...)
	if ended := c.Ended(ctx, sched.Forever); ended != nil {
		return total, client.Unavailable("the check was cut short: "+ended.Error(), ended)
	}
	return total, nil
}

// checkFiles returns a problem for each damaged file. The comparisons cannot stand in for it:
// a rebuilt replica agrees with the others, though its old file stays and will stop its node.
func checkFiles(ctx context.Context, c *client.Client, nodes []Node) []string {
	problems := make([][]string, len(nodes))
	_ = sched.Each(c.Tasks, len(nodes), pollWidth, func(i int) error {
		problems[i] = checkFilesOf(ctx, c, &nodes[i])
		return nil
	})
	return slices.Concat(problems...)
}

func checkFilesOf(ctx context.Context, c *client.Client, n *Node) (problems []string) {
	if n.State() == NodeDecommissioned {
		return nil
	}
	id := n.Record.Address.Node
	files, err := client.InvokeNode(ctx, c, id, api.DamagedFiles, api.None{})
	// A node that was silent from the start matters only if it has replicas, and their
	// comparisons have reported it.
	if err != nil && n.Liveness() == NodeLive {
		return []string{fmt.Sprintf("the files of node %d could not be checked (%v)", id, err)}
	}
	for _, file := range files {
		problems = append(problems, fmt.Sprintf("node %d has a damaged file: %s; even with its replicas rebuilt, "+
			"it may stop at any time and will not start again; replace the node", id, file))
	}
	return problems
}

// checkSpan checks whichever ranges hold span by now.
func checkSpan(ctx context.Context, c *client.Client, span kv.Span) (report CheckReport) {
	for {
		desc, err := checkRange(ctx, c, api.Target{Key: span.Start})
		if err != nil {
			report.Problems = append(report.Problems, err.Error())
		}
		if desc == nil {
			return report
		}
		report.Ranges++
		report.Replicas += len(desc.Members.Voters())
		if kv.CompareEnds(desc.Span.End, span.End) >= 0 {
			return report
		}
		span.Start = desc.Span.End
	}
}

// checkRange compares the replicas of one range. It returns the range's descriptor unless
// the comparison could not be started.
func checkRange(ctx context.Context, c *client.Client, t api.Target) (*kv.Descriptor, error) {
	for tries := 1; ; tries++ {
		started, err := client.Invoke(ctx, c, t, api.Checksum, api.None{})
		if err != nil {
			return nil, err
		}
		// A replica that a snapshot carries past the index has no digest for it, so an
		// incomplete comparison is worth repeating.
		err = CompareReplicas(ctx, c, started, consistency.Voters(started.Desc.Members)).Err()
		if !errors.Is(err, consistency.ErrIncomplete) || tries == checkTries {
			return started.Desc, err
		}
	}
}

// CompareReplicas collects the digests that some nodes have made for a Checksum.
func CompareReplicas(ctx context.Context, c *client.Client, started api.ChecksumStarted, nodes []kv.NodeID) consistency.Result {
	ask := func(ctx context.Context, node kv.NodeID, q api.DigestRequest) (api.DigestResponse, error) {
		return client.InvokeNode(ctx, c, node, api.Digest, q)
	}
	return consistency.Compare(ctx, c.Tasks, ask, started, nodes)
}
