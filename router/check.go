package router

import (
	"context"
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/consistency"
)

// CheckReport is the outcome of Check.
type CheckReport struct {
	// Ranges counts the user ranges checked, and Replicas their copies.
	Ranges, Replicas int
	// Problems has a line for each range whose replicas differ, or could not all
	// be compared. It is empty when all is well.
	Problems []string
}

// checkWidth is how many ranges are checked at once. Each is read in full.
const checkWidth = 8

// Check verifies that the ranges cover the keyspace exactly once, and that the
// replicas of each, the system range too, hold the same bytes at a common point
// in its log. Traffic may go on meanwhile. Without a deadline it takes as long as
// it needs, while each range has the default timeout to respond.
//
// A problem names any replica that differs from a majority. The cluster then rebuilds it.
func (db *DB) Check(ctx context.Context) (CheckReport, error) {
	s, err := db.completeSurvey(ctx)
	if err != nil {
		return CheckReport{}, err
	}
	reports := make([]CheckReport, len(s.Ranges)+1)
	_ = sched.Each(db.tasks, len(reports), checkWidth, func(i int) error {
		if i < len(s.Ranges) {
			reports[i] = db.checkSpan(ctx, s.Ranges[i].Route.Desc.Span)
		} else if _, err := db.checkRange(ctx, Target{System: true}); err != nil {
			reports[i].Problems = []string{err.Error()}
		}
		return db.ended(ctx, sched.Forever)
	})
	var total CheckReport
	for _, r := range reports {
		total.Ranges += r.Ranges
		total.Replicas += r.Replicas
		total.Problems = append(total.Problems, r.Problems...)
	}
	if ended := db.ended(ctx, sched.Forever); ended != nil {
		return total, &stalledError{ErrUnavailable, "the check was cut short: " + ended.Error(), ended}
	}
	return total, nil
}

// checkSpan checks whichever ranges hold span by now.
func (db *DB) checkSpan(ctx context.Context, span kv.Span) (report CheckReport) {
	for {
		desc, err := db.checkRange(ctx, Target{Key: span.Start})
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

func (db *DB) checkRange(ctx context.Context, t Target) (*kv.Descriptor, error) {
	for tries := 1; ; tries++ {
		started, err := Invoke(ctx, db, t, api.Checksum, api.None{})
		if err != nil {
			return nil, err
		}
		// A replica that a snapshot carries past the index has no digest for it.
		err = CompareReplicas(ctx, db, started, consistency.Voters(started.Desc.Members)).Err()
		if !errors.Is(err, consistency.ErrIncomplete) || tries == 3 {
			return started.Desc, err
		}
	}
}

// CompareReplicas collects the answers of some nodes to a Checksum. It is for shardd's own nodes.
func CompareReplicas(ctx context.Context, db *DB, started api.ChecksumStarted, nodes []NodeID) consistency.Result {
	ask := func(ctx context.Context, node NodeID, q api.DigestRequest) (api.DigestResponse, error) {
		return InvokeNode(ctx, db, node, api.Digest, q)
	}
	return consistency.Compare(ctx, db.tasks, ask, started, nodes)
}
