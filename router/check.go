package router

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/rpc"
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
		started, err := Invoke(ctx, db, t, rpc.Checksum, rpc.None{})
		if err != nil {
			return nil, err
		}
		// A replica that a snapshot carries past the index has no digest for it.
		if err := db.compare(ctx, started); !errors.Is(err, errNoDigest) || tries == 3 {
			return started.Desc, err
		}
	}
}

var errNoDigest = errors.New("could not be compared")

func (db *DB) compare(ctx context.Context, started rpc.ChecksumStarted) error {
	var (
		digests  = map[rpc.ReplicaDigest]bool{}
		accounts []string
		missing  bool
	)
	for _, node := range started.Desc.Members.Voters() {
		digest, err := InvokeNode(ctx, db, node, rpc.Digest, rpc.DigestRequest{Range: started.Desc.ID, Index: started.Index})
		if err != nil {
			missing, accounts = true, append(accounts, err.Error())
			continue
		}
		digests[digest] = true
		accounts = append(accounts, fmt.Sprintf("node %d: %x", node, digest[:8]))
	}
	switch detail := strings.Join(accounts, "; "); {
	case len(digests) > 1:
		return fmt.Errorf("the replicas of %v differ at index %d (%s)", started.Desc, started.Index, detail)
	case missing:
		return fmt.Errorf("the replicas of %v %w (%s)", started.Desc, errNoDigest, detail)
	default:
		return nil
	}
}
